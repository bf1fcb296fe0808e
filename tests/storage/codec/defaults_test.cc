// What a new array gets unasked, and the codecs that convert values.

#include <cmath>

#include "ixform/storage/store/objects.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using nlohmann::json;

std::string StoredBytes(const Store& store, std::string_view key) {
  const std::unique_ptr<Handle> object = Ok(store.Open(key, Store::kWholeObject));
  return {reinterpret_cast<const char*>(object->data()), static_cast<size_t>(object->size())};
}

TEST(NewArray, GivesNoWrongValueForAnyFlippedBit) {
  for (const CreateOptions& options : {CreateOptions{}, CreateOptions{.zarr_format = 2},
                                       CreateOptions{.chunks = {8}, .shards = {16}}}) {
    const std::shared_ptr<Store> store = MakeMemoryStore();
    const View view = Counting({16}, options, store);
    const std::vector<int32_t> values = ValuesOf(view);
    const std::string key = options.zarr_format == 2 ? "0" : "c/0";
    const std::string whole = StoredBytes(*store, key);
    for (size_t bit = 0; bit < 8 * whole.size(); ++bit) {
      std::string damaged = whole;
      damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
      Ok(ixform::internal::Put(*store, key, damaged));
      if (view.Read().ok()) {
        EXPECT_EQ(ValuesOf(view), values) << "bit " << bit;
      }
    }
  }
}

TEST(NewArray, HasAChecksumThoughItsSourceHadNone) {
  const json unchecked = json::parse(R"([{"id": "zstd", "level": 2, "checksum": false}])");
  const View source = Counting({16}, {.codecs = unchecked});
  const std::shared_ptr<Store> store = MakeMemoryStore();
  const View copy = Ok(Copy(source, store, ""));
  EXPECT_EQ(copy.info().codecs[1], source.info().codecs[1]);
  EXPECT_EQ(ValuesOf(copy), ValuesOf(source));
  std::string damaged = StoredBytes(*store, "c/0");
  damaged[damaged.size() / 2] ^= 1;
  Ok(ixform::internal::Put(*store, "c/0", damaged));
  EXPECT_THAT(copy.Read(), FailsWith(kDataLoss, "crc32c"));
}

TEST(NewArray, IsMissingWhereNeverWrittenAndNowhereElse) {
  for (const int version : {2, 3}) {
    CreateOptions options{.chunks = {1}, .zarr_format = version, .labels = {"x"}};
    const View plain = Ok(Create(MakeMemoryStore(), "", {2}, DataType::Of<float>(), options));
    EXPECT_TRUE(Ok(plain.info().encoding()).fill.is_null());
    options.attributes = {{"_FillValue", -1}};
    const View masked = Ok(Create(MakeMemoryStore(), "", {2}, DataType::Of<float>(), options));
    Ok(At(masked, "[0]").Write(0));
    const TypedArray<float> decoded = Ok(Ok(masked.DecodeCf()).Read<float>());
    EXPECT_EQ(decoded(0), 0);
    EXPECT_TRUE(std::isnan(decoded(1)));
  }
}

// The value as it is read back from an array of doubles.
absl::StatusOr<double> ThroughCast(double value, json options) {
  options["id"] = "cast_value";
  const View view = Ok(Create(MakeMemoryStore(), "", {}, DataType::Of<double>(),
                              {.fill_value = 1, .codecs = json::array({options})}));
  if (absl::Status written = view.Write(value); !written.ok()) return written;
  return Ok(view.Read<double>())();
}

TEST(CastValue, RoundsToIntegersAndRealsInEachMode) {
  // float16 has only the even numbers from 2048 to 4096.
  const std::tuple<const char*, double, double, double, double> modes[] = {
      {"nearest-even", 2, -4, 2048, -2052},
      {"towards-zero", 2, -3, 2048, -2050},
      {"towards-positive", 3, -3, 2050, -2050},
      {"towards-negative", 2, -4, 2048, -2052},
      {"nearest-away", 3, -4, 2050, -2052}};
  for (const auto& [mode, up, down, real_up, real_down] : modes) {
    EXPECT_EQ(Ok(ThroughCast(2.5, {{"data_type", "int8"}, {"rounding", mode}})), up);
    EXPECT_EQ(Ok(ThroughCast(-3.5, {{"data_type", "int8"}, {"rounding", mode}})), down);
    EXPECT_EQ(Ok(ThroughCast(2049, {{"data_type", "float16"}, {"rounding", mode}})), real_up);
    EXPECT_EQ(Ok(ThroughCast(-2051, {{"data_type", "float16"}, {"rounding", mode}})), real_down);
  }
}

TEST(CastValue, RefusesWhatDoesNotFitUnlessToldWhatToDo) {
  EXPECT_THAT(ThroughCast(300, {{"data_type", "uint8"}}), FailsWith(kInvalidArgument, "uint8"));
  EXPECT_THAT(ThroughCast(1e6, {{"data_type", "float16"}}), FailsWith(kInvalidArgument, "float16"));
  EXPECT_EQ(Ok(ThroughCast(300, {{"data_type", "uint8"}, {"out_of_range", "clamp"}})), 255);
  EXPECT_EQ(Ok(ThroughCast(-1, {{"data_type", "uint8"}, {"out_of_range", "wrap"}})), 255);
  EXPECT_FALSE(ThroughCast(NAN, {{"data_type", "uint8"}, {"out_of_range", "clamp"}}).ok());
  const json map = json::parse(R"({"encode": [["NaN", 0]], "decode": [[0, "NaN"]]})");
  EXPECT_TRUE(std::isnan(Ok(ThroughCast(NAN, {{"data_type", "uint8"}, {"scalar_map", map}}))));
}

}  // namespace
}  // namespace ixform::test
