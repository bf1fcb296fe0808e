"""Copies that move chunks as they are stored, and copies of groups."""

import h5py
import numpy as np
import pytest
import zarr

import ixform

VALUES = np.random.default_rng(0).integers(0, 99, (20, 12), "i4")


def stored(path, **options):
    array = ixform.create(path, VALUES.shape, "i4", (4, 6), sync=False, **options)
    array[...] = VALUES
    return array


def decoded_by_copy(view, path, **options):
    with ixform.ReadStats() as stats:
        ixform.copy(view, path, sync=False, **options)
    np.testing.assert_array_equal(zarr.open_array(path)[...], view.read())
    return stats.chunks_decoded


@pytest.mark.parametrize("codecs", [None, ["blosc"], ["gzip"], ["zstd", "crc32c"]])
@pytest.mark.parametrize(("old", "new"), [(None, (8, 12)), ((8, 6), (20, 12)), ((8, 12), None)])
def test_resharding_decodes_no_chunk(tmp_path, codecs, old, new):
    source = stored(tmp_path / "a", shards=old, codecs=codecs)
    options = {"chunks": (4, 6), "shards": new, "codecs": source.codecs}
    assert decoded_by_copy(source, tmp_path / "b", **options) == 0


def test_aligned_subsets_and_joins_are_carried_and_others_are_recoded(tmp_path):
    a, b = stored(tmp_path / "a"), stored(tmp_path / "b")
    options = {"chunks": (4, 6), "codecs": a.codecs}
    assert decoded_by_copy(a[4:16, 6:], tmp_path / "c", **options) == 0
    assert decoded_by_copy(ixform.concat([a[8:], b]), tmp_path / "d", **options) == 0
    assert decoded_by_copy(a[2:], tmp_path / "e", **options) >= 10
    assert decoded_by_copy(a[::-1], tmp_path / "f", **options) >= 10
    assert decoded_by_copy(a.rescale(2), tmp_path / "g", **options) >= 10
    level = {"name": "zstd", "configuration": {"level": 19}}
    assert decoded_by_copy(a, tmp_path / "h", codecs=[level]) >= 10


def test_what_lies_past_the_edge_of_a_subset_is_not_carried(tmp_path):
    copied = ixform.copy(stored(tmp_path / "a")[:10], tmp_path / "b")
    zarr.open_array(tmp_path / "b").resize((12, 12))
    assert not ixform.open(tmp_path / "b")[10:].read().any()
    np.testing.assert_array_equal(copied.read(), VALUES[:10])


def test_absent_chunks_keep_their_value_under_another_fill_value(tmp_path):
    source = ixform.create(tmp_path / "a", 8, "i4", 2, fill_value=7)
    source[:2] = 1
    assert ixform.copy(source, tmp_path / "b", fill_value=0).read().tolist() == [1, 1] + [7] * 6


@pytest.mark.parametrize("codecs", [["zstd"], ["blosc"], ["gzip"], ["zstd", "crc32c"]])
def test_a_chunk_that_is_cut_short_is_not_carried(tmp_path, codecs):
    source = stored(tmp_path / "a", codecs=codecs)
    chunk = tmp_path / "a/c/3/1"
    chunk.write_bytes(chunk.read_bytes()[:-3])
    with pytest.raises((OSError, ValueError), match="c/3/1"):
        ixform.copy(source, tmp_path / "b", shards=(20, 12), codecs=source.codecs)


def test_a_checksum_is_verified_as_its_chunk_is_carried(tmp_path):
    source = stored(tmp_path / "a", codecs=["zstd", "crc32c"])
    chunk = tmp_path / "a/c/3/1"
    damaged = bytearray(chunk.read_bytes())
    damaged[-8] ^= 1
    chunk.write_bytes(damaged)
    with pytest.raises((OSError, ValueError), match="crc32c"):
        ixform.copy(source, tmp_path / "b", shards=(20, 12))


