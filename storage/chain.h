// Steps on a view, one after the other, with one check at the end.
//
//   absl::StatusOr<TypedArray<float>> block =
//       Chain(Open("era5.zarr/temperature")).Select("[0:8, ::4]").Transpose().Read<float>();
//
// Each step is View's method of that name. After the first error the steps do nothing, and the last
// one returns that error.

#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/open.h"
#include "ixform/storage/view.h"

namespace ixform {

class [[nodiscard]] Chain {
 public:
  explicit Chain(absl::StatusOr<View> view) : view_(std::move(view)) {}

  // Ends the chain with the view so far.
  absl::StatusOr<View> view() const { return view_; }

  // Any other step: a function from a View to a View or to a StatusOr of one.
  template <typename Step>
  Chain Then(Step&& step) const {
    if (!view_.ok()) return *this;
    return Chain(std::invoke(std::forward<Step>(step), *view_));
  }

  template <typename... Terms>
  Chain Select(const Terms&... terms) const {
    return Then([&](const View& view) { return view.Select(terms...); });
  }
  template <typename... Terms>
  Chain Oindex(const Terms&... terms) const {
    return Select(Selection().Oindex(terms...));
  }
  template <typename... Terms>
  Chain Vindex(const Terms&... terms) const {
    return Select(Selection().Vindex(terms...));
  }
  Chain Transpose() const { return Select(Selection().Transpose()); }
  Chain Transpose(std::vector<DimensionId> order) const {
    return Select(Selection().Transpose(std::move(order)));
  }
  template <typename Operations>
  Chain Apply(const Operations& operations) const {
    return Then([&](const View& view) { return view.Apply(operations); });
  }

  Chain AsType(const DataType& dtype) const {
    return Then([&](const View& view) { return view.AsType(dtype); });
  }
  Chain Rescale(const Operand& scale, const Operand& offset = 0,
                const std::optional<DataType>& dtype = std::nullopt) const {
    return Then([&](const View& view) { return view.Rescale(scale, offset, dtype); });
  }
  Chain DecodeCf() const { return Then(&View::DecodeCf); }
  Chain Pad(const std::vector<PadWidth>& widths, PadMode mode = PadMode::kConstant,
            const Operand& constant_values = 0) const {
    return Then([&](const View& view) { return view.Pad(widths, mode, constant_values); });
  }
  Chain Roll(Index shift, const DimensionId& axis) const {
    return Then([&](const View& view) { return view.Roll(shift, axis); });
  }
  Chain Windows(Index size, const DimensionId& axis) const {
    return Then([&](const View& view) { return view.Windows(size, axis); });
  }
  Chain Downsample(IndexSpan factors, DownsampleMethod method = DownsampleMethod::kMean) const {
    return Then([&](const View& view) { return view.Downsample(factors, method); });
  }

  absl::StatusOr<Array> Read() const { return view_.ok() ? view_->Read() : view_.status(); }
  template <typename T>
  absl::StatusOr<TypedArray<T>> Read() const {
    return view_.ok() ? view_->Read<T>() : view_.status();
  }
  template <typename Target>
  absl::Status ReadInto(const Target& target) const {
    return view_.ok() ? view_->ReadInto(target) : view_.status();
  }
  template <typename Values>
  absl::Status Write(const Values& values) const {
    return view_.ok() ? view_->Write(values) : view_.status();
  }

 private:
  absl::StatusOr<View> view_;
};

}  // namespace ixform
