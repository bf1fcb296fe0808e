"""TIFF files, against what tifffile and GDAL write."""

import pickle
import struct
import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from rasterio.enums import Resampling

import ixform

TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]


def noise(shape, dtype, seed=0):
    values = np.random.default_rng(seed).integers(0, 200, shape)
    return values % 2 == 1 if dtype == "?" else values.astype(dtype)


def smooth(shape):
    return (sum(np.indices(shape)) * 2 % 256).astype("u1")


def check(path, lossy=False):
    """Every level of every image is tifffile's."""
    with tifffile.TiffFile(path) as file:
        for number, image in enumerate(file.series):
            assert len(ixform.open(f"{path}/{number}")) == len(image.levels)
            for n, level in enumerate(image.levels):
                view = ixform.open(f"{path}/{number}/{n}" if number or n else path)
                want, got = level.asarray(), view.read()
                assert (got.shape, got.dtype) == (want.shape, want.dtype)
                # tifffile repeats a letter for some dimensions of size 1.
                for label, axis in zip(view.labels, level.axes, strict=True):
                    assert label == axis.lower() or level.axes.count(axis) > 1
                assert np.abs(got - want.astype("f4")).max() <= 2 if lossy else (got == want).all()
                steps = (slice(None, None, -3),) * got.ndim
                assert (view[steps].read() == got[steps]).all()
        with pytest.raises(FileNotFoundError, match=f"has {len(file.series)}"):
            ixform.open(f"{path}/{len(file.series)}")


def random_file(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    dtype = pick(*TYPES)
    options = {"bigtiff": pick(False, True), "byteorder": pick("<", ">")}
    shape = [pick(1, 2, 17, 33, 48), pick(1, 5, 16, 47)]
    samples = 1 if dtype == "?" else pick(1, 1, 2, 3, 4, 5)
    options["photometric"] = "rgb" if samples in (3, 4) else "minisblack"
    if samples > 1:
        options["planarconfig"] = pick("contig", "separate")
        shape.insert(2 if options["planarconfig"] == "contig" else 0, samples)
    shape = [*pick((), (), (1,), (3,), (2, 1, 3)), *shape]
    options.update(pick({}, {"rowsperstrip": pick(1, 7)}, {"tile": (16, pick(16, 32))}))
    options["compression"] = pick(None, None, "zlib", "zstd", "lzw", "packbits", "lzma")
    if options["compression"] and dtype[0] in "uif" and dtype not in ("u8", "i8"):
        options["predictor"] = pick(False, True)
    values = noise(shape, dtype, rng)
    if not options["compression"] and dtype in ("u1", "u2", "u4") and "tile" not in options:
        bits = 8 * values.itemsize - pick(0, 0, 1, 4, 5)
        values %= 2**bits - 1
        options["bitspersample"] = bits
    options.update(pick({}, {"metadata": None}, {"description": "a second one follows"}))
    return values, options


@pytest.mark.parametrize("seed", range(10))
def test_whatever_tifffile_writes_reads_the_same(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for n in range(30):
        values, options = random_file(rng)
        tifffile.imwrite(path := tmp_path / f"{n}.tif", values, **options)
        check(path)
        assert (ixform.open(path).read().ravel() == values.ravel()).all()


@pytest.mark.parametrize("chunks", [{"tile": (32, 48)}, {"rowsperstrip": 32}])
@pytest.mark.parametrize(
    ("dtype", "samples", "options"),
    [
        ("u1", (3,), {"compression": "jpeg"}),
        ("u1", (3,), {"compression": "jpeg", "compressionargs": {"outcolorspace": "rgb"}}),
        ("u1", (), {"compression": "jpeg"}),
        ("u2", (), {"compression": "jpeg", "bitspersample": 12}),
        ("u1", (3,), {"compression": "webp"}),
        ("u1", (4,), {"compression": "webp"}),
        ("u1", (3,), {"compression": "jpeg2000"}),
        ("i2", (), {"compression": "jpeg2000"}),
        ("f4", (), {"compression": "lerc"}),
        ("u2", (3,), {"compression": "lerc", "compressionargs": {"compression": "zstd"}}),
    ],
)
def test_image_codecs(tmp_path, chunks, dtype, samples, options):
    values = (
        smooth((70, 100, *samples)).astype(dtype) | 1 if dtype != "f4" else noise((70, 100), dtype)
    )
    photometric = "rgb" if samples else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", values, photometric=photometric, **chunks, **options)
    check(tmp_path / "a.tif", lossy=options["compression"] == "jpeg")


def test_a_codec_that_python_has_serves_too(tmp_path):
    import imagecodecs.numcodecs

    imagecodecs.numcodecs.register_codecs(verbose=False)
    tifffile.imwrite(tmp_path / "a.tif", smooth((70, 50)), compression="png", rowsperstrip=32)
    check(tmp_path / "a.tif")


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 3, 2, 9, 8), {"imagej": True}),
        ((5, 9, 8, 3), {"imagej": True, "metadata": {"axes": "TYXS"}}),
        ((2, 3, 2, 9, 8), {"ome": True, "metadata": {"axes": "CTZYX"}}),
        ((2, 3, 9, 8), {"ome": True, "photometric": "rgb", "metadata": {"axes": "ZSYX"}}),
        ((2, 5, 9, 8), {"ome": True, "metadata": {"axes": "THYX"}}),
        ((20, 20, 40), {"volumetric": True, "tile": (16, 16, 16)}),
        ((5, 20, 40), {"volumetric": True, "rowsperstrip": 8}),
        ((40,), {}),
    ],
)
def test_stacks_have_their_axes(tmp_path, shape, options, compression):
    tifffile.imwrite(tmp_path / "a.tif", noise(shape, "u1"), compression=compression, **options)
    check(tmp_path / "a.tif")


