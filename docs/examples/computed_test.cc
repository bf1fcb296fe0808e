// The C++ of docs/computed.md and docs/training.md.

#include "gmock/gmock.h"
#include "ixform/storage/arithmetic.h"
#include "ixform/storage/chain.h"
#include "ixform/storage/prefetch.h"

namespace ixform {
namespace {

TEST(Computing, TheLargestAnomaly) {
  const absl::StatusOr<View> v = Open("docs/examples/ramp.zarr");
  const absl::StatusOr<View> anomaly = v - Chain(v).Mean("y").view();
  const absl::StatusOr<TypedArray<double>> largest =
      Chain(Where(anomaly > 0, anomaly, 0)).Max("x").Select("[-2:]").Read<double>();
  EXPECT_THAT(largest.value(), testing::ElementsAre(1850, 1950));
}

TEST(Training, WindSpeedIsNormalised) {
  const std::vector<float> east = {3, 9};
  const std::vector<float> north = {4, 12};
  const View u = FromArray(MakeArrayRef(east.data(), {2})).value();
  const View v = FromArray(MakeArrayRef(north.data(), {2})).value();
  const View speed = Compute(Ufunc::kHypot, {u, v}).value();
  const std::vector<Array> moments = ReadBatch({speed.Mean().value(), speed.Std().value()}).value();
  const View normal = ((speed - moments[0]) / moments[1]).value();
  Prefetcher ahead;
  for (const Index date : {1, 0}) ahead.Add({normal.Select(date).value()});
  const absl::StatusOr<std::vector<Array>> first = ahead.Next();
  EXPECT_THAT(first.value()[0].Values<float>().value(), testing::ElementsAre(1));
}

}  // namespace
}  // namespace ixform
