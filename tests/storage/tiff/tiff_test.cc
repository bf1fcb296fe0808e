#include "ixform/storage/tiff.h"

#include <tiffio.h>

#include <atomic>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using Pixels = std::vector<uint16_t>;

struct Picture {
  uint32_t rows = 70;
  uint32_t columns = 90;
  uint16_t samples = 1;
  uint32_t tile = 0;  // 0 for strips.
  uint32_t strip = 16;
  uint16_t compression = COMPRESSION_NONE;
  uint16_t predictor = PREDICTOR_NONE;
  int pages = 1;
  const char* mode = "w";
  std::string description;
  uint16_t first = 0;
};

Pixels PixelsOf(const Picture& picture) {
  Pixels pixels(size_t{picture.rows} * picture.columns * picture.samples * picture.pages);
  std::iota(pixels.begin(), pixels.end(), picture.first);
  return pixels;
}

void WritePage(TIFF* tiff, const Picture& picture, const uint16_t* pixels) {
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, picture.rows);
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, picture.columns);
  TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, picture.samples);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 16);
  TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
               picture.samples == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  TIFFSetField(tiff, TIFFTAG_COMPRESSION, picture.compression);
  if (picture.predictor != PREDICTOR_NONE) TIFFSetField(tiff, TIFFTAG_PREDICTOR, picture.predictor);
  if (!picture.description.empty())
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, picture.description.c_str());
  const size_t row = size_t{picture.columns} * picture.samples;
  if (picture.tile == 0) {
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, picture.strip);
    for (uint32_t y = 0; y < picture.rows; ++y)
      TIFFWriteScanline(tiff, Pixels(pixels + y * row, pixels + (y + 1) * row).data(), y, 0);
    return;
  }
  TIFFSetField(tiff, TIFFTAG_TILEWIDTH, picture.tile);
  TIFFSetField(tiff, TIFFTAG_TILELENGTH, picture.tile);
  const size_t tile_row = size_t{picture.tile} * picture.samples;
  for (uint32_t top = 0; top < picture.rows; top += picture.tile) {
    for (uint32_t left = 0; left < picture.columns; left += picture.tile) {
      Pixels tile(picture.tile * tile_row);
      const size_t start = size_t{left} * picture.samples;
      for (size_t y = top; y < std::min(top + picture.tile, picture.rows); ++y)
        std::copy_n(pixels + y * row + start, std::min(tile_row, row - start),
                    &tile[(y - top) * tile_row]);
      TIFFWriteTile(tiff, tile.data(), left, top, 0, 0);
    }
  }
}