@pytest.mark.parametrize("imagej", [False, True])
def test_a_stack_needs_only_its_first_directory(tmp_path, imagej):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise((6, 2, 30, 40), "u2"), imagej=imagej, truncate=True, byteorder=">")
    check(path)
    path.write_bytes(path.read_bytes()[:-100])
    assert ixform.open(path)[0].read().shape == (2, 30, 40)
    with pytest.raises(OSError, match="passes the end of the file"):
        ixform.open(path).read()


def test_a_long_strip_is_read_in_parts(tmp_path):
    values = noise((1500, 1000), "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, rowsperstrip=1500)
    view = ixform.open(tmp_path / "a.tif")
    assert view.chunks == (524, 1000)
    assert (view.read() == values).all()


@pytest.mark.parametrize("kind", [{"ome": True}, {}, {"shaped": False}])
@pytest.mark.parametrize("subifds", [2, None])
def test_smaller_copies_are_levels(tmp_path, kind, subifds):
    values = noise((2, 70, 90, 3), "u1")
    with tifffile.TiffWriter(tmp_path / "a.tif", **kind) as file:
        options = {"tile": (32, 32), "photometric": "rgb", "compression": "lzw"}
        file.write(values, subifds=subifds, **options)
        for step in (2, 4):
            file.write(values[:, ::step, ::step], subfiletype=1, **options)
        file.write(noise((5, 6), "u2"))
    check(tmp_path / "a.tif")


def test_an_aperio_slide_has_levels_and_pictures(tmp_path):
    values = smooth((200, 300, 3))
    with tifffile.TiffWriter(tmp_path / "a.svs", shaped=False) as file:
        options = {"description": "Aperio Image Library\n300x200|AppMag = 20|MPP = 0.5"}
        file.write(values, tile=(64, 64), compression=33005, **options)
        file.write(values[::10, ::10], **options)
        file.write(values[::4, ::4], tile=(64, 64), compression="jpeg", **options)
        file.write(values[:9, :9], subfiletype=1, **options)
    check(tmp_path / "a.svs", lossy=True)
    spacing = ixform.open(tmp_path / "a.svs/0/1").attributes["axis_spacing"]
    assert spacing["x"] == {"step": 2.0, "origin": 0.75, "unit": "micrometer"}


def write_ome_pair(folder, other):
    xml = f"""<?xml version="1.0"?><OME UUID="urn:a"><Image Name="well"><Pixels SizeX="8" SizeY="9"
      DimensionOrder="XYZCT" SizeZ="3" SizeC="2" SizeT="1" PhysicalSizeZ="2" PhysicalSizeZUnit="nm">
      <Channel Name="DAPI"/><Channel Name="GFP"/>
      <TiffData PlaneCount="3"><UUID FileName="renamed.tif">urn:a</UUID></TiffData>
      <TiffData FirstC="1" PlaneCount="3"><UUID FileName="{other}">urn:b</UUID></TiffData>
      </Pixels></Image></OME>"""
    values = noise((2, 3, 9, 8), "u2")
    folder.mkdir()
    options = {"photometric": "minisblack", "metadata": None}
    tifffile.imwrite(folder / "a.tif", values[0], description=xml, **options)
    tifffile.imwrite(folder / other, values[1], compression="zlib", **options)
    return values


def test_an_ome_image_spans_files(tmp_path, http):
    values = write_ome_pair(tmp_path / "set", "b c.tif")
    check(tmp_path / "set/a.tif")
    view = ixform.open(f"{http.url}/set/a.tif")
    assert (view[0].read() == values[0]).all() and not http.keys("b c.tif")
    assert (view.read() == values).all()
    assert view.attributes["channel_names"] == ["DAPI", "GFP"]
    assert view.attributes["axis_spacing"] == {"z": {"step": 2, "origin": 0, "unit": "nanometer"}}


def test_an_ome_image_does_not_lead_out_of_its_folder(tmp_path):
    write_ome_pair(tmp_path / "set", "../b.tif")
    with pytest.raises(PermissionError):
        ixform.open(tmp_path / "set/a.tif").read()


def test_the_planes_of_an_unnamed_file_are_not_taken_from_this_one(tmp_path):
    write_ome_pair(tmp_path / "set", "b.tif")
    path = tmp_path / "set/a.tif"
    path.write_bytes(path.read_bytes().replace(b'FileName="b.tif"', b" " * 16))
    with pytest.raises(OSError, match="urn"):
        ixform.open(path)[1].read()


def test_imagej_may_count_rows_upward(tmp_path):
    options = {"resolution": (2, 2), "metadata": {"unit": "um", "inverty": True}}
    tifffile.imwrite(tmp_path / "a.tif", noise((9, 8), "u1"), imagej=True, **options)
    spacing = ixform.open(tmp_path / "a.tif").attributes["axis_spacing"]
    assert spacing["y"] == {"step": -0.5, "origin": 4, "unit": "micrometer"}


def test_thin_strips_are_gathered_by_a_copy(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise((300, 200), "u1"), rowsperstrip=1)
    assert ixform.copy(ixform.open(tmp_path / "a.tif"), tmp_path / "a").chunks == (300, 200)


def write_map(path, values, scales=None, overviews=(), **options):
    count, height, width = values.shape
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 6_000_000)}
    shape = {"count": count, "height": height, "width": width}
    options = {"dtype": values.dtype, **place, **shape, **options}
    with rasterio.open(path, "w", driver="GTiff", **options) as file:
        file.write(values)
        if scales:
            file.scales, file.offsets = scales, [1] * count
        if overviews:
            file.build_overviews(overviews, Resampling.nearest)


