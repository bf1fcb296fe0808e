#include "ixform/storage/dataset.h"

#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ixform/storage/appender.h"
#include "ixform/storage/groups.h"
#include "tests/storage/support.h"

namespace ixform {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

NamedArray Variable(std::string name, const std::vector<std::string>& labels, IndexSpan shape,
                    const std::vector<int32_t>& values, const json& attributes = {}) {
  const View view = FromArray(Array::Allocate(DataType::Of<int32_t>(), shape).value()).value();
  EXPECT_EQ(view.Write(values), absl::OkStatus());
  return {std::move(name), view.Apply(Dims::All().Label(labels)).value(), Attributes(attributes)};
}

// One day, whose "t" is 100 times the day plus the latitude.
Group Day(int day, const std::vector<int32_t>& lat = {10, 20}, const json& attributes = {}) {
  const json units = {{"units", absl::StrCat("days since 2021-01-", day)}};
  return MakeGroup({Variable("time", {"time"}, {1}, {0}, units), Variable("lat", {"lat"}, {2}, lat),
                    Variable("t", {"time", "lat"}, {1, 2}, {100 * day + lat[0], 100 * day + lat[1]},
                             attributes)},
                   json{{"title", "daily"}, {"day", day}})
      .value();
}

std::vector<double> Numbers(const absl::StatusOr<Group>& group, const std::string& name) {
  const View view = group.value().OpenArray(name).value();
  std::vector<double> values(view.domain().CountElements().value());
  EXPECT_EQ(view.ReadInto(absl::MakeSpan(values)), absl::OkStatus());
  return values;
}

std::string FailureOf(const absl::StatusOr<Group>& group, const std::string& name) {
  const absl::StatusOr<View> view = group.ok() ? group->OpenArray(name) : group.status();
  return std::string((view.ok() ? view->Read().status() : view.status()).message());
}

// Counts the arrays that are opened.
class WatchedGroup final : public GroupSource {
 public:
  WatchedGroup(Group group, std::atomic<int>& opens) : group_(std::move(group)), opens_(opens) {}
  const GroupInfo& info() const override { return group_.info(); }
  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    return group_.ListMembers();
  }
  absl::StatusOr<Node> Open(const std::string& path) const override {
    opens_ += path == "t" ? 1 : 0;
    return group_.Open(path);
  }

 private:
  Group group_;
  std::atomic<int>& opens_;
};

std::vector<Group> January() {
  std::vector<Group> days;
  for (int day = 1; day <= 31; ++day) days.push_back(Day(day));
  return days;
}

TEST(Groups, DecodeAndRawReachEachArray) {
  const Group day = Day(1, {10, 20}, {{"scale_factor", 0.5}});
  EXPECT_THAT(Numbers(DecodeCf(day), "t"), ElementsAre(55, 60));
  EXPECT_THAT(Numbers(day.Raw().DecodeCf(), "t"), ElementsAre(110, 120));
  EXPECT_TRUE(absl::IsNotFound(DecodeCf(day).Open("u").status()));
  EXPECT_FALSE(MakeGroup({Variable("a/b", {}, {}, {1})}).ok());
}

TEST(Join, AlignsAxesAndBringsTimesToOneEpoch) {
  const absl::StatusOr<Group> joined = Concat({Day(1), Day(3, {20, 10})}, "time");
  EXPECT_THAT(Numbers(joined, "t"), ElementsAre(110, 120, 310, 320));
  EXPECT_THAT(Numbers(joined, "time"), ElementsAre(0, 2));
  EXPECT_EQ(joined->info().attributes.ToJson(), (json{{"title", "daily"}}));
  const CoordinateRange range = ListCoordinateRanges(*joined).value().at(0);
  EXPECT_EQ(range.first + " " + range.last, "2021-01-01T00:00:00 2021-01-03T00:00:00");
}

TEST(Join, NamesBothMembersThatDiffer) {
  const auto names_both = AllOf(HasSubstr("group 0"), HasSubstr("group 1"));
  EXPECT_THAT(FailureOf(Concat({Day(1), Day(2, {10, 21})}, "time"), "t"),
              AllOf(names_both, HasSubstr("has 21 at index 1, not 20")));
  EXPECT_THAT(FailureOf(Concat({Day(1), Day(1)}, "time"), "t"),
              AllOf(names_both, HasSubstr("overlap")));
  const Group kelvin = Day(1, {10, 20}, {{"units", "K"}});
  EXPECT_THAT(FailureOf(Concat({kelvin, Day(2, {10, 20}, {{"units", "degC"}})}, "time"), "t"),
              AllOf(names_both, HasSubstr("degC")));
  EXPECT_THAT(FailureOf(Concat({kelvin, Day(2, {10, 20}, {{"add_offset", 1}})}, "time"), "t"),
              HasSubstr("decode_cf"));
}