// As libtiff writes it.
std::string Encode(const Picture& picture) {
  const std::string path = testing::TempDir() + "picture.tif";
  TIFF* tiff = TIFFOpen(path.c_str(), picture.mode);
  const Pixels pixels = PixelsOf(picture);
  for (int page = 0; page < picture.pages; ++page) {
    WritePage(tiff, picture, &pixels[pixels.size() / picture.pages * page]);
    TIFFWriteDirectory(tiff);
  }
  TIFFClose(tiff);
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

// Counts the calls that a server would have to answer, and their bytes.
class CountingStore : public Store {
 public:
  explicit CountingStore(bool is_far) : is_far_(is_far) {}

  std::string location() const override { return "counted://"; }
  Traits traits() const override { return {.requests_in_flight = is_far_ ? 8 : 0}; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange /*first_read*/) const override {
    const auto found = files_.find(std::string(key));
    if (found == files_.end()) return nullptr;
    ++opens;
    return std::make_unique<Counted>(*this, found->second.first, found->second.second);
  }

  void Put(const std::string& key, std::string contents) {
    files_[key] = {std::make_shared<std::string>(std::move(contents)), ++versions_};
  }

  mutable std::atomic<Index> opens = 0;
  mutable std::atomic<Index> reads = 0;
  mutable std::atomic<Index> bytes = 0;

 private:
  using Contents = std::shared_ptr<const std::string>;

  struct Counted : Handle {
    Counted(const CountingStore& store, Contents contents, int number)
        : store(store), contents(std::move(contents)), number(number) {}

    Index size() const override { return std::ssize(*contents); }
    std::string version() const override { return std::to_string(number); }
    bool internal_is_near() const override { return !store.is_far_; }
    absl::Status Read(absl::Span<const ReadRequest> requests) const override {
      ++store.reads;
      for (const auto& [offset, into] : requests) {
        EXPECT_LE(offset + std::ssize(into), size());
        store.bytes += static_cast<Index>(
            contents->copy(reinterpret_cast<char*>(into.data()), into.size(), offset));
      }
      return absl::OkStatus();
    }

    const CountingStore& store;
    const Contents contents;
    const int number;
  };

  const bool is_far_;
  int versions_ = 0;
  std::map<std::string, std::pair<Contents, int>> files_;
};

class Tiff : public testing::TestWithParam<bool> {
 protected:
  Tiff() { AddTiff(context); }

  absl::StatusOr<View> OpenBytes(std::string bytes) {
    store->Put("a.tif", std::move(bytes));
    return Open(store, "a.tif", context);
  }

  static Pixels ReadPixels(const View& view) {
    Pixels pixels(Ok(view.domain().CountElements()));
    Ok(view.ReadInto(absl::MakeSpan(pixels)));
    return pixels;
  }

  Context context;
  std::shared_ptr<CountingStore> store = std::make_shared<CountingStore>(GetParam());
};

INSTANTIATE_TEST_SUITE_P(NearAndFar, Tiff, testing::Bool());

// Where the value of a tag in the first directory of a little-endian classic file lies.
size_t FindValue(const std::string& file, uint16_t tag) {
  uint32_t at = 0;
  file.copy(reinterpret_cast<char*>(&at), 4, 4);
  for (at += 2; file.compare(at, 2, reinterpret_cast<const char*>(&tag), 2) != 0;) at += 12;
  return at + 8;
}

void Patch(std::string& file, size_t at, uint32_t value) {
  file.replace(at, 4, reinterpret_cast<const char*>(&value), 4);
}

TEST_P(Tiff, ReadsWhatLibtiffWrites) {
  const std::pair<uint16_t, uint16_t> codings[] = {{COMPRESSION_NONE, 1},
                                                   {COMPRESSION_PACKBITS, 1},
                                                   {COMPRESSION_LZW, 2},
                                                   {COMPRESSION_ADOBE_DEFLATE, 2}};
  for (const char* mode : {"wl", "wb", "w8"}) {
    for (const uint32_t tile : {0, 32}) {
      for (const auto& [compression, predictor] : codings) {
        const Picture picture{.samples = 3,
                              .tile = tile,
                              .compression = compression,
                              .predictor = predictor,
                              .pages = 2,
                              .mode = mode};
        const View view = Ok(OpenBytes(Encode(picture)));
        EXPECT_THAT(view.shape(), ElementsAre(2, 70, 90, 3));
        EXPECT_THAT(view.dimension_names(), ElementsAre("i", "y", "x", "s"));
        const Pixels pixels = PixelsOf(picture);
        ASSERT_EQ(ReadPixels(view), pixels) << mode << tile << " " << compression;
        const View model = Ok(FromArray(MakeArrayRef(pixels.data(), view.shape())));
        const char* steps = "[::-1, 69:3:-7, [89, 0, 33], 1:]";
        EXPECT_EQ(ReadPixels(At(view, steps)), ReadPixels(At(model, steps)));
      }
    }
  }
}

TEST_P(Tiff, ReadsOnlyTheRowsAndOffsetsThatAreSelected) {
  const Picture picture{.rows = 40'000, .columns = 64, .strip = 1};
  const View view = Ok(OpenBytes(Encode(picture)));
  EXPECT_LT(store->bytes, 40'000);
  store->bytes = 0;
  EXPECT_EQ(ReadPixels(At(view, "[30000, 5]")), Pixels{PixelsOf(picture)[30'000 * 64 + 5]});
  EXPECT_LT(store->bytes, GetParam() ? 40'000 : 200);
}

TEST_P(Tiff, FetchesNeighbouringStripsTogether) {
  const View view = Ok(OpenBytes(Encode({.rows = 4000, .columns = 64, .strip = 1})));
  store->reads = 0;
  ReadPixels(view);
  EXPECT_LT(store->reads, 20);
}

TEST_P(Tiff, OpensAHyperstackByItsFirstDirectory) {
  const Picture picture{
      .pages = 60,
      .description = "ImageJ=1.5\nimages=60\nchannels=3\nslices=20\nunit=nm\nspacing=2"};
  const View view = Ok(OpenBytes(Encode(picture)));
  EXPECT_LT(store->bytes, GetParam() ? 40'000 : 2000);
  EXPECT_THAT(view.dimension_names(), ElementsAre("z", "c", "y", "x"));
  EXPECT_EQ(view.info().attributes["axis_spacing"]["z"]["unit"], "nanometer");
  EXPECT_EQ(ReadPixels(view), PixelsOf(picture));
}

TEST_P(Tiff, JoinsTheFilesThatOmeXmlNames) {
  const std::string xml = R"(<OME><Image><Pixels DimensionOrder="XYZCT" SizeX="90" SizeY="70"
      SizeZ="2" SizeC="1" SizeT="2"><TiffData PlaneCount="2"/>
      <TiffData FirstT="1" PlaneCount="2"><UUID FileName="b.tif">b</UUID></TiffData>
      </Pixels></Image></OME>)";
  const View view = Ok(OpenBytes(Encode({.pages = 2, .description = xml})));
  EXPECT_THAT(view.dimension_names(), ElementsAre("t", "z", "y", "x"));
  EXPECT_THAT(view.Read(), FailsWith(kNotFound, "b.tif"));
  store->Put("b.tif", Encode({.pages = 2, .first = 2 * 70 * 90}));
  EXPECT_EQ(ReadPixels(view), PixelsOf({.pages = 4}));
  store->Put("b.tif", Encode({.rows = 71, .pages = 2}));
  EXPECT_THAT(view.Read(), FailsWith(kDataLoss, "differ"));
}

TEST_P(Tiff, NoticesAReplacedFile) {
  Picture picture{.tile = 32, .compression = COMPRESSION_LZW, .pages = 2};
  const View view = At(Ok(OpenBytes(Encode(picture))), "[0, 0, :2]");
  EXPECT_THAT(ReadPixels(view), ElementsAre(0, 1));
  picture.first = 7;
  picture.pages = 3;
  store->Put("a.tif", Encode(picture));
  EXPECT_THAT(ReadPixels(view), ElementsAre(7, 8));
  picture.columns = 91;
  store->Put("a.tif", Encode(picture));
  EXPECT_THAT(view.Read(), FailsWith(kFailedPrecondition, "shape has changed"));
}

TEST_P(Tiff, RefusesALoopOfDirectories) {
  std::string file = Encode({});
  const size_t last = FindValue(file, TIFFTAG_PLANARCONFIG);
  file.replace(last + 4, 4, file.substr(4, 4));
  EXPECT_THAT(OpenBytes(file), FailsWith(kDataLoss, "loop"));
}

TEST_P(Tiff, RefusesASizeThatItsTableLacks) {
  std::string file = Encode({});
  Patch(file, FindValue(file, TIFFTAG_IMAGELENGTH), 60'000);
  EXPECT_THAT(OpenBytes(file), FailsWith(kDataLoss, "needs 3750 strips, but it lists 5"));
}

TEST_P(Tiff, RefusesAShortStrip) {
  for (const uint16_t compression :
       {COMPRESSION_NONE, COMPRESSION_LZW, COMPRESSION_PACKBITS, COMPRESSION_ADOBE_DEFLATE}) {
    std::string file = Encode({.strip = 70, .compression = compression});
    Patch(file, FindValue(file, TIFFTAG_STRIPBYTECOUNTS), 900);
    EXPECT_THAT(Ok(OpenBytes(file)).Read(), FailsWith(kDataLoss, "a.tif")) << compression;
  }
}

TEST_P(Tiff, ReadsASparseStripAsZeros) {
  std::string file = Encode({.strip = 70});
  Patch(file, FindValue(file, TIFFTAG_STRIPBYTECOUNTS), 0);
  EXPECT_EQ(ReadPixels(Ok(OpenBytes(file))), Pixels(size_t{70} * 90));
}

TEST_P(Tiff, SurvivesDamageToItsDirectories) {
  std::mt19937 random(1);
  int refused = 0;
  for (const uint16_t compression : {COMPRESSION_NONE, COMPRESSION_LZW}) {
    const std::string good = Encode({.rows = 3,
                                     .columns = 4,
                                     .samples = 3,
                                     .strip = 2,
                                     .compression = compression,
                                     .pages = 2});
    for (int trial = 0; trial < 500; ++trial) {
      std::string file = good;
      for (int i = 0; i < 2; ++i) file[random() % file.size()] = static_cast<char>(random() % 20);
      const absl::StatusOr<View> view = OpenBytes(file);
      if (!view.ok() || (Ok(view->Explain()).bytes_decoded < 1 << 20 && !view->Read().ok()))
        ++refused;
    }
  }
  EXPECT_GT(refused, 200);
}

}  // namespace
}  // namespace ixform::test
