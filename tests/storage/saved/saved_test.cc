#include "ixform/storage/saved.h"

#include <filesystem>
#include <random>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ixform/storage/overlay.h"
#include "tests/storage/support.h"

namespace ixform::test {
namespace {

using testing::ElementsAre;

TEST(Overlay, ShowsTheLastTileAtEachElement) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed, cert-*)
  const auto below = [&](Index n) { return static_cast<Index>(random() % n); };
  for (const int count : {1, 5, 200}) {
    std::vector<View> tiles;
    std::vector<std::vector<Index>> origins;
    std::vector<int32_t> painted(size_t{30} * 30, -1);
    for (int32_t i = 0; i < count; ++i) {
      const Index top = below(30);
      const Index left = below(30);
      const Index size = below(8);
      tiles.push_back(Full({size, size}, i, DataType::Of<int32_t>()).value());
      origins.push_back({top, left});
      for (Index y = top; y < std::min<Index>(top + size, 30); ++y) {
        for (Index x = left; x < std::min<Index>(left + size, 30); ++x) painted[y * 30 + x] = i;
      }
    }
    const View mosaic =
        Overlay(tiles, origins, {.shape = std::vector<Index>{30, 30}, .fill_value = -1}).value();
    EXPECT_EQ(ValuesOf(mosaic), painted);
    EXPECT_THAT(ValuesOf(At(mosaic, "[[29, 3], [0, 17]]")),
                ElementsAre(painted[870], painted[107]));
  }
}

TEST(Overlay, FetchesOnlyTheChunksThatShow) {
  const auto covered = std::make_shared<WatchedStore>();
  const auto shown = std::make_shared<WatchedStore>();
  const View under = Counting({4}, {.chunks = {2}}, covered);
  const View over = Counting({4}, {.chunks = {2}}, shown);
  covered->Reset();
  shown->Reset();
  const View mosaic = Overlay({under, over, over}, {{2}, {0}, {4}}).value();
  EXPECT_THAT(ValuesOf(mosaic), ElementsAre(0, 1, 2, 3, 0, 1, 2, 3));
  EXPECT_EQ(covered->steps, 0);
  EXPECT_EQ(shown->opens, 2);
}

class SavedText : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::remove_all(folder_);
    const View stored = Create(folder_ + "/a.zarr", {6}, DataType::Of<int32_t>()).value();
    ASSERT_EQ(stored.Write(std::vector<int32_t>{0, 1, 2, 3, 4, 5}), absl::OkStatus());
    const View mosaic = Overlay({stored.Select(".roll(2, 0)").value(),
                                 stored.Select("[[5, 1]].rescale(2, 1)").value()},
                                {{0}, {5}})
                            .value();
    text_ = ToJson({Concat({mosaic, stored}).value().Select("[3:8].windows(2, 0).max(1)").value()},
                   folder_)
                .value();
  }

  const std::string folder_ = testing::TempDir() + "/saved_text";
  std::string text_;
};

TEST_F(SavedText, GivesTheSameValuesAndTheSameTextAgain) {
  const Node again = FromJson(text_, folder_).value();
  EXPECT_THAT(ValuesOf(again.ToArray().value()), ElementsAre(2, 11, 11, 3));
  EXPECT_EQ(ToJson(again, folder_).value(), text_);
}

TEST_F(SavedText, WithAnyOneValueChangedItIsReadOrRefused) {
  using Json = nlohmann::json;
  const Json whole = Json::parse(text_);
  const Json leaves = whole.flatten();
  int refused = 0;
  for (const auto& [pointer, ignored] : leaves.items()) {
    for (const Json& other : {Json(), Json(-1), Json(3), Json(kMaxFiniteIndex), Json("x")}) {
      Json changed = whole;
      changed[Json::json_pointer(pointer)] = other;
      const absl::StatusOr<Node> node = FromJson(changed.dump(), folder_);
      const absl::StatusOr<View> view = node.ok() ? node->ToArray() : node.status();
      if (view.ok() && view->domain().CountElements().value_or(1000) >= 1000) continue;
      if (!view.ok() || !view->Read().ok()) ++refused;
    }
  }
  EXPECT_GT(refused, leaves.size());
}

}  // namespace
}  // namespace ixform::test