def test_a_geotiff_has_its_place_and_packing(tmp_path):
    values = noise((1, 256, 256), "i2")
    values[:, :128] = -9999
    options = {
        "nodata": -9999,
        "tiled": True,
        "blockxsize": 64,
        "blockysize": 64,
        "sparse_ok": True,
    }
    write_map(tmp_path / "a.tif", values, [0.5], [2, 16], **options)
    view = ixform.open(tmp_path / "a.tif")
    want = np.where(values[0] == -9999, np.nan, values[0] * 0.5 + 1)
    np.testing.assert_array_equal(view.decode_cf().read(), want)
    assert view.attributes["crs"] == "EPSG:32633"
    small = ixform.open(tmp_path / "a.tif/0/2")
    assert small.attributes["geotransform"] == [500_000, 160, 0, 6_000_000, 0, -160]
    part = ixform.copy(view[10::2, 4:], tmp_path / "part.zarr")
    assert part.attributes["geotransform"] == [500_040, 10, 0, 5_999_905, 0, -20]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_gdal_writes_reads_the_same(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    for n in range(15):
        path, dtype = tmp_path / f"{n}.tif", pick("u1", "i1", "i2", "u4", "i8", "f4", "f8")
        values = noise((pick(1, 2, 3, 5), pick(33, 64, 90), pick(40, 64, 71)), dtype, rng)
        nodata = pick(None, 0, 99)
        values[:, :32] = nodata or 0
        tiles = {"tiled": True, "blockxsize": 32, "blockysize": pick(16, 32)}
        options = {
            "compress": pick("none", "lzw", "deflate", "zstd", "packbits", "lzma"),
            "predictor": pick(1, 2, 3 if dtype[0] == "f" else 2),
            "interleave": pick("pixel", "band"),
            "endianness": pick("little", "big"),
            "bigtiff": pick("yes", "no"),
            "sparse_ok": pick(False, True),
            "nodata": nodata,
            **pick({}, {"blockysize": 7}, tiles),
        }
        overviews = pick((), (2,), (2, 4), (3, 9))
        write_map(path, values, overviews=overviews, **options)
        levels = ixform.open(f"{path}/0")
        assert len(levels) == len(overviews) + 1, options
        for number, view in enumerate(levels.values()):
            with rasterio.open(path, **({"overview_level": number - 1} if number else {})) as file:
                got = np.moveaxis(view.read(), -1, 0) if view.labels[-1] == "s" else view.read()
                np.testing.assert_array_equal(got, file.read().squeeze(), str(options))
                np.testing.assert_allclose(view.attributes["geotransform"], file.get_transform())
                assert view.attributes.get("_FillValue") == file.nodata


def test_bands_that_are_packed_differently_are_not_decoded_alike(tmp_path):
    write_map(tmp_path / "a.tif", np.full((2, 4, 4), 100, "u2"), [0.5, 2])
    view = ixform.open(tmp_path / "a.tif")
    swapped = ixform.copy(view[..., ::-1], tmp_path / "swapped")
    mixtures = [
        view,
        swapped,
        ixform.stack([view[..., 0], view[..., 1]]),
        ixform.concat([view, view[..., ::-1]])[..., 0],
        ixform.overlay([view, view], [(0, 0, 0), (4, 0, 0)]),
    ]
    for mixed in mixtures:
        with pytest.raises(ValueError, match="scale_factor"):
            mixed.decode_cf()
        assert mixed.raw().max().read() == 100
    second = ixform.copy(view[..., 1], tmp_path / "second")
    joined = ixform.concat([view, view[..., ::-1]], "s")
    for band in view[..., 1], second, swapped[..., 0], joined[..., 2]:
        assert (band.decode_cf().read() == 201).all()


def test_every_step_keeps_the_place_true_or_drops_it(tmp_path):
    write_map(tmp_path / "a.tif", noise((1, 40, 30), "u2"))
    view = ixform.open(tmp_path / "a.tif")
    top_and_step = [
        (view[10:], (-100, -10)),
        (view[10:].astype("f4")[5:], (-150, -10)),
        (view[10:].downsample((2, 2)), (-100, -20)),
        (view.pad(((5, 3), (0, 0))), (50, -10)),
        (ixform.concat([view[10:20], view[20:]]), (-100, -10)),
        (ixform.stack([view[10:], view[10:]]), (-100, -10)),
        (ixform.stack([view[10:], view[:-10]]), None),
        (ixform.concat([view[20:], view[:20]]), None),
        (ixform.overlay([view, view], [(3, 0), (50, 0)]), None),
        (ixform.overlay([view[20:], view[10:25]], [(12, 0), (2, 0)]), (-80, -10)),
        (view.roll(3, "y"), None),
        (view.groupby(np.arange(40) % 2, "y").max(), None),
    ]
    for n, (derived, want) in enumerate(top_and_step):
        for each in (
            derived,
            pickle.loads(pickle.dumps(derived)),
            ixform.copy(derived, tmp_path / str(n)),
        ):
            numbers = each.attributes.get("geotransform")
            spacing = each.attributes.get("axis_spacing", {}).get("y")
            assert (numbers and (numbers[3] - 6_000_000, numbers[5])) == want, n
            assert (spacing and spacing["step"]) == (want and want[1]), n


def test_the_names_of_channels_follow_them(tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": list("abc")}}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise((3, 8, 8), "u1"), metadata=metadata)
    view = ixform.open(tmp_path / "a.ome.tif")
    assert ixform.copy(view[::-2], tmp_path / "b").attributes["channel_names"] == ["c", "a"]
    assert view[[1, 0]].attributes["channel_names"] == ["b", "a"]
    assert ixform.concat([view[2:], view[:2]]).attributes["channel_names"] == ["c", "a", "b"]
    assert "channel_names" not in view.max("c").attributes


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"nbits": 1, "compress": "ccittfax4"}),
        ("u1", {"nbits": 1, "compress": "ccittfax3"}),
        ("u2", {"nbits": 11, "compress": "deflate", "endianness": "big"}),
        ("f4", {"nbits": 16, "compress": "zstd"}),
        ("f4", {"compress": "lerc_deflate"}),
        ("c8", {"dtype": "complex_int16", "endianness": "big"}),
    ],
)
def test_what_only_gdal_writes(tmp_path, dtype, options):
    values = (noise((1, 50, 37), "u2") % 2 ** min(options.get("nbits", 8), 8)).astype(dtype)
    write_map(tmp_path / "a.tif", values, blockysize=16, **options)
    assert (ixform.open(tmp_path / "a.tif").read() == values[0]).all()


