// The C++ of docs/climate.md.

#include "gtest/gtest.h"
#include "ixform/storage/appender.h"
#include "ixform/storage/create.h"
#include "ixform/storage/dataset.h"
#include "ixform/storage/full_context.h"
#include "ixform/storage/groups.h"
#include "ixform/transform/status_macros.h"

namespace ixform {
namespace {

absl::StatusOr<Group> StoreClimatology(const std::string& pattern, const std::string& output) {
  IXFORM_ASSIGN_OR_RETURN(Group days, OpenDataset(pattern, {.concat_dim = "time"}, FullContext()));
  IXFORM_ASSIGN_OR_RETURN(Group region, days.Sel({{"lat", Between{35, 60}}}));
  IXFORM_ASSIGN_OR_RETURN(GroupedDataset months, region.GroupBy("time.month"));
  IXFORM_ASSIGN_OR_RETURN(Group means, months.Mean());
  return Copy(means, output);
}

void AddArray(const Group& group, const std::string& name, IndexSpan shape,
              const std::vector<int16_t>& values, const CreateOptions& options) {
  const View array = group.CreateArray(name, shape, DataType::Of<int16_t>(), options).value();
  ASSERT_EQ(array.Write(values), absl::OkStatus());
}

TEST(Manual, MonthlyClimatology) {
  const std::string folder = testing::TempDir() + "/climate";
  for (const int month : {1, 2}) {
    const Group file = CreateGroup(absl::StrCat(folder, "/m/", month, ".zarr")).value();
    const std::string units = absl::StrCat("days since 2021-", month, "-01");
    AddArray(file, "time", {2}, {0, 1}, {.attributes = {{"units", units}}, .labels = {"time"}});
    AddArray(file, "lat", {2}, {45, 30}, {.labels = {"lat"}});
    AddArray(file, "t", {2, 2}, {1, 9, 3, 9},
             {.attributes = {{"add_offset", 100.0 * month}}, .labels = {"time", "lat"}});
  }
  const Group means = StoreClimatology(folder + "/m/*.zarr", folder + "/out.zarr").value();
  EXPECT_EQ(FormatValues(means.OpenArray("t").value()).value(), "[[102.]\n [202.]]");
}

TEST(Manual, AppendingSteps) {
  const Group archive = CreateGroup(testing::TempDir() + "/steps.zarr").value();
  const DataType real = DataType::Of<double>();
  ASSERT_TRUE(archive.CreateArray("time", {0}, real, {.chunks = {100}, .labels = {"time"}}).ok());
  ASSERT_TRUE(archive
                  .CreateArray("t", {0, 4, 4}, real,
                               {.chunks = {8, 4, 4}, .labels = {"time", "lat", "lon"}})
                  .ok());

  Appender out = Appender::Create(archive, "time").value();
  absl::Status status;
  for (int day = 0; day < 30 && status.ok(); ++day) {
    const View time = Full({}, day, DataType::Of<int>()).value();
    const View field = Full({4, 4}, 274.0, DataType::Of<double>()).value();
    status = out.Append(MakeGroup({{"time", time}, {"t", field}}).value());
  }
  status.Update(out.Close());

  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(archive.OpenArray("time")->Read<int>().value()(29), 29);
  EXPECT_EQ(archive.OpenArray("t")->Read<int>().value()(29, 3, 3), 274);
}

}  // namespace
}  // namespace ixform
