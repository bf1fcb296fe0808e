// A StatusOr that gives up its value, and not a reference to it, when it is a temporary. So a loop
// over `*Call()` or `Call().value()` does not dangle.

#pragma once

#include <utility>

#include "absl/status/statusor.h"

namespace ixform {

template <typename T>
class [[nodiscard]] RangeResult : public absl::StatusOr<T> {
  using Base = absl::StatusOr<T>;

 public:
  // NOLINTBEGIN(google-explicit-constructor)
  RangeResult(absl::Status status) : Base(std::move(status)) {}
  RangeResult(T value) : Base(std::move(value)) {}
  RangeResult(Base result) : Base(std::move(result)) {}
  // NOLINTEND(google-explicit-constructor)

  const T& operator*() const& { return Base::operator*(); }
  T operator*() && { return std::move(Base::operator*()); }
  const T& value() const& { return Base::value(); }
  T value() && { return std::move(Base::value()); }
};

}  // namespace ixform