@pytest.mark.parametrize("compression", ["jpeg", "jpeg2000", "webp", "lerc", "zstd", "lzw"])
def test_a_short_tile_is_a_silent_error(tmp_path, compression, capfd):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise((64, 64, 3), "u1"), tile=(64, 64), compression=compression)
    with tifffile.TiffFile(path, mode="r+") as file:
        counts = file.pages[0].tags["TileByteCounts"]
        counts.overwrite(counts.value[0] // 2)
    with pytest.raises(OSError, match=compression):
        ixform.open(path).read()
    assert capfd.readouterr() == ("", "")


def test_counts_past_the_limits_are_refused(tmp_path):
    (tmp_path / "a.tif").write_bytes(b"II+\0" + struct.pack("<HHQQ", 8, 0, 16, 2**40))
    with pytest.raises(OSError, match="past the limit of 4096"):
        ixform.open(tmp_path / "a.tif")


def test_a_remote_read_asks_for_its_tiles_alone(tmp_path, http):
    values = noise((1024, 1024), "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, tile=(256, 256), compression="zlib")
    view = ixform.open(f"{http.url}/a.tif")
    assert len(http.requests) == 1
    assert (view[600, 300:600].read() == values[600, 300:600]).all()
    assert len(http.requests) <= 3 and sum(http.bytes_sent) < 250_000
    tifffile.imwrite(tmp_path / "a.tif", values + 1, tile=(256, 256), compression="lzw")
    assert (view[600, 300:600].read() == values[600, 300:600] + 1).all()


def test_a_tiff_in_a_remote_zip_is_read_as_it_is_now(tmp_path, http):
    view = None
    for seed in range(2):
        values = noise((300, 300), "u2", seed)
        tifffile.imwrite(tmp_path / "a.tif", values, tile=(64, 64), compression="zlib")
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.write(tmp_path / "a.tif", "a.tif")
        view = ixform.open(f"{http.url}/a.zip/a.tif") if view is None else view
        assert (view[:9].read() == values[:9]).all()


def test_a_level_pickles(tmp_path):
    write_map(tmp_path / "a.tif", noise((3, 64, 64), "u1"), overviews=[2])
    level = ixform.open(tmp_path / "a.tif/0")["1"][::3]
    assert (pickle.loads(pickle.dumps(level)).read() == level.read()).all()


def test_a_notebook_shows_text_as_text_and_reads_nothing(tmp_path, http):
    tifffile.imwrite(tmp_path / "a.tif", noise((9, 8), "u1"), metadata={"<b>": "<script>"})
    view = ixform.open(f"{http.url}/a.tif")
    http.requests.clear()
    page = view._repr_html_()
    assert "(9, 8)" in page and "&lt;script&gt;" in page and "<b>" not in page
    assert not http.requests


def test_tab_completes_the_names_of_members(tmp_path):
    write_map(tmp_path / "a.tif", noise((1, 64, 64), "u1"), overviews=[2])
    assert ixform.open(tmp_path / "a.tif/0")._ipython_key_completions_() == ["0", "1"]


@pytest.mark.parametrize("compression", [None, "zlib", "zstd"])
@pytest.mark.parametrize("options", [{"tile": (64, 64), "byteorder": ">"}, {"rowsperstrip": 64}])
def test_a_copy_decodes_the_tiles_and_advice_times_them(tmp_path, compression, options):
    values = noise((2, 150, 200), "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, compression=compression, **options)
    view = ixform.open(tmp_path / "a.tif")
    for n, codecs in enumerate([None, [compression or "zstd"]]):
        copied = ixform.copy(view, tmp_path / str(n), chunks=view.chunks, codecs=codecs)
        assert (copied.read() == values).all()
    assert ixform.advise(view[:, 7])[0]["seconds"] > 0


@pytest.mark.parametrize("kinds", [1, 2, 7, 256])
def test_lzw_with_long_strings_and_full_tables(tmp_path, kinds):
    values = np.random.default_rng(kinds).integers(0, kinds, (500, 701)).astype("u1")
    tifffile.imwrite(tmp_path / "a.tif", values, compression="lzw", rowsperstrip=499)
    assert (ixform.open(tmp_path / "a.tif").read() == values).all()


def write_pages(path, count, description, shape=(9, 8), **options):
    with tifffile.TiffWriter(path) as file:
        for n, plane in enumerate(noise((count, *shape), "u2") + 1):
            file.write(plane, description=None if n else description, metadata=None, **options)


def ome_stack(depth, entries, shape=(9, 8)):
    sizes = f'SizeY="{shape[0]}" SizeX="{shape[1]}" SizeZ="{depth}" SizeC="1" SizeT="1"'
    pixels = f'<Pixels DimensionOrder="XYZCT" {sizes}>{entries}</Pixels>'
    return f'<?xml version="1.0"?><OME><Image>{pixels}</Image></OME>'


@pytest.mark.parametrize("shape", [(9, 8), (100, 120)])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_file_with_fewer_pages_than_its_description(tmp_path, shape, compression):
    each = "".join(f'<TiffData IFD="{z}" FirstZ="{z}"/>' for z in range(6))
    zeros = [ome_stack(6, entries, shape) for entries in ("<TiffData/>", each)]
    zeros.append("ImageJ=1.53\nimages=6\nslices=2\nchannels=3\n")
    for n, description in enumerate([*zeros, "ImageJ=1.53\nimages=9\nslices=9\n"]):
        path = tmp_path / f"{n}.tif"
        write_pages(path, 5, description, shape, compression=compression)
        check(path)
        if description in zeros and (shape == (9, 8) or not compression):
            assert ixform.open(path).notes == ["1 planes have no page, and read as zeros"]


def test_an_ome_file_that_is_cut_short_has_no_zeros_for_what_it_lost(tmp_path):
    path = tmp_path / "a.tif"
    write_pages(path, 6, ome_stack(6, "<TiffData/>"))
    with tifffile.TiffFile(path) as file:
        end = file.pages[4].offset
    path.write_bytes(path.read_bytes()[:end])
    assert ixform.open(path)[:3].read().all()
    with pytest.raises(OSError):
        ixform.open(path)[5].read()


@pytest.mark.parametrize("options", [{}, {"compress": "lzw"}, {"driver": "COG", "blocksize": 32}])
def test_the_first_page_of_a_stack_is_itself_whatever_it_says(tmp_path, options):
    values = noise((6, 100, 120), "u1")
    tifffile.imwrite(tmp_path / "stack.tif", values)
    rasterio.shutil.copy(tmp_path / "stack.tif", tmp_path / "a.tif", **options)
    np.testing.assert_array_equal(ixform.open(tmp_path / "a.tif").read(), values[0], strict=True)


@pytest.mark.parametrize("whole", ['<TiffData PlaneCount="5"/>', "<TiffData/>"])
def test_a_later_ome_entry_covers_only_its_own_planes(tmp_path, whole):
    later = '<TiffData IFD="5" FirstZ="2" PlaneCount="2"/><TiffData IFD="0" FirstZ="2"/>'
    write_pages(tmp_path / "a.tif", 7, ome_stack(5, whole + later))
    check(tmp_path / "a.tif")


def test_one_band_of_several_scales_takes_every_step(tmp_path):
    write_map(tmp_path / "a.tif", np.full((2, 4, 4), 100, "u2"), [0.5, 2], nodata=7)
    beside = {"transform": rasterio.Affine(10, 0, 500_040, 0, -10, 6_000_000)}
    write_map(tmp_path / "b.tif", np.full((2, 4, 4), 100, "u2"), [0.5, 2], nodata=7, **beside)
    a, b = ixform.open(tmp_path / "a.tif"), ixform.open(tmp_path / "b.tif")
    written = ixform.create(tmp_path / "written", (4, 4), "f4")
    written.write(a[..., 1])
    for band in (
        ixform.concat([a, b], "x")[..., 1],
        ixform.stack([a[..., 1], b[..., 1]]),
        ixform.overlay([a, b], [(0, 0, 0), (0, 4, 0)])[..., 1],
        ixform.overlay([a[..., 1], b[..., 1]], [(0, 0), (2, 2)])[:4, :4],
        ixform.write_pyramid(a, tmp_path / "pyramid", 2)["1"][1],
        a[..., 1].downsample((2, 2), "mode"),
        written,
    ):
        assert (band.decode_cf().read() == 201).all()
    with pytest.raises(ValueError, match=r"scale_factor is 2.*first is 0\.5"):
        ixform.stack([a[..., 0], b[..., 1]])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"scales": [5, 6]}, "scale_factor|packing"),
        ({"transform": rasterio.Affine(10, 0, 7, 0, -10, 7)}, "geotransform|placement"),
        ({"crs": "EPSG:32634"}, "crs|placement"),
    ],
)
def test_a_view_notices_that_its_map_has_other_scales_or_another_place(tmp_path, change, words):
    values = noise((2, 4, 4), "u2")
    write_map(tmp_path / "a.tif", values, [1, 2])
    band = ixform.open(tmp_path / "a.tif")[..., 1].decode_cf()
    band.save(tmp_path / "v.json")
    write_map(tmp_path / "b.tif", values, **{"scales": [1, 2], **change})
    (tmp_path / "b.tif").replace(tmp_path / "a.tif")
    for view in band, ixform.open(tmp_path / "v.json"):
        with pytest.raises((OSError, ValueError), match=words):
            view.read()
