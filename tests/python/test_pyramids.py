"""write_pyramid, against TensorStore's downsampling and the models of OME-Zarr."""

import numpy as np
import pytest
import tensorstore as ts
import tifffile
import zarr
from ome_zarr_models import open_ome_zarr

import ixform


def noise(shape, dtype="u2"):
    return np.random.default_rng(0).integers(0, 200, shape).astype(dtype)


def multiscales(path):
    group = zarr.open_group(path, mode="r")
    assert type(open_ome_zarr(group)).__name__ == "Image"
    return group.attrs.get("ome", group.attrs)["multiscales"][0]


def transforms(path, level):
    scale, translation = multiscales(path)["datasets"][level]["coordinateTransformations"]
    return scale["scale"], translation["translation"]


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("method", ["mean", "mode", "stride"])
def test_each_level_is_the_one_before_downsampled(tmp_path, zarr_format, method):
    want = noise((2, 5, 37, 50))
    options = {"labels": "czyx", "zarr_format": zarr_format, "chunks": (1, 2, 16, 16)}
    ixform.write_pyramid(ixform.from_array(want), tmp_path / "p", 4, method, **options)
    assert [level["path"] for level in multiscales(tmp_path / "p")["datasets"]] == list("0123")
    for n in "0123":
        level = zarr.open_array(tmp_path / "p" / n)
        np.testing.assert_array_equal(level[...], want)
        assert level.chunks == (1, 2, 16, 16)
        want = ts.downsample(ts.array(want), (1, 2, 2, 2), method).read().result()
    shift = 0 if method == "stride" else 1.5
    assert transforms(tmp_path / "p", 2) == ([1, 4, 4, 4], [0, shift, shift, shift])
    assert (tmp_path / "p" / ("0/0/0/0/0" if zarr_format == 2 else "0/c/0/0/0/0")).is_file()


