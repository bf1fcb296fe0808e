// Opens, joins and copies files in AnnData's layout.

#include <cmath>
#include <filesystem>

#include "gtest/gtest.h"
#include "ixform/storage/open.h"
#include "ixform/storage/sparse.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using Texts = std::vector<std::string>;

template <typename T>
void AddNumbers(const Group& group, const std::string& path, const std::vector<T>& values) {
  Ok(Ok(group.CreateArray(path, {std::ssize(values)}, DataType::Of<T>())).Write(values));
}

void AddTexts(const Group& group, const std::string& path, const Texts& texts) {
  const Array array = Ok(Array::Allocate(Ok(DataType::Parse("string")), {std::ssize(texts)}));
  std::ranges::copy(texts, Ok(array.Values<std::string_view>()).begin());
  Ok(Ok(group.CreateArray(path, array.shape(), array.dtype())).Write(array.ref()));
}

Texts TextsOf(const absl::StatusOr<View>& view) {
  const Array array = Ok(Ok(absl::StatusOr<View>(view)).Read());
  const absl::Span<std::string_view> texts = Ok(array.Values<std::string_view>());
  return {texts.begin(), texts.end()};
}

std::vector<double> CellsOf(const CsrView& view) {
  const CsrMatrix matrix = Ok(view.Read());
  const TypedArray<double> values = Ok(Ok(FromArray(matrix.values)).Read<double>());
  const absl::Span<int32_t> offsets = Ok(matrix.offsets.Values<int32_t>());
  const absl::Span<int32_t> indices = Ok(matrix.indices.Values<int32_t>());
  std::vector<double> cells(matrix.rows * matrix.columns);
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index i = offsets[row]; i < offsets[row + 1]; ++i) {
      cells[row * matrix.columns + indices[i]] += values.data()[i];
    }
  }
  return cells;
}

class AnnData : public testing::Test {
 protected:
  AnnData() { std::filesystem::remove_all(folder_); }
  ~AnnData() override { std::filesystem::remove_all(folder_); }

  // Two cells. The first has `values` for the genes, and the second nothing.
  template <typename T>
  std::string Write(const std::string& name, const Texts& genes, const std::vector<T>& values,
                    const Texts& kinds = {"B", "T"}) const {
    const std::string path = folder_ + name;
    const Group file = Ok(CreateGroup(path, {.sync = false}));
    const auto count = static_cast<int32_t>(genes.size());
    Ok(file.CreateGroup("X", {{"encoding-type", "csr_matrix"}, {"shape", {2, count}}}));
    std::vector<int32_t> indices(count);
    for (int32_t i = 0; i < count; ++i) indices[i] = i;
    AddNumbers<int32_t>(file, "X/indptr", {0, count, count});
    AddNumbers(file, "X/indices", indices);
    AddNumbers(file, "X/data", values);
    Ok(file.CreateGroup("var", {{"_index", "gene"}}));
    AddTexts(file, "var/gene", genes);
    Ok(file.CreateGroup("obs", {{"_index", "cell"}, {"column-order", Texts{"kind", name}}}));
    AddTexts(file, "obs/cell", {name + "0", name + "1"});
    Ok(file.CreateGroup("obs/kind", {{"encoding-type", "categorical"}}));
    AddTexts(file, "obs/kind/categories", kinds);
    AddNumbers<int8_t>(file, "obs/kind/codes", {1, 0});
    AddNumbers<int16_t>(file, "obs/" + name, {7, 8});
    return path;
  }

  CsrView OpenTwo() const {
    Write<float>("day2", {"a", "b", "c"}, {1, 2, 3});
    Write<int32_t>("day10", {"c", "a", "b"}, {30, 10, 20}, {"T", "NK"});
    return Ok(OpenCsr(folder_ + "day*"));
  }

  const std::string folder_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + "/";
};

TEST_F(AnnData, APatternJoinsFilesByTheirGenesInACommonType) {
  const CsrView cells = OpenTwo();
  EXPECT_EQ(cells.dtype(), DataType::Of<double>());
  const std::vector<double> expected = {1, 2, 3, 0, 0, 0, 10, 20, 30, 0, 0, 0};
  EXPECT_EQ(CellsOf(cells), expected);
  EXPECT_EQ(CellsOf(Ok(OpenCsr(folder_ + "day*/X"))), expected);
  const CsrView some = Ok(Ok(cells.Select(Indices({2, 0}))).SelectNamedColumns({"c", "a"}));
  EXPECT_THAT(CellsOf(some), ElementsAre(30, 10, 3, 1));
  EXPECT_THAT(Ok(some.ReadColumnNames()), ElementsAre("c", "a"));
  EXPECT_THAT(some.SelectNamedColumns({"b"}), FailsWith(kNotFound, "\"b\""));
}

