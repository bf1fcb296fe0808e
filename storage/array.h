// Arrays in memory: what reads fill and writes take.

#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/statusor.h"
#include "ixform/storage/data_type.h"
#include "ixform/transform/index.h"

namespace ixform {
namespace internal {
RankVector<Index> COrderStrides(IndexSpan shape, Index item_size);
}

// Points at a strided array that someone else owns. Strides are in bytes, and may be negative.
template <typename Byte>
struct BasicArrayRef {
  DataType dtype;
  Byte* data = nullptr;  // The element at index 0 of each dimension.
  RankVector<Index> shape;
  RankVector<Index> byte_strides;

  // NOLINTNEXTLINE(google-explicit-constructor): adds const, as pointers do.
  operator BasicArrayRef<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {dtype, data, shape, byte_strides};
  }
};
using ArrayRef = BasicArrayRef<std::byte>;
using ConstArrayRef = BasicArrayRef<const std::byte>;

// Describes the C-order array at `data`.
template <typename T>
auto MakeArrayRef(T* data, IndexSpan shape) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return BasicArrayRef<Byte>{DataType::Of<std::remove_const_t<T>>(),
                             reinterpret_cast<Byte*>(data),
                             {shape.begin(), shape.end()},
                             internal::COrderStrides(shape, sizeof(T))};
}

// Owns the text that variable-length elements point at. It is thread-safe.
class StringPool {
 public:
  StringPool();
  ~StringPool();

  // Returns a copy that lives as long as the pool.
  std::string_view Keep(std::string_view text);

  // Makes each of these point at such a copy.
  void KeepAll(absl::Span<std::string_view> texts);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// An array in C order. Copies share its elements.
class Array {
 public:
  // The elements are not initialised, except that variable-length ones are empty.
  static absl::StatusOr<Array> Allocate(DataType dtype, IndexSpan shape);

  const DataType& dtype() const { return ref_.dtype; }
  IndexSpan shape() const { return ref_.shape; }
  Index num_elements() const;
  std::byte* data() const { return ref_.data; }
  const ArrayRef& ref() const { return ref_; }

  // Null unless the elements have variable length.
  StringPool* strings() const { return strings_.get(); }

  // Fails unless T is the element type, which for variable lengths is std::string_view. The span
  // owns nothing, so keep the array in a variable while it is used.
  template <typename T>
  absl::StatusOr<absl::Span<T>> Values() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    if constexpr (std::is_same_v<T, std::string_view>) {
      if (!dtype().is_variable_length()) return WrongType("string");
    } else if (dtype() != DataType::Of<T>()) {
      return WrongType(DataType::Of<T>().name());
    }
    return absl::Span<T>(reinterpret_cast<T*>(data()), num_elements());
  }

 private:
  Array() = default;
  absl::Status WrongType(std::string_view wanted) const;

  ArrayRef ref_;
  std::shared_ptr<void> memory_;
  std::shared_ptr<StringPool> strings_;
};

}  // namespace ixform
