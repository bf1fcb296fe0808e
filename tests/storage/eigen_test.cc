#include "ixform/storage/eigen.h"

#include "tests/storage/support.h"
#include "tests/support.h"
#include "unsupported/Eigen/CXX11/Tensor"

namespace ixform::test {
namespace {

const Eigen::Matrix<int32_t, 2, 3> kCounting{{0, 1, 2}, {3, 4, 5}};

TEST(Eigen, ReadsIntoMatricesBlocksMapsAndVectors) {
  const View view = Counting({2, 3}, {.chunks = {2, 2}});
  Eigen::Array<int32_t, 2, 3, Eigen::RowMajor> by_rows;
  Ok(ReadInto(view, by_rows));
  EXPECT_TRUE(by_rows.matrix() == kCounting);

  Eigen::MatrixXi canvas = Eigen::MatrixXi::Zero(5, 5);
  Ok(ReadInto(view, canvas.block(1, 2, 2, 3)));
  Ok(ReadInto(At(view, "[1]"), canvas.row(4).head(3)));
  EXPECT_TRUE(canvas.block(1, 2, 2, 3) == kCounting);
  EXPECT_TRUE(canvas.row(4).head(3) == kCounting.row(1));
  EXPECT_EQ(canvas.sum(), 15 + 12);

  int32_t memory[6] = {};
  Ok(ReadInto(At(view, "[1]"), Eigen::Map<Eigen::VectorXi, 0, Eigen::InnerStride<2>>(memory, 3)));
  EXPECT_THAT(memory, ElementsAre(3, 0, 4, 0, 5, 0));
  EXPECT_THAT(ReadInto(view, canvas), FailsWith(kInvalidArgument, "(5, 5)"));
}

TEST(Eigen, ReadsAndWritesTensorsOfEitherOrder) {
  const View view = Counting({2, 3, 4}, {.chunks = {1, 2, 3}});
  Eigen::Tensor<int32_t, 3> by_columns(2, 3, 4);
  Eigen::Tensor<int32_t, 3, Eigen::RowMajor> by_rows(2, 3, 4);
  Ok(ReadInto(view, by_columns));
  Ok(Write(At(view, "[::-1]"), by_columns));
  Ok(ReadInto(view, by_rows));
  EXPECT_EQ(by_columns(1, 0, 2), 14);
  EXPECT_EQ(by_rows(0, 0, 2), 14);
}

TEST(Eigen, AMapOfATemporaryKeepsItsArray) {
  const auto map = AsEigen(*Counting({2, 3}, {}).Read<int32_t>());
  EXPECT_TRUE(map == kCounting);
}

TEST(Eigen, WritesExpressionsWithBroadcasting) {
  const View view = Counting({2, 3}, {});
  Ok(Write(view, 2 * kCounting.row(1)));
  EXPECT_THAT(ValuesOf(view), ElementsAre(6, 8, 10, 6, 8, 10));
}

}  // namespace
}  // namespace ixform::test
