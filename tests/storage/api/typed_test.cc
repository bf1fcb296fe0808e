#include <cmath>
#include <limits>

#include "ixform/storage/chain.h"
#include "ixform/storage/eigen.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/testing/matchers.h"
#include "tests/storage/support.h"

namespace ixform::test {
namespace {

using testing::ElementsAre;
using testing::PrintToString;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

template <typename T>
View Holding(std::vector<T> values) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return FromArray(MakeArrayRef(owner->data(), {std::ssize(*owner)}), owner).value();
}

TEST(Chain, GivesWhatTheStepsGiveOneByOne) {
  const Chain chain(Counting({4, 5}, {}));
  EXPECT_THAT(
      chain.Select("[1:]").Oindex(Indices({2, 0}), Slice(3, 5)).Transpose().Read<int>().value(),
      ElementsAre(18, 8, 19, 9));
}

TEST(Chain, EndsWithItsFirstErrorAndDoesNoMore) {
  const auto store = std::make_shared<WatchedStore>();
  const Chain chain(Counting({4, 5}, {}, store));
  store->Reset();
  const Chain failed = chain.Select(9).Select("not a selection");
  EXPECT_THAT(failed.Read<float>(), FailsWith(absl::StatusCode::kOutOfRange, "index 9"));
  EXPECT_THAT(failed.Write(1), FailsWith(absl::StatusCode::kOutOfRange, "index 9"));
  EXPECT_EQ(store->steps, 0);
  EXPECT_THAT(Chain(Open(store, "absent")).Select(0).Read(),
              FailsWith(absl::StatusCode::kNotFound, "absent"));
}

TEST(TypedRead, OwnsItsElementsAndIndexesThem) {
  const TypedArray<double> array = Counting({2, 3, 4}, {}).Read<double>().value();
  EXPECT_THAT(array.shape(), ElementsAre(2, 3, 4));
  EXPECT_EQ(array(1, 2, 1), 21);
  EXPECT_EQ(array.span().size(), 24);
  EXPECT_EQ(AsEigen(array)(5, 1), 21);
  EXPECT_EQ(AsEigen(array).data(), array.data());
  EXPECT_EQ(Chain(Counting({3}, {})).Select(2).Read<int>().value()(), 2);
}

TEST(TypedRead, ConvertsOnlyWhereNothingIsLost) {
  constexpr int64_t kOdd = (int64_t{1} << 53) + 1;
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_THAT(Holding<int64_t>({-1, kOdd - 1}).Read<double>().value(), ElementsAre(-1, 0x1p53));
  EXPECT_THAT(Holding<double>({255, -0.0}).Read<uint8_t>().value(), ElementsAre(255, 0));
  EXPECT_TRUE(std::isnan(Holding<double>({kNan}).Read<float>().value()(0)));
  EXPECT_THAT(Holding<int64_t>({0, kOdd}).Read<double>(), FailsWith(kInvalid, "(1,)"));
  EXPECT_THAT(Holding<int64_t>({INT64_MAX}).Read<double>(), FailsWith(kInvalid, "float64"));
  EXPECT_THAT(Holding<double>({0.1}).Read<float>(), FailsWith(kInvalid, "float32"));
  EXPECT_THAT(Holding<double>({kNan}).Read<int>(), FailsWith(kInvalid, "int32"));
  EXPECT_THAT(Holding<int>({-1}).Read<unsigned>(), FailsWith(kInvalid, "uint32"));
  EXPECT_THAT(Holding<int>({2}).Read<bool>(), FailsWith(kInvalid, "bool"));
  EXPECT_THAT(Holding<std::complex<float>>({{1, 1}}).Read<double>(),
              FailsWith(kInvalid, "complex"));
}

TEST(TypedWrite, TakesSpansAndScalars) {
  const View view = Counting({2, 3}, {});
  EXPECT_EQ(Chain(view).Select(0).Write(std::vector<double>{7, 8, 9}), absl::OkStatus());
  EXPECT_EQ(Chain(view).Select("[:, 1]").Write(-1), absl::OkStatus());
  EXPECT_THAT(view.Write(0.5), FailsWith(kInvalid, "int32"));
  EXPECT_THAT(view.Write(std::vector<int>{1, 2, 3}), FailsWith(kInvalid, "6 elements"));
  std::vector<int64_t> values(6);
  EXPECT_EQ(view.ReadInto(absl::MakeSpan(values)), absl::OkStatus());
  EXPECT_THAT(values, ElementsAre(7, -1, 9, 3, -1, 5));
  EXPECT_THAT(view.ReadInto(absl::MakeSpan(values).first(5)), FailsWith(kInvalid, "has 5"));
}

TEST(Printing, ShowsAViewWithoutReadingAndAnArrayAsNumPyDoes) {
  const auto store = std::make_shared<WatchedStore>();
  const View view = Counting({2, 6}, {}, store).Select("[:, ::5]").value();
  store->Reset();
  EXPECT_EQ(PrintToString(view), "<View of " + store->location() + " shape=(2, 2) dtype=int32>");
  EXPECT_EQ(store->steps, 0);
  EXPECT_EQ(PrintToString(view.Read().value()), "[[ 0  5]\n [ 6 11]]");
}

// Between two neighbours, a tie goes to the even one and the least excess to the nearer one.
TEST(HalfTypes, RoundOnceAndToEven) {
  for (const auto& [name, infinity] : {std::pair{"float16", 0x7c00}, {"bfloat16", 0x7f80}}) {
    const DataType type = *DataType::Parse(name);
    const auto load = [&](uint16_t bits) {
      return ixform::internal::LoadReal(type, reinterpret_cast<std::byte*>(&bits));
    };
    const auto store = [&](double value) {
      uint16_t bits = 0;
      ixform::internal::StoreReal(type, value, reinterpret_cast<std::byte*>(&bits));
      return bits;
    };
    for (int bits = 0; bits + 1 < infinity; ++bits) {
      const double middle = (load(bits) + load(bits + 1)) / 2;
      ASSERT_EQ(store(-load(bits)), bits | 0x8000) << name;
      ASSERT_EQ(store(middle), bits + bits % 2) << name;
      ASSERT_EQ(store(std::nextafter(middle, 0)), bits) << name;
      ASSERT_EQ(store(std::nextafter(middle, INFINITY)), bits + 1) << name;
    }
    EXPECT_EQ(store(1e300), infinity) << name;
    EXPECT_EQ(load(infinity), INFINITY) << name;
    EXPECT_TRUE(std::isnan(load(store(NAN)))) << name;
  }
}

TEST(Unicode, KeepsEveryCharacterAndReplacesWhatIsInvalid) {
  const std::u32string wide(U"a//\0é\U0001F600/", 7);
  EXPECT_EQ(ixform::internal::EncodeUtf8(wide), std::string("a//\0é\xF0\x9F\x98\x80/", 11));
  EXPECT_TRUE(ixform::internal::DecodeUtf8(ixform::internal::EncodeUtf8(wide)) == wide);
  EXPECT_TRUE(ixform::internal::DecodeUtf8("\xff") == U"\uFFFD");
  EXPECT_EQ(ixform::internal::EncodeUtf8(std::u32string(1, 0x110000)), "\uFFFD");
}

}  // namespace
}  // namespace ixform::test
