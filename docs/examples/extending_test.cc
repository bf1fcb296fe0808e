// A store, a source and a format of the user's own.

#include <map>
#include <numeric>

#include "gmock/gmock.h"
#include "ixform/storage/chain.h"
#include "ixform/storage/create.h"
#include "ixform/testing/contracts/source_contract.h"
#include "ixform/testing/contracts/store_contract.h"

namespace ixform {
namespace {

class TextHandle : public Handle {
 public:
  explicit TextHandle(std::string text) : text_(std::move(text)) {}

  Index size() const override { return std::ssize(text_); }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    for (const auto& [offset, into] : requests)
      text_.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
    return absl::OkStatus();
  }

 private:
  std::string text_;
};

class MapStore : public Store {
 public:
  explicit MapStore(std::map<std::string, std::string> objects) : objects_(std::move(objects)) {}

  std::string location() const override { return "map://"; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange /*first_read*/) const override {
    const auto found = objects_.find(std::string(key));
    if (found == objects_.end()) return nullptr;
    return std::make_unique<TextHandle>(found->second);
  }

 private:
  std::map<std::string, std::string> objects_;
};

class ArraySource : public Source {
 public:
  explicit ArraySource(const Array& values)
      : info_{.domain = IndexDomain::FromShape(values.shape()).value(),
              .dtype = values.dtype(),
              .format = "mine"},
        values_(values) {}

  const SourceInfo& info() const override { return info_; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    for (const Transfer& transfer : transfers) {
      if (absl::Status status = transfer.CopyFrom(values_.ref()); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

 private:
  SourceInfo info_;
  Array values_;
};

TEST(Manual, OwnStore) {
  const auto store = std::make_shared<MapStore>(test::Objects{
      {"a/.zarray", R"({"zarr_format": 2, "shape": [4], "chunks": [2], "dtype": "|u1"})"},
      {"a/1", "\7\6"}});
  EXPECT_THAT(Chain(Open(store, "a")).Read<int>().value(), testing::ElementsAre(0, 0, 7, 6));
}

// Any file that starts with a brace holds one array, named "ramp".
TEST(Manual, OwnFormat) {
  const auto recognizes = [](const Handle& file) {
    std::byte first{};
    return file.size() > 0 && file.Read({{0, {&first, 1}}}).ok() && first == std::byte{'{'};
  };
  const auto open = [](const std::string& /*file*/, const std::string& inner_path, const Context&,
                       const OpenOptions&) -> absl::StatusOr<Node> {
    if (inner_path != "/ramp") return absl::NotFoundError("there is only a ramp");
    const Array values = Array::Allocate(DataType::Of<int>(), {5}).value();
    std::iota(reinterpret_cast<int*>(values.data()), reinterpret_cast<int*>(values.data()) + 5, 0);
    return Node{View(std::make_shared<ArraySource>(values))};
  };
  Context context;
  context.AddFormat("braces", {recognizes, open});
  const std::string folder = testing::TempDir() + "/own_format";
  ASSERT_TRUE(Create(folder, {1}, DataType(), {.overwrite = true}).ok());
  EXPECT_THAT(Chain(Open(folder + "/zarr.json/ramp", context)).Select("[::-2]").Read<int>().value(),
              testing::ElementsAre(4, 2, 0));
  EXPECT_TRUE(absl::IsNotFound(Open(folder + "/zarr.json/other", context).status()));
}

}  // namespace
}  // namespace ixform

IXFORM_TEST_STORE(Map, [](const Objects& objects) { return std::make_shared<MapStore>(objects); });
IXFORM_TEST_SOURCE(Mine, [](const Array& values) { return std::make_shared<ArraySource>(values); });
