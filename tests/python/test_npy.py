""".npy files, against NumPy."""

import pickle

import numpy as np
import pytest

import ixform

RECORD = np.dtype([("a b", ">i2"), ("it's (é)", "<f4", (2,)), ("雪", "S3")], align=True)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", ">f8", "<c8", ">U3", "M8[s]"])
def test_selections_match_numpy(tmp_path, dtype, order):
    values = np.arange(4 * 5 * 6).reshape(4, 5, 6).astype(dtype, order)
    np.save(tmp_path / "a.npy", values)
    view = ixform.open(tmp_path / "a.npy")
    for key in np.s_[...], np.s_[1, ::-2], np.s_[[3, 0], :, [5, 5]], np.s_[:0]:
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(view[key])).read(), values[key])


@pytest.mark.parametrize("order", "CF")
def test_a_large_file_is_read_only_where_it_is_selected(tmp_path, http, order):
    values = np.arange(3 * 1100 * 1000, dtype="i4").reshape(3, 1100, 1000).copy(order)
    np.save(tmp_path / "a.npy", values)
    for location in tmp_path / "a.npy", f"{http.url}/a.npy":
        view = ixform.open(location)
        with ixform.ReadStats() as stats:
            corners = view[::2, ::1099, ::999].read()
        np.testing.assert_array_equal(corners, values[::2, ::1099, ::999])
        assert stats.bytes_fetched < values.nbytes / 4
        np.testing.assert_array_equal(view.read(), values)


def test_records_keep_their_fields_both_ways(tmp_path, cli):
    values = np.zeros(3, RECORD)
    values["a b"], values["it's (é)"], values["雪"] = [1, 2, 3], 0.5, b"xyz"
    with pytest.warns(UserWarning, match="format 3.0"):
        np.save(tmp_path / "a.npy", values)
    cli("read", "a.npy", "[::-1]", "-o", "b.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), values[::-1])


def test_a_file_that_has_changed_is_never_misread(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(4))
    view = ixform.open(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.arange(4) + 1)
    assert view.read().tolist() == [1, 2, 3, 4]
    np.save(tmp_path / "a.npy", np.arange(4.0))
    with pytest.raises(OSError, match="a change of its type"):
        view.read()
    (tmp_path / "a.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-1])
    with pytest.raises(ValueError, match="31 bytes of data"):
        view.read()
