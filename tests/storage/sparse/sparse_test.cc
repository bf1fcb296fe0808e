#include <numeric>
#include <random>

#include "gtest/gtest.h"
#include "ixform/storage/sparse_eigen.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

template <typename T>
View InMemory(const std::vector<T>& values) {
  const auto kept = std::make_shared<const std::vector<T>>(values);
  return Ok(FromArray(MakeArrayRef(kept->data(), {std::ssize(values)}), kept));
}

// Of 4 columns. The values count from `first`.
template <typename Offset = int32_t, typename Column = int32_t>
CsrView Matrix(const std::vector<Offset>& offsets, const std::vector<Column>& indices,
               float first = 1) {
  std::vector<float> values(indices.size());
  std::iota(values.begin(), values.end(), first);
  return Ok(CsrView::FromViews(InMemory(offsets), InMemory(indices), InMemory(values), 4));
}

std::vector<std::vector<double>> Dense(const CsrView& view) {
  Eigen::SparseMatrix<double, Eigen::RowMajor> matrix;
  Ok(ReadInto(view, matrix));
  std::vector<std::vector<double>> rows(matrix.rows());
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j) rows[i].push_back(matrix.coeff(i, j));
  }
  return rows;
}

TEST(Csr, SelectionsComposeAcrossJoinedMatricesOfOtherIndexTypes) {
  const CsrView a = Matrix({0, 2, 2, 3}, {0, 3, 1});
  const CsrView b = Matrix<uint64_t, int64_t>({0, 1, 3}, {2, 0, 1}, 10);
  const CsrView joined = Ok(ConcatRows({a, Matrix({0}, {}), Ok(b.Select(Slice({}, {}, -1)))}));
  EXPECT_EQ(joined.rows(), 5);
  EXPECT_THAT(
      Dense(Ok(Ok(joined.Select(Indices({1, 4, 2, 3, 0, 4}))).Select(Slice(1, {})))),
      ElementsAre(ElementsAre(0, 0, 10, 0), ElementsAre(0, 3, 0, 0), ElementsAre(11, 12, 0, 0),
                  ElementsAre(1, 0, 0, 2), ElementsAre(0, 0, 10, 0)));
  EXPECT_THAT(Dense(Ok(joined.Select(1))), ElementsAre(ElementsAre(0, 0, 0, 0)));
  EXPECT_THAT(Dense(Ok(joined.Select(Slice(2, 2)))), IsEmpty());
  EXPECT_THAT(joined.Select(5), FailsWith(kOutOfRange, "5"));
}

TEST(Csr, EigenGetsSortedColumnsInEitherOrderOfStorage) {
  Eigen::SparseMatrix<float> matrix;
  Ok(ReadInto(Matrix({0, 3}, {3, 0, 3}), matrix));
  EXPECT_EQ(matrix.nonZeros(), 2);
  EXPECT_EQ(matrix.coeff(0, 3), 1 + 3);
  EXPECT_THAT(Dense(Matrix({0, 3}, {3, 0, 3})), ElementsAre(ElementsAre(2, 0, 0, 4)));
}

TEST(Csr, TakesColumnsInAnyOrderAsADenseMatrixDoes) {
  const CsrView whole =
      Ok(ConcatRows({Matrix({0, 2, 2, 3}, {3, 0, 1}), Matrix({0, 3}, {0, 2, 3}, 10)}));
  std::minstd_rand random(1);
  for (int trial = 0; trial < 20; ++trial) {
    CsrView view = whole;
    std::vector<std::vector<double>> expected = Dense(whole);
    for (int step = 0; step < 2; ++step) {
      std::vector<Index> chosen(1 + random() % 6);
      for (Index& column : chosen) column = static_cast<Index>(random() % view.columns());
      view = Ok(view.SelectColumns(Indices(chosen)));
      for (std::vector<double>& row : expected) {
        const std::vector<double> before = std::exchange(row, {});
        for (const Index column : chosen) row.push_back(before[column]);
      }
    }
    EXPECT_EQ(Dense(view), expected);
  }
  EXPECT_TRUE(Ok(whole.SelectColumns(Indices({0, 1, 2, 3}))).has_stored_columns());
  EXPECT_THAT(whole.SelectColumns(4), FailsWith(kOutOfRange, "columns"));
}

TEST(Csr, TakesColumnsOfAMatrixThatIsTooWideForATable) {
  const Index last = (Index{1} << 40) - 1;
  const CsrView wide = Ok(CsrView::FromViews(InMemory<Index>({0, 2}), InMemory<Index>({5, last}),
                                             InMemory<float>({1, 2}), last + 1));
  EXPECT_THAT(Dense(Ok(wide.SelectColumns(Indices({last, 4, 5})))),
              ElementsAre(ElementsAre(2, 0, 1)));
}

TEST(Csr, DamageIsAnError) {
  EXPECT_THAT(Matrix({0, 2, 1}, {0, 1}).Read(), FailsWith(kDataLoss, "row 1"));
  EXPECT_THAT(Matrix({-1, 2}, {0, 1}).Read(), FailsWith(kDataLoss, "row 0"));
  // Those values exist, but they are the next matrix's.
  EXPECT_THAT(Ok(ConcatRows({Matrix({0, 3}, {0, 1}), Matrix({0, 1}, {0})})).Read(),
              FailsWith(kDataLoss, "at most 2"));
  for (const int32_t column : {-1, 4}) {
    EXPECT_THAT(Matrix({0, 1}, {column}).Read(), FailsWith(kDataLoss, "4 columns"));
    EXPECT_THAT(Ok(Matrix({0, 1}, {column}).SelectColumns(0)).Read(),
                FailsWith(kDataLoss, "4 columns"));
    Eigen::SparseMatrix<float> matrix;
    EXPECT_THAT(ReadInto(Matrix({0, 1}, {column}), matrix), FailsWith(kDataLoss, "4 columns"));
  }
}

TEST(Csr, DecodesEachTouchedChunkOnce) {
  std::vector<int64_t> offsets;
  for (int64_t row = 0; row <= 100; ++row) offsets.push_back(40 * row);
  std::atomic<Index> decoded = 0;
  const View values = Counting({4000}, {.chunks = {400}, .codecs = {"watched"}}, MakeMemoryStore(),
                               WatchDecoding(decoded));
  const CsrView view = Ok(CsrView::FromViews(
      InMemory(offsets), InMemory(std::vector<int32_t>(4000)), values, /*columns=*/1));
  decoded = 0;
  const CsrMatrix batch = Ok(Ok(view.Select(Indices({95, 3, 91, 7, 3, 99}))).Read());
  EXPECT_EQ(decoded, 2);
  EXPECT_THAT(Ok(batch.offsets.Values<int32_t>()), ElementsAre(0, 40, 80, 120, 160, 200, 240));
  EXPECT_EQ(Ok(batch.values.Values<int32_t>())[2 * 40 + 1], 91 * 40 + 1);
}

}  // namespace
}  // namespace ixform::test
