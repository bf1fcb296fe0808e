// Stores each element's difference from the one before.

#include <cmath>
#include <utility>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/codec/value_filter.h"
#include "ixform/storage/element/elementwise.h"

namespace ixform::internal {
namespace {

// Times are taken as their counts.
bool CastWrapping(const DataType& from, const std::byte* in, const DataType& to, std::byte* out,
                  Index count) {
  return Cast(from, in, DataType({}, Kind::kUint, to.item_size()), out, count).ok();
}

class Delta : public ValueFilter {
 private:
  bool IsExact() const { return !IsReal(plain_.type) && !IsReal(coded_.type); }

  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    return IsExact() ? AddIntegers(count, coded, plain) : AddReals(count, coded, plain);
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    if (IsExact()) return SubtractIntegers(count, plain, coded);
    return SubtractReals(count, plain, coded) &&
           ComesBack(count, plain, coded, /*exactly=*/!IsReal(plain_.type));
  }

  bool AddIntegers(Index count, const std::byte* coded, std::byte* plain) const {
    if (!CastWrapping(coded_.type, coded, plain_.type, plain, count)) return false;
    WithUnsigned(plain_.size(), [count, plain](auto sum) {
      for (std::byte *at = plain, *end = plain + count * sizeof sum; at != end; at += sizeof sum) {
        sum += Load<decltype(sum)>(at);
        std::memcpy(at, &sum, sizeof sum);
      }
    });
    return true;
  }

  // A difference may wrap around, as long as adding it wraps back.
  bool SubtractIntegers(Index count, const std::byte* plain, std::byte* coded) const {
    const Buffer steps(count * plain_.size());
    WithUnsigned(plain_.size(), [count, plain, to = steps.data()]<typename T>(T before) {
      for (Index i = 0; i < count; ++i) {
        const T value = Load<T>(plain + i * sizeof(T));
        const T step = value - std::exchange(before, value);
        std::memcpy(to + i * sizeof(T), &step, sizeof(T));
      }
    });
    const Buffer back(count * plain_.size());
    return CastWrapping(plain_.type, steps.data(), coded_.type, coded, count) &&
           CastWrapping(coded_.type, coded, plain_.type, back.data(), count) &&
           std::memcmp(steps.data(), back.data(), back.span().size()) == 0;
  }

  bool AddReals(Index count, const std::byte* coded, std::byte* plain) const {
    const Stored wider{ResultType(plain_.type, coded_.type)};
    double sum = -0.0;  // The one number that changes no other by addition.
    bool are_whole = true;
    const auto add = [&](absl::Span<double> values) {
      if (wider.type == DataType::Of<float>()) {
        for (double& value : values) value = sum = static_cast<float>(sum + value);
      } else if (IsReal(wider.type) && wider.size() == 2) {
        for (double& value : values) value = sum = wider.Round(sum + value);
      } else {
        for (double& value : values) value = sum += value;
      }
      if (IsReal(plain_.type)) return;
      for (const double value : values) are_whole &= std::trunc(value) == value;
    };
    return ChangeAsReals(count, coded_, coded, plain_, plain, add) && are_whole;
  }

  bool SubtractReals(Index count, const std::byte* plain, std::byte* coded) const {
    double before = 0;
    for (Index i = 0; i < count; ++i, coded += coded_.size(), plain += plain_.size()) {
      // After a NaN or an infinity, the sums would turn every later value into NaN.
      const double value = LoadReal(plain_.type, plain);
      if (!std::isfinite(before) && !std::isnan(value)) return false;
      if (!StoreReal(coded_.type, plain_.Round(value - std::exchange(before, value)), coded))
        return false;
    }
    return true;
  }
};

absl::Status CompleteDeltaOptions(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"dtype", nullptr}, {"astype", nullptr}}, options));
  // numcodecs cannot add up dates, but it can add up their counts.
  if (input.dtype.kind() == Kind::kDatetime) {
    options["dtype"] = "i8";
    if (IsTime(DataType::Parse(ToText(options["astype"])).value_or(DataType())))
      options["astype"] = nullptr;
  }
  // Differences of integers give the same bytes back, whatever those really are.
  const absl::StatusOr<DataType> seen_as = DataType::Parse(ToText(options["dtype"]));
  if (seen_as.ok() && IsInteger(*seen_as) && seen_as->item_size() == input.dtype.item_size()) {
    CodecInput reinterpreted = input;
    reinterpreted.dtype = *seen_as;
    return CompleteTypes("dtype", "astype", reinterpreted, options);
  }
  return CompleteTypes("dtype", "astype", input, options);
}

}  // namespace

void AddDelta(CodecTable& table) {
  table["delta"] = {.factory = MakeValueFilter<Delta>,
                    .kind = CodecKind::kArrayToArray,
                    .complete_options = CompleteDeltaOptions,
                    .zarr3_name = "numcodecs.delta"};
}

}  // namespace ixform::internal
