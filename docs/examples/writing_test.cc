// The C++ of docs/writing.md.

#include "gtest/gtest.h"
#include "ixform/storage/create.h"
#include "ixform/storage/writer.h"

namespace ixform {
namespace {

TEST(Manual, WritingPlanes) {
  const std::string path = testing::TempDir() + "/planes.zarr";
  View out = Create(path, {100, 64, 64}, DataType::Of<float>(),
                    {.chunks = {10, 32, 32}, .shards = {50, 64, 64}})
                 .value();
  Writer writer = Writer::Create(out).value();
  absl::Status status;
  for (Index z = 0; z < 100 && status.ok(); ++z) {
    const std::vector<float> plane(4096, static_cast<float>(z));
    status = writer.Write(Selection().Select(z), MakeArrayRef(plane.data(), {64, 64}));
  }
  status.Update(writer.Close());

  EXPECT_EQ(status, absl::OkStatus());
  const Array corner = out.Select(77, 63, 63).value().Read().value();
  EXPECT_EQ(corner.Values<float>().value()[0], 77);
}

}  // namespace
}  // namespace ixform
