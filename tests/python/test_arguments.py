"""Any wrong argument gets a sentence, and never the bindings' list of overloads."""

import inspect
import warnings

import numpy as np
import pytest
import scipy.sparse

import ixform

JUNK = [None, "a", 2.5, -1, 2**70, [1], ["a"], [None], [[2.5]], {"a": "b"}, {1: 2}, object()]
MADE_BY_THE_LIBRARY = ("Appender", "Piece", "Plan")
OF_THE_BINDINGS = ("incompatible function arguments", "std::bad_cast", "_core.")


class Things:
    """One of each kind of object, and a good value for each name of a parameter."""

    def __init__(self, folder):
        self.folder = folder
        self.group = ixform.create_group(folder / "g", sync=False)
        self.view = ixform.create(folder / "g/v", (4, 4), "f4", labels=["y", "x"], sync=False)
        ixform.create(folder / "g/x", 4, "f4", labels=["x"], sync=False)[:] = np.arange(4)
        matrix = scipy.sparse.eye(4, format="csr")
        layout = {"shape": [4, 4], "encoding-type": "csr_matrix"}
        cells = ixform.create_group(folder / "c", layout, sync=False)
        for name in "indptr", "indices", "data":
            ixform.copy(ixform.from_array(getattr(matrix, name)), folder / "c" / name, sync=False)
        self.cells = ixform.open_csr(cells)

    def good(self, function, name):
        if name == "path" and function in ("open", "open_dataset", "open_mfdataset"):
            return self.folder / "g"
        views = [self.view, self.view]
        return {
            **dict.fromkeys(["view", "values", "a", "b", "x", "y", "condition"], self.view),
            **dict.fromkeys(["label", "name", "key", "concat_dim"], "x"),
            **dict.fromkeys(["shape", "chunks", "factors"], (4, 4)),
            **dict.fromkeys(["source", "target", "box"], self.view.transform.domain),
            "path": ixform.MemoryStore(),
            "paths": [self.folder / "g"],
            "views": views,
            "origins": [(0, 0), (1, 1)],
            "dtype": "f4",
            "keys": [0, 0, 1, 1],
            "transform": self.view.transform,
            "selection": self.view,
            "dataset": self.group,
        }.get(name, 1)


def calls_of(things, owner):
    for name, function in inspect.getmembers(owner, callable):
        if name.startswith("_") or name in MADE_BY_THE_LIBRARY:
            continue
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        for wrong in parameters:
            for junk in JUNK:
                given = {p.name: things.good(name, p.name) for p in named if p.default is p.empty}
                if wrong.kind == wrong.VAR_POSITIONAL:
                    yield name, wrong.name, function, [*given.values(), junk], {}
                else:
                    key = "x" if wrong.kind == wrong.VAR_KEYWORD else wrong.name
                    yield name, wrong.name, function, [], given | {key: junk}


OWNERS = {
    "ixform": lambda things: ixform,
    "View": lambda things: things.view,
    "Group": lambda things: things.group,
    "CsrView": lambda things: things.cells,
    "IndexTransform": lambda things: things.view.transform,
    "IndexDomain": lambda things: things.view.transform.domain,
    "Dims": lambda things: ixform.Dims(0),
    "GroupedView": lambda things: things.view.groupby([0, 0, 1, 1], 0),
    "GroupedDataset": lambda things: things.group.groupby("x"),
}


@pytest.mark.parametrize("owner", OWNERS)
def test_a_wrong_argument_gets_a_sentence(owner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    things = Things(tmp_path)
    refused, obscure = 0, set()
    for name, parameter, function, values, keywords in calls_of(things, OWNERS[owner](things)):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                result = function(*values, **keywords)
            if hasattr(result, "result"):
                result.result()
        except Exception as error:
            refused += 1
            if any(words in str(error) for words in OF_THE_BINDINGS):
                obscure.add(f"{name}({parameter})")
    assert refused > 0
    assert not obscure, " ".join(sorted(obscure))
