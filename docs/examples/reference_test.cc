// The C++ of docs/concepts.md, chunks.md, guarantees.md and remote.md.

#include <fstream>
#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ixform/storage/advise.h"
#include "ixform/storage/create.h"
#include "ixform/storage/full_context.h"
#include "ixform/storage/open.h"
#include "ixform/storage/remote.h"
#include "tests/storage/remote/loopback.h"

namespace ixform {
namespace {

TEST(Manual, ASelectionIsAValue) {
  const View ramp = Open("docs/examples/ramp.zarr").value();
  const View box = ramp.Select(Slice(3, 30), Slice(5, 48)).value();
  const Cost cost = box.Explain().value();  // chunks_touched is 20.
  EXPECT_EQ(cost.chunks_touched, 20);
}

TEST(Manual, ChoosingChunks) {
  const std::string path = testing::TempDir() + "/columns.zarr";
  const View ramp = Open("docs/examples/ramp.zarr").value();
  const View column = ramp.Select("[:, 7]").value();
  const Advice advice = Advise({{column}}, {.candidates = {{1, 60}, {40, 1}}}).value();
  const View copy = Copy(ramp, path, {.target = {.chunks = advice.ranking[0].chunks}}).value();
  EXPECT_EQ(copy.Select("[:, 7]")->Explain()->chunks_touched, 1);
}

TEST(Manual, AViewOfAReplacedArray) {
  const std::string path = testing::TempDir() + "/rain.zarr";
  const View rain = Create(path, {2}, DataType::Of<int16_t>()).value();
  const View replaced = Create(path, {2}, DataType::Of<float>(), {.overwrite = true}).value();
  const absl::Status status = rain.Read().status();  // FailedPrecondition: ... open it again
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_THAT(status.message(), testing::EndsWith("open it again"));
}

TEST(Manual, RemoteOptions) {
  const test::LoopbackServer server([](const test::Request& request) -> test::Reply {
    if (request.header("authorization") != "Bearer secret") return {401};
    const std::ifstream file("docs/examples/" + request.path, std::ios::binary);
    if (!file) return {404};
    return {200, (std::ostringstream() << file.rdbuf()).str()};
  });
  const std::string url = server.url() + "/ramp.zarr";
  const std::string token = "secret";

  Context context = FullContext();
  AddRemoteStores(context, {.attempts = 3, .headers = {{"Authorization", "Bearer " + token}}});
  const absl::StatusOr<View> ramp = Open(url, context);

  ASSERT_TRUE(ramp.ok()) << ramp.status();
  EXPECT_THAT(ramp->shape(), testing::ElementsAre(40, 60));
}

}  // namespace
}  // namespace ixform