TEST(Join, OpensAnArrayOnlyInTheSamplesAndWhereItIsRead) {
  std::atomic<int> opens = 0;
  std::vector<Group> days = January();
  for (Group& day : days) day = Group(std::make_shared<WatchedGroup>(day, opens));
  const Group joined = OpenDataset(days, {.concat_dim = "time"}).value();
  EXPECT_EQ(opens, 0);
  EXPECT_THAT(Numbers(joined.Sel({{"time", "2021-01-02"}}), "t"), ElementsAre(210, 220));
  EXPECT_EQ(opens, 9);
}

TEST(Join, IsReadByThreadsAtOnce) {
  std::vector<Group> days = January();
  std::ranges::reverse(days);
  const Group joined = OpenDataset(days, {.concat_dim = "time", .sort = true}).value();
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i)
    threads.emplace_back(
        [&] { EXPECT_THAT(Numbers(joined.Mean("time"), "t"), ElementsAre(1610, 1620)); });
}

TEST(Steps, AreTheSameAsText) {
  const Group days = OpenDataset(January(), {.concat_dim = "time"}).value();
  const Group week =
      days.Sel({{"time", Between{"2021-01-01", "2021-01-07"}}, {"lat", 19}}, Match::kNearest)
          .value();
  EXPECT_THAT(Numbers(week.GroupBy("time.month")->Max(), "t"), ElementsAre(720));
  const auto text =
      ".sel(time=slice('2021-01-01', '2021-01-07'), lat=20).groupby('time.month').max()[['t']]";
  EXPECT_THAT(Numbers(days.Select(text)->ToGroup(), "t"), ElementsAre(720));
  EXPECT_THAT(Numbers(days.Isel({{"time", Indices({2, 0})}, {"lat", 0}}), "t"),
              ElementsAre(310, 110));
  EXPECT_TRUE(absl::IsOutOfRange(days.Sel({{"lat", 19}}).status()));
  EXPECT_THAT(days.Select("[:10]").status().message(), HasSubstr("pick an array first"));
}

Group Archive(const std::string& name, Index chunk) {
  CopyOptions options{.target = {.sync = false}};
  options.chunks_by_label["time"] = chunk;
  return Copy(Day(1), absl::StrCat(testing::TempDir(), "/", name), options).value();
}

TEST(Append, AddsNothingTwiceAndRefusesOtherValues) {
  const Group archive = Archive("rerun.zarr", 4);
  ASSERT_EQ(archive.Append(Day(2, {20, 10}), "time"), absl::OkStatus());
  ASSERT_EQ(archive.Append(Concat({Day(2), Day(4)}, "time").value(), "time"), absl::OkStatus());
  EXPECT_THAT(archive.Append(Day(3), "time").message(), HasSubstr("cannot follow"));
  EXPECT_THAT(archive.Append(Day(4, {10, 20}, {{"add_offset", 1}}), "time").message(),
              HasSubstr("other values"));
  EXPECT_THAT(Numbers(archive, "time"), ElementsAre(0, 1, 3));
  EXPECT_THAT(Numbers(archive, "t"), ElementsAre(110, 120, 210, 220, 410, 420));
}

TEST(Appender, StoresOnlyCompleteChunksUntilItIsDestroyed) {
  const Group archive = Archive("buffered.zarr", 4);
  std::vector<size_t> lengths;
  {
    Appender out = Appender::Create(archive, "time").value();
    for (int day = 2; day <= 9; ++day) {
      ASSERT_EQ(out.Append(Day(day)), absl::OkStatus());
      lengths.push_back(Numbers(archive, "time").size());
    }
  }
  EXPECT_THAT(lengths, ElementsAre(1, 1, 4, 4, 4, 4, 8, 8));
  EXPECT_EQ(Numbers(archive, "t").back(), 920);
}

}  // namespace
}  // namespace ixform
