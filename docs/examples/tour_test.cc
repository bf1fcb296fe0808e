// The manual's shorter examples.

#include "Eigen/Core"
#include "gtest/gtest.h"
#include "ixform/storage/chain.h"
#include "ixform/storage/create.h"
#include "ixform/storage/eigen.h"
#include "ixform/storage/open.h"
#include "ixform/storage/read_stats.h"
#include "ixform/transform/eigen.h"
#include "ixform/transform/json.h"

namespace ixform {
namespace {

IndexTransform Grid() {
  return IndexTransform::Identity(IndexDomain::FromShape({40, 60}, {"y", "x"}).value());
}

TEST(Manual, NumPyDialect) {
  const IndexTransform grid = Grid();
  Selection from_values = Selection()
                              .Select(Slice(2, 8), Ellipsis(), NewAxis())
                              .Oindex(Indices({3, 1}), Ranges({0, 50}, {10, 60}));
  absl::StatusOr<Selection> from_text =
      Selection::Parse("[2:8, ..., None].oindex[[3, 1], ranges([0, 50], [10, 60])]");
  EXPECT_EQ(from_values.Apply(grid).value(), from_text->Apply(grid).value());
}

TEST(Manual, LiteralDialect) {
  const IndexTransform grid = Grid();
  absl::StatusOr<IndexTransform> strip =
      Dims("x").HalfOpen({10}, {30}, {2}).MoveToFront().Apply(grid);
  EXPECT_EQ(strip->ToString(), R"({"x": [5, 15), "y": [0, 40)} -> (in[1], 2 * in[0]))");

  absl::StatusOr<AffineForm> form = ToAffine(*strip);  // output = matrix * input + offset
  EXPECT_EQ(form->matrix, (IndexMatrix{{0, 1}, {2, 0}}));
  EXPECT_EQ(TransformFromJson(TransformToJson(*strip).value()).value(), *strip);
}

TEST(Manual, Writing) {
  const std::string path = testing::TempDir() + "/canvas.zarr";
  View out = Create(path, {100, 64, 64}, DataType::Of<float>(),
                    {.chunks = {1, 64, 64}, .shards = {50, 64, 64}})
                 .value();
  View plane = out.Select(7).value();
  absl::Status written = Write(plane, Eigen::MatrixXf::Identity(64, 64));

  Eigen::MatrixXf canvas = Eigen::MatrixXf::Zero(128, 128);
  absl::Status read = ReadInto(plane, canvas.block(0, 0, 64, 64));
  EXPECT_TRUE(written.ok() && read.ok());
  EXPECT_EQ(canvas.trace(), 64);
}

TEST(Manual, Resources) {
  Context context;
  context.set_threads(1);
  context.set_cache_bytes(64 << 20);
  const Chain ramp(Open("docs/examples/ramp.zarr", context));
  const ReadStatsScope scope;
  for (Index row = 0; row < 8; ++row) ASSERT_TRUE(ramp.Select(row, Slice(0, 10)).Read().ok());
  EXPECT_EQ(scope.stats().cache_hits, 7);
}

class Invert : public Codec {
 public:
  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() > decoded.size()) return absl::OutOfRangeError("the chunk is too long");
    for (size_t i = 0; i < encoded.size(); ++i) decoded[i] = ~encoded[i];
    return std::ssize(encoded);
  }
};

TEST(Manual, OwnCodec) {
  Context context;
  context.AddCodec("invert", [](const nlohmann::json& /*options*/, CodecInput& /*input*/) {
    return std::make_shared<Invert>();
  });

  const std::shared_ptr<Store> store = MakeMemoryStore();
  const View view = Create(store, "", {1}, DataType(), {.codecs = {"invert"}}, context).value();
  ASSERT_TRUE(
      store->Update("c/0", false, [](const Handle*) { return Store::Contents({{"\xfa"}}); }).ok());
  EXPECT_EQ(*view.Read().value().data(), std::byte{5});
}

}  // namespace
}  // namespace ixform
