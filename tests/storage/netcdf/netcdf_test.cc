#include "ixform/storage/netcdf.h"

#include <random>

#include "gtest/gtest.h"
#include "ixform/storage/store/objects.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

std::string Number(int64_t value, int size = 4) {
  std::string digits;
  for (int i = size; i-- > 0;) digits += static_cast<char>(value >> 8 * i);
  return digits;
}

std::string Name(char letter) { return Number(1) + letter + std::string(3, '\0'); }

// A classic file in which the int16 variable "a" and the int32 "b", both of (t, x), take turns in
// each record. b counts from 0, and a is -1.
std::string TwoVariables(Index records, Index width, Index room_for_header = 0) {
  const Index start = 200 + room_for_header;
  const Index padded = (2 * width + 3) / 4 * 4;
  const std::string no_attributes = Number(0) + Number(0);
  const auto variable = [&](char name, int type, Index offset) {
    return Name(name) + Number(2) + Number(0) + Number(1) + no_attributes + Number(type) +
           Number(0) + Number(offset);
  };
  std::string file = "CDF\1" + Number(records) + Number(10) + Number(2) + Name('t') + Number(0) +
                     Name('x') + Number(width) + no_attributes + Number(11) + Number(2) +
                     variable('a', 3, start) + variable('b', 4, start + padded);
  file.resize(start);
  for (Index i = 0; i < records * width; ++i) {
    if (i % width == 0) file.append(padded, '\xff');
    file += Number(i);
  }
  return file;
}

class Netcdf : public testing::Test {
 protected:
  Netcdf() { AddNetcdf(context_); }

  // The watched store counts keys that start with "c".
  void Store(const std::string& file) { Ok(ixform::internal::Put(*store_, "c.nc", file)); }
  absl::StatusOr<View> OpenB() const { return Open(store_, "c.nc/b", context_); }

  const std::shared_ptr<WatchedStore> store_ = std::make_shared<WatchedStore>();
  Context context_;
};

TEST_F(Netcdf, ReadsOnlyTheBytesThatItSelects) {
  Store(TwoVariables(30, 5001));
  const View view = Ok(OpenB());
  EXPECT_THAT(view.dimension_names(), ElementsAre("t", "x"));
  store_->Reset();
  EXPECT_THAT(ValuesOf(At(view, "[1::14, 7]")), ElementsAre(5008, 75022, 145036));
  EXPECT_EQ(store_->opens, 1);
  // The header too, since this store does not say whether the file has changed.
  EXPECT_LT(store_->bytes_read, 20'000);
}

TEST_F(Netcdf, FollowsAFileThatGrowsOrMovesButNotOneThatIsReplaced) {
  Store(TwoVariables(2, 3));
  const View view = Ok(OpenB());
  Store(TwoVariables(4, 3, /*room_for_header=*/64));
  EXPECT_THAT(ValuesOf(view), ElementsAre(0, 1, 2, 3, 4, 5));
  for (const std::string& other : {TwoVariables(1, 3), TwoVariables(3, 2)}) {
    Store(other);
    EXPECT_THAT(view.Read(), FailsWith(kDataLoss, "replaced"));
  }
}

TEST_F(Netcdf, CountsTheRecordsOfAStreamedFile) {
  Store(TwoVariables(2, 3).replace(4, 4, Number(-1)));
  EXPECT_THAT(Ok(OpenB()).shape(), ElementsAre(2, 3));
}

TEST_F(Netcdf, AFileThatIsCutShortIsAnErrorWhereItIsNeeded) {
  const std::string whole = TwoVariables(2, 3);
  Store(whole.substr(0, whole.size() - 1));
  EXPECT_THAT(ValuesOf(At(Ok(OpenB()), "[0]")), ElementsAre(0, 1, 2));
  EXPECT_THAT(Ok(OpenB()).Read(), FailsWith(kDataLoss, "cut short"));
  Store(whole.substr(0, 60));
  EXPECT_THAT(OpenB(), FailsWith(kDataLoss, "cut short"));
}

TEST_F(Netcdf, RefusesAHeaderPastItsLimitsWithoutReadingOn) {
  Store(TwoVariables(100, 1000).replace(12, 4, Number(1 << 30)));
  store_->Reset();
  EXPECT_THAT(OpenB(), FailsWith(kInvalidArgument, "limit"));
  EXPECT_LT(store_->bytes_read, 20'000);
}

// The sanitizers see the rest.
TEST_F(Netcdf, ADamagedHeaderNeverYieldsMoreBytesThanTheFileHas) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): it should be repeatable.
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string file = TwoVariables(2, 3);
    file[3 + random() % 133] = static_cast<char>(round % 2 == 0 ? random() % 13 : random());
    Store(file);
    const absl::StatusOr<View> view = OpenB();
    if (!view.ok()) {
      ++refused;
    } else if (const Index size = Ok(view->Explain()).bytes_selected; size < 1 << 20) {
      EXPECT_TRUE(!view->Read().ok() || size < std::ssize(file)) << round;
    }
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace ixform::test
