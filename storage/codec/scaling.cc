// Filters that subtract an offset and then multiply.

#include <cmath>

#include "ixform/storage/codec/value_filter.h"

namespace ixform::internal {
namespace {

// numcodecs' filter, which also rounds to whole numbers.
class FixedScaleOffset : public ValueFilter {
 public:
  absl::Status Configure(const Json& options, CodecInput& input) override {
    IXFORM_RETURN_IF_ERROR(ValueFilter::Configure(options, input));
    const std::optional<double> scale = ToReal(Member(options, "scale"));
    const std::optional<double> offset = ToReal(Member(options, "offset"));
    if (!scale || !offset || !std::isnormal(*scale) || !std::isfinite(*offset))
      return InvalidArgument("it needs a finite offset, and a finite scale that is not 0");
    scale_ = *scale;
    offset_ = *offset;
    return absl::OkStatus();
  }

 private:
  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    const double scale = coded_.Round(scale_);
    const double offset = coded_.Round(offset_);
    return ChangeAsReals(count, coded_, coded, plain_, plain, [&](absl::Span<double> values) {
      for (double& value : values) value /= scale;
      coded_.Round(values);
      for (double& value : values) value += offset;
      coded_.Round(values);
    });
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    const double scale = plain_.Round(scale_);
    const double offset = plain_.Round(offset_);
    const auto encode = [&](absl::Span<double> values) {
      for (double& value : values) value -= offset;
      plain_.Round(values);
      for (double& value : values) value *= scale;
      plain_.Round(values);
      for (double& value : values) value = std::nearbyint(value);
    };
    return ChangeAsReals(count, plain_, plain, coded_, coded, encode) &&
           ComesBack(count, plain, coded, /*exactly=*/false);
  }

  double scale_ = 1;
  double offset_ = 0;
};

absl::Status CompleteFixedScaleOffset(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults(
      {{"dtype", nullptr}, {"astype", nullptr}, {"scale", 1.0}, {"offset", 0.0}}, options));
  for (const char* key : {"scale", "offset"}) {
    const double number = ToReal(options[key]).value_or(NAN);
    if (!std::isfinite(number))
      return InvalidArgument("\"", key, "\" is ", Brief(options[key]), ", not a finite number");
    if (!options[key].is_number()) options[key] = number;
  }
  if (IsTime(input.dtype)) return Unsupported("it does not support ", input.dtype.name());
  return CompleteTypes("dtype", "astype", input, options);
}

// Zarr v3's codec. It computes in the array's own type, and for integers it must be exact.
class ScaleOffset : public ValueFilter {
 public:
  absl::Status Configure(const Json& options, CodecInput& input) override {
    IXFORM_RETURN_IF_ERROR(ReadTypes(nullptr, nullptr, input));
    if (IsTime(plain_.type)) return Unsupported("it does not support ", plain_.type.name());
    IXFORM_RETURN_IF_ERROR(ReadOperand(options, "scale", 1, scale_));
    if (LoadReal(plain_.type, scale_) == 0) return InvalidArgument("the scale is 0");
    return ReadOperand(options, "offset", 0, offset_);
  }

 private:
  // It is spelled as a fill value is.
  absl::Status ReadOperand(const Json& options, const char* key, int fallback,
                           std::byte* out) const {
    const Json value = Member(options, key).is_null() ? Json(fallback) : Member(options, key);
    if (ParseOperand(value, plain_.type, out) && std::isfinite(LoadReal(plain_.type, out)))
      return absl::OkStatus();
    return InvalidArgument("the ", key, " ", Brief(value), " is not a finite value of ",
                           plain_.type.name());
  }

  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    const DataType& type = plain_.type;
    const Index end = count * type.item_size();
    if (IsReal(type)) {
      const double scale = LoadReal(type, scale_);
      const double offset = LoadReal(type, offset_);
      return ChangeAsReals(count, coded_, coded, plain_, plain, [&](absl::Span<double> values) {
        for (double& value : values) value /= scale;
        plain_.Round(values);
        for (double& value : values) value += offset;
      });
    }
    const Wide scale = LoadInteger(type, scale_);
    const Wide offset = LoadInteger(type, offset_);
    for (Index at = 0; at < end; at += type.item_size()) {
      const Wide value = LoadInteger(type, coded + at);
      if (value % scale != 0 || !StoreInteger(type, value / scale + offset, plain + at))
        return false;
    }
    return true;
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    const DataType& type = plain_.type;
    const Index end = count * type.item_size();
    if (IsReal(type)) {
      const double scale = LoadReal(type, scale_);
      const double offset = LoadReal(type, offset_);
      return ChangeAsReals(count, plain_, plain, coded_, coded, [&](absl::Span<double> values) {
        for (double& value : values) value -= offset;
        plain_.Round(values);
        for (double& value : values) value *= scale;
      });
    }
    const Wide scale = LoadInteger(type, scale_);
    const Wide offset = LoadInteger(type, offset_);
    for (Index at = 0; at < end; at += type.item_size()) {
      Wide value = 0;
      if (__builtin_mul_overflow(LoadInteger(type, plain + at) - offset, scale, &value) ||
          !StoreInteger(type, value, coded + at))
        return false;
    }
    return true;
  }

  // Elements of the array's type.
  std::byte scale_[sizeof(double)] = {};
  std::byte offset_[sizeof(double)] = {};
};

absl::Status CompleteScaleOffset(Json& options, const CodecInput& input) {
  if (input.zarr_format != 3) return InvalidArgument("it needs Zarr v3");
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"scale", nullptr}, {"offset", nullptr}}, options));
  for (const char* key : {"scale", "offset"}) {
    const std::optional<Wide> whole = ToInteger(options[key]);
    if (options[key].is_null()) {
      options.erase(key);
    } else if (whole && FitsIndex(*whole)) {
      options[key] = static_cast<Index>(*whole);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddScalingFilters(CodecTable& table) {
  table["fixedscaleoffset"] = {.factory = MakeValueFilter<FixedScaleOffset>,
                               .kind = CodecKind::kArrayToArray,
                               .is_elementwise = true,
                               .complete_options = CompleteFixedScaleOffset,
                               .zarr3_name = "numcodecs.fixedscaleoffset"};
  table["scale_offset"] = {.factory = MakeValueFilter<ScaleOffset>,
                           .kind = CodecKind::kArrayToArray,
                           .is_elementwise = true,
                           .complete_options = CompleteScaleOffset};
}

}  // namespace ixform::internal
