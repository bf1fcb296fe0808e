// Stores each element's difference from the one before.

#include <cmath>
#include <utility>

#include "ixform/storage/codec/value_filter.h"

namespace ixform::internal {
namespace {

class Delta : public ValueFilter {
 private:
  bool IsExact() const { return !IsReal(plain_.type) && !IsReal(coded_.type); }

  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    const Stored& wider = coded_.size() > plain_.size() || !IsReal(plain_.type) ? coded_ : plain_;
    Wide whole = 0;
    double real = -0.0;  // The one number that changes no other by addition.
    for (Index i = 0; i < count; ++i, coded += coded_.size(), plain += plain_.size()) {
      if (IsExact()) {
        StoreInteger(plain_.type, whole += LoadInteger(coded_.type, coded), plain);
      } else {
        real = wider.Round(real + LoadReal(coded_.type, coded));
        if (!StoreReal(plain_.type, real, plain)) return false;
      }
    }
    return true;
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    Wide whole = 0;
    double real = 0;
    for (Index i = 0; i < count; ++i, coded += coded_.size(), plain += plain_.size()) {
      if (IsExact()) {
        // A difference may wrap around, as long as adding it wraps back.
        const Wide value = LoadInteger(plain_.type, plain);
        std::byte sum[sizeof(Index)];
        StoreInteger(coded_.type, value - whole, coded);
        StoreInteger(plain_.type, whole + LoadInteger(coded_.type, coded), sum);
        if (LoadInteger(plain_.type, sum) != value) return false;
        whole = value;
      } else {
        // After a NaN or an infinity, the sums would turn every later value into NaN.
        const double value = LoadReal(plain_.type, plain);
        if (!std::isfinite(real) && !std::isnan(value)) return false;
        if (!StoreReal(coded_.type, plain_.Round(value - std::exchange(real, value)), coded))
          return false;
      }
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