def test_chunks_of_hdf5_are_carried_where_zarr_has_their_codecs(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array = file.create_dataset(
            "a", data=VALUES, chunks=(4, 6), shuffle=True, compression="gzip"
        )
        # A chunk that skipped both filters.
        array.id.write_direct_chunk((4, 0), VALUES[4:8, :6].tobytes(), filter_mask=3)
    source = ixform.open(tmp_path / "a.h5/a")
    assert decoded_by_copy(source, tmp_path / "b", codecs=source.codecs, zarr_format=2) == 1


def test_a_group_is_not_copied_over_what_it_still_needs(tmp_path):
    group = ixform.create_group(tmp_path / "g")
    group.create_array("a", 2, "i4")[:] = 2
    group.create_array("old/a", 2, "i4")[:] = 1
    with pytest.raises(ValueError, match="would be replaced"):
        ixform.copy(group, tmp_path / "g/old", overwrite=True)
    assert group["old/a"].read().tolist() == [1, 1]
    ixform.copy(group, tmp_path / "g", overwrite=True)
    assert ixform.open(tmp_path / "g/a").read().tolist() == [2, 2]


def test_many_small_members_arrive_and_progress_reaches_the_total(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for i in range(150):
            file[f"g{i % 3}/v{i}"] = [i]
    calls = []
    source = ixform.open(tmp_path / "a.h5")
    ixform.copy(source, tmp_path / "b", sync=False, progress=lambda *call: calls.append(call))
    copied = zarr.open_consolidated(tmp_path / "b")
    assert [copied[f"g{i % 3}/v{i}"][0] for i in range(150)] == list(range(150))
    assert calls == sorted(calls)
    assert calls[-1] == (1200, 1200)


def test_a_replaced_array_is_not_carried(tmp_path):
    old = stored(tmp_path / "a")
    ixform.copy(old.astype("u4"), tmp_path / "a", overwrite=True)
    with pytest.raises(OSError, match="open it again"):
        ixform.copy(old, tmp_path / "b", shards=(20, 12))


def test_a_group_that_is_overwritten_keeps_its_consolidated_metadata_true(tmp_path):
    source = ixform.create_group(tmp_path / "a", sync=False)
    for i in range(5):
        source.create_array(f"inner/v{i}", 4, "i4", 2)[:] = i
    ixform.create_group(tmp_path / "top").consolidate()
    ixform.copy(source, tmp_path / "top/b", sync=False)
    ixform.copy(source, tmp_path / "top/b", chunks=None, codecs=["gzip"], overwrite=True)
    for place, prefix in ("top", "b/"), ("top/b", ""):
        group = zarr.open_consolidated(tmp_path / place)
        assert [group[f"{prefix}inner/v{i}"][3] for i in range(5)] == list(range(5))


def test_a_member_of_another_kind_is_refused_before_any_is_replaced(tmp_path):
    old, new = ixform.create_group(tmp_path / "old"), ixform.create_group(tmp_path / "new")
    old.create_array("a", 2, "i4")[:] = 1
    old.create_group("z")
    new.create_array("a", 2, "i4")[:] = 2
    new.create_array("z", 2, "i4")
    with pytest.raises(FileExistsError, match="holds a group"):
        ixform.copy(new, tmp_path / "old", overwrite=True)
    assert ixform.open(tmp_path / "old/a").read().tolist() == [1, 1]


def test_a_copy_has_what_its_thread_has_written_but_not_flushed(tmp_path):
    array = stored(tmp_path / "a")
    with array.writer() as writer:
        writer[0, 0] = -1
        assert ixform.copy(array, tmp_path / "b")[0, 0].read() == -1


def test_a_converted_view_keeps_the_chunks_and_codecs_behind_it(tmp_path):
    array = stored(tmp_path / "a", codecs=["gzip"])
    copied = ixform.copy(array.astype("f8"), tmp_path / "b")
    assert (copied.chunks, copied.codecs) == (array.chunks, array.codecs)


def test_advice_takes_one_view_of_any_format(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    for view in ixform.open(tmp_path / "a.npy"), stored(tmp_path / "a"):
        best = ixform.advise(view[:, 0], candidates=[(1, 12), (20, 1)])[0]
        assert best["chunks"] == (20, 1)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_given_attributes_leave_the_meaning_of_the_numbers(tmp_path, zarr_format):
    meaning = {"scale_factor": 0.5, "_FillValue": 7, "units": "K"}
    source = stored(tmp_path / "a")
    source = source.update_attributes({**meaning, "title": "old", "note": "old"})
    options = {"zarr_format": zarr_format, "labels": "yx"}
    copy = ixform.copy(source, tmp_path / "b", attributes={"title": "new"}, **options)
    assert copy.attributes.items() >= {"units": "K", "title": "new"}.items()
    assert "note" not in copy.attributes
    np.testing.assert_array_equal(copy.decode_cf().read(), source.decode_cf().read())
    named = {"scale_factor": None, "units": "m"}
    copy = ixform.copy(source, tmp_path / "c", attributes=named, **options)
    assert ("scale_factor" in copy.attributes, copy.attributes["units"]) == (False, "m")


@pytest.mark.parametrize("origin", ["shards", 2, 3])
def test_each_frame_of_a_v2_copy_has_a_checksum(tmp_path, origin):
    if origin == "shards":
        stored(tmp_path / "a", shards=(8, 12))
    else:
        zarr.create_array(tmp_path / "a", data=VALUES, chunks=(4, 6), zarr_format=origin)
    copy = ixform.copy(ixform.open(tmp_path / "a"), tmp_path / "b", zarr_format=2)
    np.testing.assert_array_equal(copy.read(), VALUES)
    checksum_flag = 4
    assert (tmp_path / "b/1.1").read_bytes()[4] & checksum_flag
    assert decoded_by_copy(copy, tmp_path / "c", zarr_format=2) == 0


def test_shards_alone_get_chunks_that_divide_them(tmp_path):
    source = stored(tmp_path / "a")
    views = ixform.concat([source] * 2), ixform.overlay([source] * 2, [(0, 0), (4, 6)])
    for n, view in enumerate([*views, ixform.from_array(VALUES)]):
        copy = ixform.copy(view, tmp_path / str(n), shards=(8, 12))
        assert (copy.chunks, copy.shards) == ((4, 6) if n < 2 else (8, 12), (8, 12))
        np.testing.assert_array_equal(copy.read(), view.read())


def test_a_zero_that_nobody_asked_for_does_not_become_missing(tmp_path):
    names = {"_ARRAY_DIMENSIONS": ["y", "x"]}
    zarr.create_array(tmp_path / "a", data=VALUES, zarr_format=2, attributes=names)
    source = ixform.open(tmp_path / "a")
    want = source.downsample((2, 2)).read()
    for version in 2, 3:
        copy = ixform.copy(source, tmp_path / f"copy{version}", zarr_format=version)
        np.testing.assert_array_equal(copy.downsample((2, 2)).read(), want)
        pyramid = ixform.write_pyramid(source, tmp_path / f"p{version}", 3, zarr_format=version)
        np.testing.assert_array_equal(pyramid["1"].read(), want)
