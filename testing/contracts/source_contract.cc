#include "ixform/testing/contracts/source_contract.h"

#include <numeric>
#include <thread>
#include <vector>

#include "ixform/storage/view.h"

namespace ixform::test {
namespace {

// Every kind of map, in each direction, with repeats, runs and dimensions that share an input.
constexpr std::string_view kSelections[] = {
    "[...]",
    "[3, 4, 5]",
    "[2:2]",
    "[1:9:3, ::-1, 5:]",
    "[None, ::-4, 2].T",
    "[[7, 0, 7, 3]]",
    "[:, ranges([0, 6], [3, 9])]",
    ".oindex[[8, 1], :, [10, 0, 0, 4]]",
    ".vindex[[[0], [9]], [2, 2, 8], [1, 10, 5]]",
};

Array Counting(IndexSpan shape, int32_t first) {
  const Array array = Array::Allocate(DataType::Of<int32_t>(), shape).value();
  const absl::Span<int32_t> values = array.Values<int32_t>().value();
  std::iota(values.begin(), values.end(), first);
  return array;
}

Array Stored() { return Counting({10, 9, 11}, 1); }

std::vector<int32_t> ToVector(const Array& array) {
  const absl::Span<int32_t> values = array.Values<int32_t>().value();
  return {values.begin(), values.end()};
}

std::vector<int32_t> ReadAt(const View& view, std::string_view selection) {
  return ToVector(view.Select(selection).value().Read().value());
}

}  // namespace

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SourceContract);

TEST_P(SourceContract, DescribesItsElements) {
  const View view(GetParam()(Stored()));
  EXPECT_EQ(view.dtype(), DataType::Of<int32_t>());
  EXPECT_EQ(view.shape(), RankVector<Index>({10, 9, 11}));
  EXPECT_EQ(view.domain().origin(), RankVector<Index>({0, 0, 0}));
  EXPECT_NE(view.info().format, "");
  EXPECT_EQ(view.Explain().status(), absl::OkStatus());
}

TEST_P(SourceContract, ReadsEachKindOfSelectionFromManyThreads) {
  const View view(GetParam()(Stored()));
  const View model = FromArray(Stored()).value();
  std::vector<std::jthread> threads;
  for (const std::string_view selection : kSelections) {
    threads.emplace_back([&, selection] {
      EXPECT_NO_THROW(EXPECT_EQ(ReadAt(view, selection), ReadAt(model, selection)) << selection);
    });
  }
}

TEST_P(SourceContract, ServesEveryTransferOfABatch) {
  const View view(GetParam()(Stored()));
  const View model = FromArray(Stored()).value();
  std::vector<View> views;
  for (const std::string_view selection : kSelections) views.push_back(*view.Select(selection));
  const std::vector<Array> arrays = ReadBatch(views).value();
  for (size_t i = 0; i < arrays.size(); ++i)
    EXPECT_EQ(ToVector(arrays[i]), ReadAt(model, kSelections[i])) << kSelections[i];
}

TEST_P(SourceContract, FillsOnlyItsPlacesInAStridedTarget) {
  const View row = View(GetParam()(Stored())).Select("[0, 0, :3]").value();
  std::vector<int32_t> memory(6, -1);
  ArrayRef backwards = MakeArrayRef(&memory[4], {3});
  backwards.byte_strides[0] *= -2;
  ASSERT_EQ(row.ReadInto(backwards), absl::OkStatus());
  EXPECT_EQ(memory, std::vector<int32_t>({3, -1, 2, -1, 1, -1}));
}

TEST_P(SourceContract, WritesWithTheLastValueWinningOrRefuses) {
  const View view(GetParam()(Stored()));
  const View model = FromArray(Stored()).value();
  int32_t first = 0;
  for (const std::string_view selection : kSelections) {
    const View part = view.Select(selection).value();
    const Array values = Counting(part.shape(), first += 1000);
    const absl::Status status = part.Write(values.ref());
    if (view.info().writable) {
      ASSERT_EQ(status, absl::OkStatus()) << selection;
      ASSERT_EQ(model.Select(selection)->Write(values.ref()), absl::OkStatus());
    } else if (values.num_elements() > 0) {
      EXPECT_FALSE(status.ok()) << selection;
    }
    ASSERT_EQ(ReadAt(view, "[...]"), ReadAt(model, "[...]")) << selection;
  }
}

}  // namespace ixform::test
