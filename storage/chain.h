// Steps on a view, one after the other, with one check at the end.
//
//   absl::StatusOr<TypedArray<float>> block =
//       Chain(Open("era5.zarr/temperature")).Select("[0:8, ::4]").Mean("time").Read<float>();
//
// Each step is View's method of that name, and those after GroupBy are GroupedView's. After the
// first error the steps do nothing, and the last one returns that error.

#pragma once

#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/open.h"
#include "ixform/storage/view.h"

namespace ixform {

template <typename Value>
class ChainOf;

using Chain = ChainOf<View>;

namespace internal {

// The types of a method's parameters. Taking these, and not any type, lets an argument be a braced
// list.
template <typename Result, typename Class, typename A, typename... Rest>
A FirstOf(Result (Class::*method)(A, Rest...) const);
template <typename Result, typename Class, typename A, typename B, typename... Rest>
B SecondOf(Result (Class::*method)(A, B, Rest...) const);
template <typename Result, typename Class, typename A, typename B, typename C>
C ThirdOf(Result (Class::*method)(A, B, C) const);

template <typename Result>
struct ChainAfter {
  using Type = ChainOf<Result>;
};
template <typename Result>
struct ChainAfter<absl::StatusOr<Result>> : ChainAfter<Result> {};

}  // namespace internal

// NOLINTBEGIN(bugprone-macro-parentheses): it is the name of a method.
#define IXFORM_CHAIN_STEP(Step)                                                                \
  auto Step() const {                                                                          \
    return Then([](const auto& value) { return value.Step(); });                               \
  }                                                                                            \
  template <typename V = Value>                                                                \
  auto Step(decltype(internal::FirstOf(&V::Step)) a) const {                                   \
    return Then([&](const V& value) { return value.Step(a); });                                \
  }                                                                                            \
  template <typename V = Value>                                                                \
  auto Step(decltype(internal::FirstOf(&V::Step)) a, decltype(internal::SecondOf(&V::Step)) b) \
      const {                                                                                  \
    return Then([&](const V& value) { return value.Step(a, b); });                             \
  }                                                                                            \
  template <typename V = Value>                                                                \
  auto Step(decltype(internal::FirstOf(&V::Step)) a, decltype(internal::SecondOf(&V::Step)) b, \
            decltype(internal::ThirdOf(&V::Step)) c) const {                                   \
    return Then([&](const V& value) { return value.Step(a, b, c); });                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

template <typename Value>
class [[nodiscard]] ChainOf {
 public:
  explicit ChainOf(absl::StatusOr<Value> value) : value_(std::move(value)) {}

  // Ends the chain with the view so far.
  absl::StatusOr<Value> view() const { return value_; }

  // Any other step: a function from a View to a View or to a StatusOr of one.
  template <typename Step>
  auto Then(Step&& step) const {
    using Next = internal::ChainAfter<std::decay_t<std::invoke_result_t<Step, const Value&>>>::Type;
    if (!value_.ok()) return Next(value_.status());
    return Next(std::invoke(std::forward<Step>(step), *value_));
  }

  template <typename... Terms>
  ChainOf Select(const Terms&... terms) const {
    return Then([&](const Value& value) { return value.Select(terms...); });
  }
  template <typename... Terms>
  ChainOf Oindex(const Terms&... terms) const {
    return Select(Selection().Oindex(terms...));
  }
  template <typename... Terms>
  ChainOf Vindex(const Terms&... terms) const {
    return Select(Selection().Vindex(terms...));
  }
  ChainOf Transpose() const { return Select(Selection().Transpose()); }
  ChainOf Transpose(std::vector<DimensionId> order) const {
    return Select(Selection().Transpose(std::move(order)));
  }
  template <typename Operations>
  ChainOf Apply(const Operations& operations) const {
    return Then([&](const Value& value) { return value.Apply(operations); });
  }

  template <typename Values>
  ChainOf Append(const Values& values, const DimensionId& axis = 0) const {
    return Then([&](const Value& value) { return value.Append(values, axis); });
  }

  IXFORM_CHAIN_STEP(AsType)
  IXFORM_CHAIN_STEP(Rescale)
  IXFORM_CHAIN_STEP(DecodeCf)
  IXFORM_CHAIN_STEP(Raw)
  IXFORM_CHAIN_STEP(Pad)
  IXFORM_CHAIN_STEP(Roll)
  IXFORM_CHAIN_STEP(Windows)
  IXFORM_CHAIN_STEP(Downsample)
  IXFORM_CHAIN_STEP(Reduce)
  IXFORM_CHAIN_STEP(Sum)
  IXFORM_CHAIN_STEP(Mean)
  IXFORM_CHAIN_STEP(Var)
  IXFORM_CHAIN_STEP(Std)
  IXFORM_CHAIN_STEP(Min)
  IXFORM_CHAIN_STEP(Max)
  IXFORM_CHAIN_STEP(Count)
  IXFORM_CHAIN_STEP(Any)
  IXFORM_CHAIN_STEP(All)
  IXFORM_CHAIN_STEP(GroupBy)
  IXFORM_CHAIN_STEP(Resize)
  IXFORM_CHAIN_STEP(UpdateAttributes)

  absl::StatusOr<Array> Read() const { return value_.ok() ? value_->Read() : value_.status(); }
  template <typename T>
  ReadResult<T> Read() const {
    if (!value_.ok()) return value_.status();
    return value_->template Read<T>();
  }
  template <typename Target>
  absl::Status ReadInto(Target&& target) const {
    return value_.ok() ? value_->ReadInto(std::forward<Target>(target)) : value_.status();
  }
  template <typename Values>
  absl::Status Write(const Values& values) const {
    return value_.ok() ? value_->Write(values) : value_.status();
  }
  absl::Status Save(const Location& location, const Context& context = Context()) const {
    return value_.ok() ? value_->Save(location, context) : value_.status();
  }
  absl::StatusOr<Cost> Explain() const { return value_.ok() ? value_->Explain() : value_.status(); }
  absl::StatusOr<BlockSizes> Split(Whole<Index> count, SplitUnit unit = SplitUnit::kChunks) const {
    return value_.ok() ? value_->Split(count, unit) : value_.status();
  }

 private:
  absl::StatusOr<Value> value_;
};

#undef IXFORM_CHAIN_STEP

}  // namespace ixform
