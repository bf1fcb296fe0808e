// The C++ of docs/writing.md.

#include "gtest/gtest.h"
#include "ixform/storage/async.h"
#include "ixform/storage/create.h"
#include "ixform/storage/writer.h"

namespace ixform {
namespace {

TEST(Manual, WritingNowAndInTheBackground) {
  const std::string path = testing::TempDir() + "/out.zarr";
  View out = Create(path, {2, 4}, DataType::Of<int32_t>(), {.fill_value = -1}).value();
  absl::Status status = out.Select("[:, ::2]")->Write(std::vector{7, 8, 7, 8});
  EXPECT_EQ(FormatValues(out).value(), "[[ 7 -1  8 -1]\n [ 7 -1  8 -1]]");

  Future<void> stored = WriteAsync(out, 9);
  status.Update(stored.Wait());
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(out.Read<int>().value()(1, 3), 9);
}

TEST(Manual, WritingPlanes) {
  const std::string path = testing::TempDir() + "/planes.zarr";
  View volume = Create(path, {100, 64, 64}, DataType::Of<float>(),
                       {.chunks = {10, 32, 32}, .shards = {50, 64, 64}})
                    .value();
  Writer writer = Writer::Create(volume).value();
  absl::Status status;
  for (Index z = 0; z < 100 && status.ok(); ++z)
    status = writer.Write(Selection().Select(z), std::vector(4096, static_cast<float>(z)));
  status.Update(writer.Close());

  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(volume.Read<float>().value()(77, 63, 63), 77);
}

}  // namespace
}  // namespace ixform
