// The C++ of docs/formats.md.

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/open.h"

namespace ixform {
namespace {

TEST(Formats, AContextOpensOnlyThoseThatItWasGiven) {
  const std::string path = ::testing::TempDir() + "/mask.npy";
  const absl::StatusOr<View> ones = Full({2, 3}, 1, DataType::Of<int>());
  ASSERT_TRUE(ones.ok()) << ones.status();
  ASSERT_TRUE(WriteLocalFile(path, [&](AppendBytes add) { return WriteNpy(*ones, add); }).ok());
  EXPECT_FALSE(Open(path).ok());

  Context context;
  AddNpy(context);
  const absl::StatusOr<View> mask = Open(path, {}, context);

  ASSERT_TRUE(mask.ok()) << mask.status();
  EXPECT_THAT(mask->shape(), ::testing::ElementsAre(2, 3));
}

}  // namespace
}  // namespace ixform
