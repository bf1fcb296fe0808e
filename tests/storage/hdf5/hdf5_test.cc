#include "ixform/storage/hdf5.h"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>
#include <thread>

#include "ixform/storage/hdf5/file.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/store/file_stamp.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using ixform::internal::hdf5::Id;
using ixform::internal::hdf5::Sizes;

// Writes files with libhdf5, in a folder of the test's own.
class Hdf5 : public testing::Test {
 protected:
  Hdf5() {
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directories(folder_);
    AddHdf5(context_);
  }

  std::string Path(const std::string& name) const { return folder_ / name; }

  Id Create(const std::string& name) const {
    return Id(H5Fcreate(Path(name).c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  }

  static Id Space(const Sizes& shape) {
    return Id(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
  }

  // The dataset "d" holds first, first + 1, ... With `chunks`, they are compressed.
  void Save(const std::string& name, const Sizes& shape, const Sizes& chunks = {},
            int32_t first = 0) const {
    const Id properties(H5Pcreate(H5P_DATASET_CREATE));
    if (!chunks.empty()) {
      H5Pset_chunk(*properties, static_cast<int>(chunks.size()), chunks.data());
      H5Pset_deflate(*properties, 1);
    }
    const Id file = Create(name);
    const Id dataset(H5Dcreate2(*file, "d", H5T_STD_I32BE, *Space(shape), H5P_DEFAULT, *properties,
                                H5P_DEFAULT));
    std::vector<int32_t> values(H5Sget_simple_extent_npoints(*Space(shape)));
    std::iota(values.begin(), values.end(), first);
    ASSERT_GE(H5Dwrite(*dataset, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()),
              0);
  }

  // Only from then on is anything of the file kept.
  void AwaitSettled(const std::string& name) const {
    while (!Ok(ixform::internal::FileStamp::Of(Path(name))).IsSettled())
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }

  void Upload(const std::string& name, Store& store) const {
    std::ostringstream bytes;
    bytes << std::ifstream(Path(name)).rdbuf();
    Ok(store.Update("f.h5", false, [&](const Handle*) -> absl::StatusOr<Store::Contents> {
      return Store::Contents({bytes.str()});
    }));
  }

  const std::filesystem::path folder_ =
      std::filesystem::path(testing::TempDir()) /
      testing::UnitTest::GetInstance()->current_test_info()->name();
  Context context_;
};

TEST_F(Hdf5, ALoopOverRowsDecodesEachChunkOnce) {
  Save("f.h5", {64, 3}, {16, 3});
  AwaitSettled("f.h5");
  const View view = Ok(Open(Path("f.h5/d"), context_));
  const ReadStatsScope scope;
  for (int row = 0; row < 64; ++row)
    EXPECT_THAT(ValuesOf(Ok(view.Select(row))), ElementsAre(3 * row, 3 * row + 1, 3 * row + 2));
  EXPECT_EQ(scope.stats().chunks_decoded, 4);
}

TEST_F(Hdf5, ARowOfAContiguousDatasetIsAllThatIsRead) {
  Save("f.h5", {1000, 2});
  AwaitSettled("f.h5");
  context_.set_cache_bytes(8 << 20);
  const View view = Ok(Open(Path("f.h5/d"), context_));
  const ReadStatsScope scope;
  EXPECT_THAT(ValuesOf(At(view, "[700]")), ElementsAre(1400, 1401));
  EXPECT_EQ(scope.stats().requests, 1);
  EXPECT_EQ(scope.stats().bytes_fetched, 8);
}

TEST_F(Hdf5, WhatIsKeptIsDroppedWhenTheFileIsRewritten) {
  Save("f.h5", {8}, {4});
  AwaitSettled("f.h5");
  const View view = At(Ok(Open(Path("f.h5/d"), context_)), "[1:3]");
  for (int first = 0; first < 10; ++first) {
    EXPECT_THAT(ValuesOf(view), ElementsAre(first + 1, first + 2));
    Save("f.h5", {8}, {4}, first + 1);
  }
}

TEST_F(Hdf5, ThreadsShareMoreFilesThanStayOpen) {
  constexpr int kFiles = ixform::internal::hdf5::kMostOpenFiles + 4;
  std::vector<View> views;
  for (int i = 0; i < kFiles; ++i) {
    Save(std::to_string(i), {8}, {2}, i);
    views.push_back(Ok(Open(Path(std::to_string(i) + "/d"), context_)));
  }
  std::vector<std::jthread> threads;
  for (const int step : {1, 5, 7}) {
    threads.emplace_back([&, step] {
      for (int n = 0; n < 2 * kFiles; ++n) {
        const int i = n * step % kFiles;
        EXPECT_THAT(ValuesOf(At(views[i], "[1::3]")), ElementsAre(i + 1, i + 4, i + 7));
      }
    });
  }
}

TEST_F(Hdf5, AVirtualDatasetNeedsOnlyTheSourcesThatAreRead) {
  {
    const Id space = Space({3, 4});
    const Id properties(H5Pcreate(H5P_DATASET_CREATE));
    for (hsize_t row = 0; row < 3; ++row) {
      H5Sselect_hyperslab(*space, H5S_SELECT_SET, Sizes{row, 0}.data(), nullptr, Sizes{1, 4}.data(),
                          nullptr);
      H5Pset_virtual(*properties, *space, std::to_string(row).c_str(), "d", *Space({2, 2}));
    }
    const Id file = Create("v.h5");
    const Id dataset(
        H5Dcreate2(*file, "d", H5T_NATIVE_INT32, *space, H5P_DEFAULT, *properties, H5P_DEFAULT));
  }
  Save("0", {2, 2});
  Save("2", {2, 2}, {1, 2}, 8);
  const View view = Ok(Open(Path("v.h5/d"), context_));
  EXPECT_THAT(ValuesOf(At(view, "[::2, [3, 0]]")), ElementsAre(3, 0, 11, 8));
  EXPECT_THAT(view.Read(), FailsWith(kDataLoss, "in 1, which is missing"));
}

TEST_F(Hdf5, AFileInAStoreIsFetchedInPartAndFollowsItsReplacement) {
  const auto store = std::make_shared<WatchedStore>();
  Save("f.h5", {20000}, {2});
  Upload("f.h5", *store);
  const View view = At(Ok(Open(store, "f.h5/d", context_)), "[[3, 15001]]");
  EXPECT_THAT(ValuesOf(view), ElementsAre(3, 15001));
  EXPECT_LT(store->bytes_read, std::filesystem::file_size(Path("f.h5")) / 3);
  Save("f.h5", {20000}, {4000}, 1);
  Upload("f.h5", *store);
  EXPECT_THAT(ValuesOf(view), ElementsAre(4, 15002));
}

TEST_F(Hdf5, AStoreThatFailsAtAnyStepGivesAnErrorOrTheRightValues) {
  const auto store = std::make_shared<WatchedStore>();
  Save("f.h5", {8000}, {2});
  Upload("f.h5", *store);
  int failures = 0;
  for (Index step = 0;; ++step) {
    store->Reset();
    store->failing_step = step;
    const absl::StatusOr<View> view = Open(store, "f.h5/d", context_);
    const absl::StatusOr<Array> values = view.ok() ? At(*view, "[7001]").Read() : view.status();
    if (values.ok()) {
      EXPECT_THAT(Ok(values->Values<int32_t>()), ElementsAre(7001));
    } else {
      ++failures;
    }
    if (store->steps <= step) break;
  }
  EXPECT_GE(failures, 4);
}

TEST_F(Hdf5, StringsAndTypedAttributesAreRead) {
  {
    const Id file = Create("f.h5");
    const Id text(H5Tcopy(H5T_C_S1));
    H5Tset_size(*text, H5T_VARIABLE);
    const Id dataset(
        H5Dcreate2(*file, "d", *text, *Space({3}), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    const char* const names[] = {"a", "", "bcd"};
    H5Dwrite(*dataset, *text, H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<const void*>(names));
    const float scale = 0.1F;
    H5Awrite(
        *Id(H5Acreate2(*dataset, "scale", H5T_IEEE_F32BE, *Space({1}), H5P_DEFAULT, H5P_DEFAULT)),
        H5T_NATIVE_FLOAT, &scale);
  }
  const View view = Ok(Open(Path("f.h5/d"), context_));
  const Array names = Ok(At(view, "[:0:-1]").Read());
  EXPECT_THAT(Ok(names.Values<std::string_view>()), ElementsAre("bcd", ""));
  const Attributes& attributes = view.info().attributes;
  ASSERT_EQ(attributes.size(), 1);
  EXPECT_EQ(attributes["scale"], nlohmann::json::array({double{0.1F}}));
  EXPECT_EQ(attributes.Find("scale")->dtype, DataType::Of<float>());
  EXPECT_EQ(attributes.AsStored()["scale"], nlohmann::json::array({double{0.1F}}));
}

}  // namespace
}  // namespace ixform::test
