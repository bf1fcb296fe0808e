"""The package as a whole: its imports, and what it says to wrong arguments."""

import ast
import graphlib
import inspect
import itertools
from concurrent.futures import Future

import numpy as np
import pytest

import ixform
from conftest import ROOT


def imported_by(node):
    """What runs, also inside functions. Imports for type checkers do not."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom) and node.level:
        yield from [node.module] if node.module else [name.name for name in node.names]
    for child in ast.iter_child_nodes(node):
        yield from imported_by(child)


def test_the_modules_import_one_another_in_no_circle():
    files = ROOT.glob("python/ixform/*.py")
    imports = {path.stem: set(imported_by(ast.parse(path.read_text()))) for path in files}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_view") < order.index("_group") < order.index("_open")


WRONG = [None, "x", 1.5, -1, 2**70, object(), [], ["x"], [[1.5]], {"x": 1}, slice(1), b"x", 1]


def calls_of(function):
    """Each parameter in turn gets each wrong value, and the other required ones get 1."""
    parameters = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.kind is not each.VAR_KEYWORD
    ]
    for chosen, wrong in itertools.product(parameters, WRONG):
        if chosen.kind is chosen.VAR_POSITIONAL:
            yield [wrong], {}
            continue
        needed = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_POSITIONAL]
        given = {p.name: 1 for p in needed} | {chosen.name: wrong}
        yield [given.pop(p.name) for p in needed if p.kind is p.POSITIONAL_ONLY], given


def test_no_wrong_argument_gets_a_list_of_overloads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    view = ixform.create("a", (2, 3), "f4", labels=["y", "x"], sync=False)[:1]
    names = [name for name, _ in inspect.getmembers(ixform.View, inspect.isfunction)]
    functions = [getattr(view, name) for name in names if not name.startswith("_")]
    functions += [view.__getitem__, ixform.from_array, ixform.full, ixform.open]
    for join in ixform.concat, ixform.stack:
        functions += [join, lambda axis, join=join: join([view, view], axis)]
    functions.append(lambda origins, shape, fill: ixform.overlay([view[0]], [origins], shape, fill))
    unclear = {}
    for function in functions:
        for arguments, keywords in calls_of(function):
            try:
                if isinstance(result := function(*arguments, **keywords), Future):
                    result.result()
            except Exception as error:
                if isinstance(error, AttributeError) or any(
                    words in str(error) for words in ("incompatible function", "bad_cast")
                ):
                    unclear[function.__name__, tuple(keywords)] = arguments, keywords
    assert not unclear, "\n".join(map(str, unclear.items()))


def test_a_label_names_a_new_dimension_of_a_stack():
    stacked = ixform.stack([np.zeros(2), np.ones(2)], "member")
    assert (stacked.labels, stacked.read().tolist()) == (("member", ""), [[0, 0], [1, 1]])
    with pytest.raises(TypeError, match="item 1 is a str"):
        ixform.stack([np.zeros(2), "a.zarr"])
