"""What opening a saved join, and reading one tile of a mosaic, cost at 10^3 and 10^5 members."""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
from system import seconds

import ixform

TILE = np.arange(64 * 64, dtype="u2").reshape(64, 64)


def multiply_members(path: Path, count: int) -> None:
    """Makes a saved view of one file into one of `count` files, of which only the first exists."""
    saved = json.loads(path.read_text())
    stored, *others, last = saved["parts"]
    assert stored["kind"] == "stored"
    copies = [stored | {"arguments": {"location": f"{i}.npy"}} for i in range(1, count)]
    first = len(others) + 1
    last["members"] = [0, *range(first, first + count - 1), *last["members"][1:]]
    if last["kind"] == "overlay":
        last["arguments"]["origins"] = origins(count)
    saved |= {"parts": [stored, *others, *copies, last], "root": first + count - 1}
    path.write_text(json.dumps(saved, separators=(",", ":")))


def origins(count: int) -> list[list[int]]:
    """A square of tiles that overlap by about a tenth, as a microscope's stage leaves them."""
    side = math.isqrt(count - 1) + 1
    jitter = np.random.default_rng(1).integers(0, 4, (count, 2))
    places = np.stack(np.divmod(np.arange(count), side), 1) * 58 + jitter
    return [[int(y), int(x)] for y, x in places]


def measure(folder: Path, count: int) -> dict[str, float]:
    np.save(folder / "0.npy", TILE)
    tile, path = ixform.open(folder / "0.npy"), folder / "all.ixform.json"
    figures = {}

    ixform.concat([tile]).save(path)
    multiply_members(path, count)
    figures["MB of a saved join"] = path.stat().st_size / 1e6
    figures["ms to parse its text with json"] = 1e3 * seconds(
        lambda: json.loads(path.read_text()), 3
    )
    figures["ms to open it"] = 1e3 * seconds(lambda: ixform.open(path), 3)
    figures["ms to read one member"] = 1e3 * seconds(ixform.open(path)[:64].read)

    places = origins(count)
    ixform.overlay([tile], places[:1], np.max(places, 0) + 64).save(path)
    multiply_members(path, count)
    figures["ms to open a saved mosaic"] = 1e3 * seconds(lambda: ixform.open(path), 3)
    mosaic = ixform.overlay([tile] * count, places)
    y, x = places[count // 2]
    figures["ms to read one tile's area"] = 1e3 * seconds(mosaic[y : y + 64, x : x + 64].read)
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (measure(Path(scratch), count) for count in (10**3, 10**5))
    print(f"{'members':<34}{10**3:>10,}{10**5:>10,}")
    for name in few:
        print(f"{name:<34}{few[name]:>10.3f}{many[name]:>10.3f}")