TEST_F(AnnData, OtherSetsOfGenesJoinOnlyAsAsked) {
  const std::vector<CsrView> two = Ok(OpenEachCsr(
      {Write<float>("x", {"a", "b"}, {1, 2}), Write<float>("y", {"c", "b"}, {30, 20})}));
  EXPECT_THAT(ConcatRows(two), FailsWith(kInvalidArgument, "y has the column \"c\""));
  EXPECT_THAT(CellsOf(Ok(ConcatRows(two, ColumnJoin::kInner))), ElementsAre(2, 0, 20, 0));
  const CsrView outer = Ok(ConcatRows(two, ColumnJoin::kOuter));
  EXPECT_THAT(CellsOf(Ok(outer.Select(Slice({}, {}, 2)))), ElementsAre(1, 2, 0, 0, 20, 30));
  EXPECT_THAT(Ok(outer.ReadColumnNames()), ElementsAre("a", "b", "c"));
  const CsrView repeated = Ok(OpenCsr(Write<float>("z", {"b", "b"}, {1, 2})));
  EXPECT_THAT(ConcatRows({two[0], repeated}, ColumnJoin::kInner),
              FailsWith(kInvalidArgument, "several columns"));
}

TEST_F(AnnData, ObsFollowsTheRowsWithCommonCategories) {
  const CsrView cells = Ok(OpenTwo().Select(Indices({3, 0, 2, 1})));
  EXPECT_THAT(TextsOf(cells.Obs("kind")), ElementsAre("T", "T", "NK", "B"));
  EXPECT_THAT(TextsOf(cells.Obs("")), ElementsAre("day101", "day20", "day100", "day21"));
  const View codes = Ok(cells.ObsCodes("kind"));
  EXPECT_EQ(codes.info().attributes["categories"], Texts({"B", "T", "NK"}));
  EXPECT_THAT(ValuesOf(codes), ElementsAre(1, 1, 2, 0));
  const TypedArray<double> partly = Ok(Ok(cells.Obs("day2")).Read<double>());
  EXPECT_TRUE(std::isnan(partly.data()[0]));
  EXPECT_EQ(partly.data()[1], 7);
  EXPECT_THAT(cells.Obs("none"), FailsWith(kNotFound, "none"));
}

TEST_F(AnnData, ACodeWithNoCategoryIsAnError) {
  const CsrView cells = Ok(OpenCsr(Write<float>("x", {"a"}, {1}, {"only"})));
  EXPECT_THAT(Ok(cells.Obs("kind")).Read(), FailsWith(kDataLoss, "1 categories"));
}

TEST_F(AnnData, ACopyHasTheSelectionAndItsTables) {
  const CsrView rows = Ok(OpenTwo().Select(Indices({2, 1, 0})));
  const CsrView copied = Ok(Copy(Ok(rows.SelectNamedColumns({"c", "b"})), folder_ + "copy",
                                 {.target = {.sync = false}, .chunks_by_label = {{"nonzero", 3}}}));
  EXPECT_THAT(CellsOf(copied), ElementsAre(30, 20, 0, 0, 3, 2));
  EXPECT_THAT(Ok(copied.ReadColumnNames()), ElementsAre("c", "b"));
  EXPECT_THAT(TextsOf(copied.Obs("kind")), ElementsAre("NK", "B", "T"));
  EXPECT_THAT(Ok(copied.ListObs()), ElementsAre("kind", "day2", "day10"));
}

TEST_F(AnnData, ASavedViewOpensWithItsRowsColumnsAndTables) {
  const CsrView some = Ok(Ok(OpenTwo().Select(Indices({2, 0}))).SelectNamedColumns({"c", "a"}));
  ASSERT_EQ(some.ToGroup().Save(folder_ + "some.ixform.json"), absl::OkStatus());
  Context context;
  AddSparseKinds(context);
  const CsrView again = Ok(OpenCsr(folder_ + "some.ixform.json", context));
  EXPECT_THAT(CellsOf(again), ElementsAre(30, 10, 3, 1));
  EXPECT_THAT(TextsOf(again.Obs("kind")), ElementsAre("NK", "T"));
}

TEST(CsrIndices, OneOutsideTheColumnsIsFoundWhereverItIs) {
  const std::vector<int32_t> offsets = {0, 150};
  const std::vector<float> values(150);
  const auto view_of = [](const auto& list) {
    return Ok(FromArray(MakeArrayRef(list.data(), {std::ssize(list)}), nullptr));
  };
  for (const int32_t wrong : {-1, 7, INT32_MIN, INT32_MAX}) {
    for (const int place : {0, 63, 64, 149}) {
      std::vector<int32_t> indices(150, 6);
      const CsrView row =
          Ok(CsrView::FromViews(view_of(offsets), view_of(indices), view_of(values), 7));
      EXPECT_EQ(row.Read().status(), absl::OkStatus());
      indices[place] = wrong;
      EXPECT_THAT(row.Read(), FailsWith(kDataLoss, "outside the 7 columns"));
    }
  }
}

}  // namespace
}  // namespace ixform::test