def test_scales_and_units_come_from_the_selection_of_the_source(tmp_path):
    sizes = {"PhysicalSizeZ": 2.0, "PhysicalSizeY": 0.25, "PhysicalSizeX": 0.5}
    values = noise((4, 2, 40, 50))
    tifffile.imwrite(tmp_path / "a.ome.tif", values, metadata={"axes": "ZCYX", **sizes})
    image = ixform.open(tmp_path / "a.ome.tif")[:, :, 8::2]
    pyramid = ixform.write_pyramid(image, tmp_path / "p", levels=2, scale={"z": 3})
    np.testing.assert_array_equal(pyramid["0"].read(), values[:, :, 8::2].swapaxes(0, 1))
    assert multiscales(tmp_path / "p")["axes"] == [
        {"name": "c", "type": "channel"},
        *({"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"),
    ]
    assert transforms(tmp_path / "p", 1) == ([1, 6, 1, 1], [0, 1.5, 2.25, 0.25])
    assert pyramid["1"].attributes["axis_spacing"]["y"]["origin"] == 2.25


@pytest.mark.parametrize(
    ("shape", "labels", "names", "halved"),
    [
        ((8, 6), None, "yx", (4, 3)),
        ((8, 6, 3), None, "cyx", (3, 4, 3)),
        ((2, 2, 1, 8, 6), None, "tczyx", (2, 2, 1, 4, 3)),
        ((8, 6, 4), "yxs", "cyx", (4, 4, 3)),
        ((4, 8, 6), "iyx", "iyx", (4, 4, 3)),
        ((8, 4, 6), ["row", "time", "column"], ["time", "row", "column"], (4, 4, 3)),
    ],
)
def test_axes_get_roles_and_an_order(tmp_path, shape, labels, names, halved):
    pyramid = ixform.write_pyramid(ixform.from_array(noise(shape)), tmp_path, 2, labels=labels)
    assert [axis["name"] for axis in multiscales(tmp_path)["axes"]] == list(names)
    assert (pyramid["1"].labels, pyramid["1"].shape) == (tuple(names), halved)


def test_levels_keep_tiles_codecs_and_shards_and_strips_become_tiles(tmp_path):
    options = {"chunks": (64, 64), "shards": (256, 256), "codecs": ["gzip"], "fill_value": 7}
    source = ixform.copy(ixform.from_array(noise((600, 300))), tmp_path / "a", **options)
    pyramid = ixform.write_pyramid(source, tmp_path / "p")
    assert [level.shape for level in pyramid.values()] == [(600, 300), (300, 150), (150, 75)]
    assert [level.shards for level in pyramid.values()] == [(256, 256), (256, 192), (192, 128)]
    for level in pyramid.values():
        assert (level.chunks, level.codecs, level.fill_value) == ((64, 64), source.codecs, 7)

    tifffile.imwrite(tmp_path / "a.tif", noise((600, 700)), rowsperstrip=4, compression="zlib")
    pyramid = ixform.write_pyramid(ixform.open(tmp_path / "a.tif"), tmp_path / "q", levels=2)
    assert [level.chunks for level in pyramid.values()] == [(512, 512), (300, 350)]


def test_the_source_is_read_once(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise((256, 256)), tile=(32, 32), compression="lzw")
    with ixform.ReadStats() as stats:
        image = ixform.open(tmp_path / "a.tif")
        ixform.write_pyramid(image, tmp_path / "p", levels=4, memory=1 << 16)
    assert stats.chunks_decoded == 64 + (64 + 16 + 4), "the source, and then levels 0 to 2"


@pytest.mark.parametrize("exists", [False, True])
def test_an_interrupted_pyramid_is_no_image_and_can_be_written_again(tmp_path, exists):
    image = ixform.from_array(noise((64, 64)))
    if exists:
        ixform.write_pyramid(image, tmp_path, levels=3)

    def interrupt(done, total):
        if done > image.nbytes:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ixform.write_pyramid(image[::-1], tmp_path, 3, progress=interrupt, overwrite=exists)
    if exists:
        assert not zarr.open_group(tmp_path, mode="r").attrs.get("ome")
    else:
        assert not (tmp_path / "zarr.json").exists()
    pyramid = ixform.write_pyramid(image.T, tmp_path, levels=3, overwrite=exists)
    np.testing.assert_array_equal(pyramid["1"].read(), image.T.downsample((2, 2)).read())
    assert len(multiscales(tmp_path)["datasets"]) == 3


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_overwriting_leaves_no_old_level_and_keeps_other_members(tmp_path, zarr_format):
    values = noise((64, 64))
    old = ixform.write_pyramid(ixform.from_array(values), tmp_path, 4, zarr_format=zarr_format)
    want = old["2"].read()
    ixform.copy(old["3"], tmp_path / "4", zarr_format=zarr_format)
    new = ixform.write_pyramid(old["2"], tmp_path, 2, zarr_format=zarr_format, overwrite=True)
    assert list(new) == sorted(zarr.open_consolidated(tmp_path, mode="r")) == ["0", "1", "4"]
    assert not (tmp_path / "2").exists()
    np.testing.assert_array_equal(new["0"].read(), want)
    assert transforms(tmp_path, 0) == ([4, 4], [1.5, 1.5])


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ((8,), {}, "2 to 5 dimensions"),
        ((2, 8, 8, 3), {"labels": "iyxs"}, "labels among t, c, z, y and x"),
        ((8, 8), {"levels": 0}, "1 to 64 levels"),
        ((8, 8), {"scale": [1]}, "1 entries for 2 dimensions"),
        ((8, 8), {"scale": {"w": 1}}, '"w"'),
        ((8, 8), {"scale": [1, 0]}, "must be positive"),
        ((8, 8), {"method": "cubic"}, "cubic"),
    ],
)
def test_a_wrong_call_writes_nothing(tmp_path, shape, options, words):
    with pytest.raises(ValueError, match=words):
        ixform.write_pyramid(ixform.from_array(noise(shape)), tmp_path / "p", **options)
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    ("dtype", "missing"), [("u2", 65535), ("u1", 0), ("i8", -9), ("f4", -9999), ("f8", np.nan)]
)
def test_missing_values_are_not_averaged_as_numbers(tmp_path, dtype, missing, zarr_format):
    values = np.where(noise((9, 12)) < 120, missing, noise((9, 12), dtype))
    values[:4, :4] = missing
    attributes = {"_FillValue": missing, "scale_factor": 0.5}
    source = ixform.copy(ixform.from_array(values), tmp_path / "a", attributes=attributes)
    pyramid = ixform.write_pyramid(source, tmp_path / "p", levels=3, zarr_format=zarr_format)
    want = np.ma.masked_invalid(source.decode_cf().read() * 2)
    for level in "12":
        height, width = want.shape
        even = np.ma.masked_all((height + height % 2, width))
        even[:height] = want
        want = even.reshape(-1, 2, width // 2, 2).mean((1, 3))
        want = want if dtype[0] == "f" else want.round()
        assert pyramid[level].dtype == dtype and want.mask[0, 0]
        np.testing.assert_allclose(pyramid[level].decode_cf().read() * 2, want.filled(np.nan), 1e-6)
    with pytest.raises(ValueError, match=r"/a stand for .*decode_cf"):
        masked = source.update_attributes({"_FillValue": 1})
        ixform.write_pyramid(masked, tmp_path / "q", 2, "max", zarr_format=zarr_format)
    assert not (tmp_path / "q").exists()


@pytest.mark.parametrize("dtype", ["i2", "f2", "f4"])
def test_a_mean_does_not_pass_for_missing(tmp_path, dtype):
    values = ixform.from_array(np.array([[-1, 1], [-2, 2]], dtype))
    source = ixform.copy(values, tmp_path / "a", attributes={"_FillValue": 0})
    assert 0 < ixform.write_pyramid(source, tmp_path / "p", 2)["1"].decode_cf().read()[0, 0] <= 1


def test_a_mosaic_keeps_the_scale_of_its_tiles(tmp_path):
    sizes = {"axes": "YX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise((8, 8)), metadata=sizes)
    tile = ixform.open(tmp_path / "a.ome.tif")
    ixform.write_pyramid(ixform.overlay([tile, tile], [(2, 6), (0, 0)]), tmp_path / "p")
    assert transforms(tmp_path / "p", 0) == ([0.5, 0.25], [0, 0])
    assert multiscales(tmp_path / "p")["axes"][0]["unit"] == "micrometer"


@pytest.mark.parametrize("path", ["1", "scale1/image"])
def test_a_level_of_another_writer_has_the_axes_of_its_image(tmp_path, path):
    axes = [{"name": "t", "type": "time", "unit": "second"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    placed = [
        {"type": "scale", "scale": [1, 4, 2]},
        {"type": "translation", "translation": [0, 1, 0]},
    ]
    image = {
        "axes": axes,
        "datasets": [{"path": path, "coordinateTransformations": placed}],
        "coordinateTransformations": [{"type": "scale", "scale": [60, 1, 1]}],
    }
    group = zarr.create_group(tmp_path / "a", zarr_format=2, attributes={"multiscales": [image]})
    group.create_array(path, data=noise((2, 8, 8)))
    ixform.write_pyramid(ixform.open(tmp_path / "a" / path)[:, 2::2], tmp_path / "p")
    assert transforms(tmp_path / "p", 0) == ([60, 8, 2], [0, 9, 0])
    assert multiscales(tmp_path / "p")["axes"] == axes


def test_a_palette_gets_no_new_indices(tmp_path):
    values = np.where(noise((16, 16)) < 100, 1, 200).astype("u1")
    tifffile.imwrite(tmp_path / "a.tif", values, colormap=noise((3, 256)))
    pyramid = ixform.write_pyramid(ixform.open(tmp_path / "a.tif"), tmp_path / "p", levels=2)
    assert np.unique(pyramid["1"].read()).tolist() == [1, 200]
