// Filters that give up precision, so that the data compresses better or is smaller.

#include <algorithm>
#include <cmath>

#include "ixform/storage/codec/value_filter.h"

namespace ixform::internal {
namespace {

int FractionBits(const DataType& real) {
  if (real.item_size() == 2) return 10;
  return real.item_size() == 4 ? 23 : 52;
}

absl::Status CheckIsFloat(const DataType& type) {
  if (type.kind() == Kind::kFloat) return absl::OkStatus();
  return InvalidArgument("it needs floating-point numbers, not ", type.name());
}

// Rounds fractions to `keepbits` bits, ties to even. There is nothing to undo.
class BitRound : public ValueFilter {
 public:
  absl::Status Configure(const Json& options, CodecInput& input) override {
    keep_bits_ = IntegerOption(options, "keepbits", -1);
    return ReadTypes(nullptr, nullptr, input);
  }

 private:
  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    std::copy_n(coded, count * plain_.size(), plain);
    return true;
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    if (plain_.type.kind() != Kind::kFloat || keep_bits_ < 0) return false;
    const int dropped = FractionBits(plain_.type) - keep_bits_;
    const DataType as_bits({}, Kind::kUint, plain_.size());
    for (Index i = 0; i < count; ++i, coded += plain_.size(), plain += plain_.size()) {
      Wide bits = LoadInteger(as_bits, plain);
      if (dropped > 0 && !std::isnan(LoadReal(plain_.type, plain))) {
        bits = (bits + (bits >> dropped & 1) + (Wide{1} << (dropped - 1)) - 1) >> dropped
                                                                                      << dropped;
      }
      StoreInteger(as_bits, bits, coded);
    }
    return true;
  }

  int keep_bits_ = -1;
};

absl::Status CompleteBitRound(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(CheckIsFloat(input.dtype));
  if (input.big_endian) return InvalidArgument("numcodecs cannot round big-endian numbers");
  if (!options.contains("keepbits")) return InvalidArgument("it needs \"keepbits\"");
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"keepbits", 0}}, options));
  // To keep more than there are is to keep all, but numcodecs refuses it.
  options["keepbits"] = std::min(options["keepbits"].get<int>(), FractionBits(input.dtype));
  return CheckRange(options, "keepbits", 0, FractionBits(input.dtype));
}

// Converts as NumPy's astype does, but refuses a number that the other type has no room for.
class AsType : public ValueFilter {
 public:
  absl::Status Configure(const Json& options, CodecInput& input) override {
    IXFORM_RETURN_IF_ERROR(
        ReadTypes(Member(options, "decode_dtype"), Member(options, "encode_dtype"), input));
    if (IsTime(plain_.type) && IsTime(coded_.type) && plain_.type != coded_.type)
      return Unsupported("it does not convert between units of time");
    return absl::OkStatus();
  }

 protected:
  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    return Cast(count, coded_.type, coded, plain_.type, plain);
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    return Cast(count, plain_.type, plain, coded_.type, coded);
  }

 private:
  static bool Cast(Index count, const DataType& from, const std::byte* in, const DataType& to,
                   std::byte* out) {
    if (from == to) {
      std::copy_n(in, count * from.item_size(), out);
      return true;
    }
    for (Index i = 0; i < count; ++i, in += from.item_size(), out += to.item_size()) {
      if (!IsReal(from) && !IsReal(to)) {
        if (!StoreInteger(to, LoadInteger(from, in), out)) return false;
        continue;
      }
      const double value = LoadReal(from, in);
      if (!StoreReal(to, IsReal(to) ? value : std::trunc(value), out)) return false;
      if (to.item_size() <= from.item_size() && std::isinf(LoadReal(to, out)) != std::isinf(value))
        return false;
    }
    return true;
  }
};

absl::Status CompleteAsType(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(
      ApplyDefaults({{"decode_dtype", nullptr}, {"encode_dtype", nullptr}}, options));
  return CompleteTypes("decode_dtype", "encode_dtype", input, options);
}

// Rounds to a multiple of the largest power of two that still keeps `digits` decimal places.
class Quantize : public AsType {
 public:
  absl::Status Configure(const Json& options, CodecInput& input) override {
    const std::optional<double> digits = ToReal(Member(options, "digits"));
    if (digits) {
      const double places = *digits > 0 ? std::ceil(*digits) : std::floor(*digits);
      scale_ = std::exp2(std::ceil(std::log2(std::pow(10.0, places))));
    }
    return ReadTypes(Member(options, "dtype"), Member(options, "astype"), input);
  }

 private:
  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    const double scale = plain_.Round(scale_);
    for (Index i = 0; i < count; ++i, coded += coded_.size(), plain += plain_.size()) {
      const double value = LoadReal(plain_.type, plain);
      const double rounded = plain_.Round(std::nearbyint(plain_.Round(scale * value)) / scale);
      // Where the product overflows, the value has no such places to lose.
      if (!StoreReal(coded_.type, std::isfinite(rounded) ? rounded : value, coded)) return false;
      if (std::isinf(LoadReal(coded_.type, coded)) != std::isinf(value)) return false;
    }
    return true;
  }

  double scale_ = NAN;
};

absl::Status CompleteQuantize(Json& options, const CodecInput& input) {
  if (!options.contains("digits")) return InvalidArgument("it needs \"digits\"");
  IXFORM_RETURN_IF_ERROR(
      ApplyDefaults({{"digits", 0}, {"dtype", nullptr}, {"astype", nullptr}}, options));
  IXFORM_RETURN_IF_ERROR(CheckRange(options, "digits", -300, 300));
  IXFORM_RETURN_IF_ERROR(CheckIsFloat(input.dtype));
  IXFORM_RETURN_IF_ERROR(CompleteTypes("dtype", "astype", input, options));
  IXFORM_ASSIGN_OR_RETURN(const DataType coded, DataType::Parse(ToText(options["astype"])));
  if (input.zarr_format == 3 && coded != input.dtype)
    return InvalidArgument("in Zarr v3 it cannot change the type; put the codec astype after it");
  return CheckIsFloat(coded);
}

}  // namespace

void AddRoundingFilters(CodecTable& table) {
  table["bitround"] = {.factory = MakeValueFilter<BitRound>,
                       .kind = CodecKind::kArrayToArray,
                       .is_elementwise = true,
                       .complete_options = CompleteBitRound,
                       .zarr3_name = "numcodecs.bitround"};
  table["astype"] = {.factory = MakeValueFilter<AsType>,
                     .kind = CodecKind::kArrayToArray,
                     .is_elementwise = true,
                     .complete_options = CompleteAsType,
                     .zarr3_name = "numcodecs.astype"};
  table["quantize"] = {.factory = MakeValueFilter<Quantize>,
                       .kind = CodecKind::kArrayToArray,
                       .is_elementwise = true,
                       .complete_options = CompleteQuantize,
                       .zarr3_name = "numcodecs.quantize"};
}

}  // namespace ixform::internal
