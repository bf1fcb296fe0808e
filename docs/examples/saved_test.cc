// The C++ of docs/saved.md and docs/mosaics.md.

#include "ixform/storage/saved.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ixform/storage/open.h"
#include "ixform/storage/overlay.h"
#include "ixform/storage/recipe.h"

namespace ixform {
namespace {

// Another view, under a name of its own.
class Tagged final : public Source {
 public:
  Tagged(View view, std::string tag)
      : view_(std::move(view)),
        tag_(std::move(tag)),
        info_{.domain = view_.domain(), .dtype = view_.dtype(), .format = tag_} {}

  const SourceInfo& info() const override { return info_; }
  absl::Span<const View> members() const override { return {&view_, 1}; }
  Forwarding forwarding() const override { return Forwarding::kReads; }
  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    return ReadMembers(transfers);
  }

  Recipe Describe(absl::Span<const size_t> /*needed*/) const override {
    return {.kind = "tagged", .arguments = {{"tag", tag_}}, .members = {view_}};
  }

 private:
  View view_;
  std::string tag_;
  SourceInfo info_;
};

TEST(Manual, SavingASourceOfYourOwn) {
  const View sevens = Full({2}, 7, DataType::Of<int32_t>()).value();
  const std::string path = testing::TempDir() + "/tagged.ixform.json";
  ASSERT_EQ(View(std::make_shared<Tagged>(sevens, "draft")).Save(path), absl::OkStatus());

  Context context;
  context.AddKind("tagged", [](const Recipe& recipe, const Context&) -> absl::StatusOr<Node> {
    return Node{View(std::make_shared<Tagged>(recipe.members.at(0), recipe.arguments.at("tag")))};
  });

  const View again = Open(path, context).value();
  EXPECT_EQ(again.info().format, "draft");
  EXPECT_THAT(again.Read<int32_t>().value(), testing::ElementsAre(7, 7));
  EXPECT_THAT(Open(path).status().message(), testing::HasSubstr("AddKind"));
}

TEST(Manual, StitchingTiles) {
  const View left = Full({1, 3}, 1, DataType::Of<int32_t>()).value();
  const View right = Full({1, 3}, 2, DataType::Of<int32_t>()).value();
  absl::StatusOr<View> slide = Overlay({left, right}, {{0, 0}, {1, 2}}, {.fill_value = -1});
  EXPECT_THAT(slide.value().Read<int32_t>().value(),
              testing::ElementsAre(1, 1, 1, -1, -1, -1, -1, 2, 2, 2));
}

}  // namespace
}  // namespace ixform
