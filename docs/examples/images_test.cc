// The C++ of docs/images.md.

#include "gtest/gtest.h"
#include "ixform/storage/pyramid.h"

namespace ixform {
namespace {

TEST(Manual, WritingAPyramid) {
  const std::string path = testing::TempDir() + "/cells.zarr";
  const View image = Full({2, 600, 800}, 7, DataType::Of<uint16_t>()).value();
  PyramidOptions options{.levels = 3, .scale_by_label = {{"y", 0.25}, {"x", 0.25}}};
  options.copy.target.labels = {"c", "y", "x"};
  const absl::StatusOr<Group> pyramid = WritePyramid(image, path, options);

  ASSERT_EQ(pyramid.status(), absl::OkStatus());
  const View top = std::get<View>(pyramid->Open("2").value().value);
  EXPECT_EQ(top.shape(), (RankVector<Index>{2, 150, 200}));
  EXPECT_EQ(top.Select(1, 149, 199)->Read<int>().value().array().Values<int>().value()[0], 7);
}

}  // namespace
}  // namespace ixform
