// Reads into, and writes from, Eigen's matrices, arrays, blocks, maps and tensors, with no copy
// between.
//
//   absl::Status status = ReadInto(*plane, matrix.block(0, 0, 64, 64));
//
// The element types and the shapes must match. An Eigen vector also matches a view of rank 1.

#pragma once

#include <cstddef>
#include <type_traits>

#include "Eigen/Core"
#include "absl/status/status.h"
#include "ixform/storage/view.h"

namespace ixform {
namespace internal {

// Tensors are recognised by their interface, so that only their users include their header.
template <typename T>
concept EigenTensor = requires(T tensor) {
  T::NumIndices;
  T::Layout;
  tensor.dimension(0);
  tensor.data();
};

template <typename T>
concept EigenDense = std::is_base_of_v<Eigen::DenseBase<T>, T> || requires(T matrix) {
  T::IsVectorAtCompileTime;
  matrix.derived();
};

template <typename T>
concept EigenInMemory =
    EigenTensor<T> || (EigenDense<T> && (T::Flags & Eigen::DirectAccessBit) != 0);

template <typename T>
auto DescribeEigen(T& object, int view_rank) {
  using Plain = std::remove_const_t<T>;
  constexpr Index kSize = sizeof(typename Plain::Scalar);
  auto array = MakeArrayRef(object.data(), {});
  if constexpr (EigenTensor<Plain>) {
    array.shape.resize(Plain::NumIndices);
    array.byte_strides.resize(Plain::NumIndices);
    Index stride = kSize;
    for (int i = 0; i < Plain::NumIndices; ++i) {
      const int d = int{Plain::Layout} == int{Eigen::RowMajor} ? Plain::NumIndices - 1 - i : i;
      array.shape[d] = object.dimension(d);
      array.byte_strides[d] = stride;
      stride *= array.shape[d];
    }
  } else if (view_rank == 1 && (object.rows() == 1 || object.cols() == 1)) {
    array.shape = {object.size()};
    array.byte_strides = {kSize * (object.rows() == 1 ? object.colStride() : object.rowStride())};
  } else {
    array.shape = {object.rows(), object.cols()};
    array.byte_strides = {kSize * object.rowStride(), kSize * object.colStride()};
  }
  return array;
}

}  // namespace internal

// The array's own memory as a matrix, whose columns are the last dimension and whose rows are all
// the others. An array of rank 1 is one column. The array must outlive the map.
template <typename T>
Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> AsEigen(
    const TypedArray<T>& array ABSL_ATTRIBUTE_LIFETIME_BOUND) {
  const IndexSpan shape = array.shape();
  const Index columns = shape.size() < 2 ? 1 : shape.back();
  Index rows = 1;
  for (const Index size : shape.size() < 2 ? shape : shape.first(shape.size() - 1)) rows *= size;
  return {array.data(), rows, columns};
}

// Of a temporary, it is a map that keeps the array alive.
template <typename T>
auto AsEigen(TypedArray<T>&& array) {
  struct OwningMap : decltype(AsEigen(array)) { TypedArray<T> owner; };
  return OwningMap{AsEigen(array), std::move(array)};
}

// The target is not resized.
template <typename T>
  requires internal::EigenInMemory<std::remove_cvref_t<T>>
absl::Status ReadInto(const View& view, T&& target) {
  return view.ReadInto(internal::DescribeEigen(target, view.rank()));
}

// A matrix expression, such as a sum, is evaluated first.
template <typename T>
  requires internal::EigenTensor<T> || internal::EigenDense<T>
absl::Status Write(const View& view, const T& values) {
  if constexpr (internal::EigenInMemory<T>) {
    return view.Write(internal::DescribeEigen(values, view.rank()));
  } else {
    return Write(view, values.eval());
  }
}

}  // namespace ixform
