// numcodecs' filters that change values. Each rounds where NumPy does, to give the same bits.

#include <algorithm>
#include <cmath>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"

namespace ixform::internal {
namespace {

// A number type with its byte order.
struct Stored {
  DataType type;
  int swap_unit = 1;

  Index size() const { return type.item_size(); }

  double Round(double value) const {
    std::byte bytes[sizeof(double)];
    return IsReal(type) && StoreReal(type, value, bytes) ? LoadReal(type, bytes) : value;
  }
};

absl::StatusOr<Stored> ReadType(const Json& option, const Stored& fallback) {
  Stored stored = fallback;
  if (!option.is_null()) {
    IXFORM_ASSIGN_OR_RETURN(stored.type, DataType::Parse(ToText(option)));
    stored.swap_unit = ToText(option).starts_with('>') ? SwapUnit(stored.type) : 1;
  }
  if (!IsReal(stored.type) && !IsInteger(stored.type) && !IsTime(stored.type)) {
    return Unsupported("it does not support ", stored.type.name());
  }
  return stored;
}

class ValueFilter : public Codec {
 public:
  absl::Status ReadTypes(const Json& options, CodecInput& input) {
    IXFORM_ASSIGN_OR_RETURN(plain_, ReadType(Member(options, "dtype"), {input.dtype}));
    IXFORM_ASSIGN_OR_RETURN(coded_, ReadType(Member(options, "astype"), plain_));
    input.dtype = coded_.type;
    return absl::OkStatus();
  }

  std::optional<Index> EncodedSize(Index decoded_size) const override {
    return decoded_size / plain_.size() * coded_.size();
  }

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    const Index size = static_cast<Index>(encoded.size()) / coded_.size() * plain_.size();
    if (size > static_cast<Index>(decoded.size())) return DoesNotFit(decoded);
    if (!Convert(encoded, decoded.data(), true))
      return DataLoss("the data does not decode to ", plain_.type.name());
    return size;
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    std::string encoded(decoded.size() / plain_.size() * coded_.size(), '\0');
    if (!Convert(decoded, AsMutableBytes(encoded).data(), false)) {
      return InvalidArgument("a value cannot be stored, since it does not encode to ",
                             coded_.type.name());
    }
    return encoded;
  }

 protected:
  // Both see the machine's byte order, and return false for a value that does not fit.
  virtual bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const = 0;
  virtual bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const = 0;

  Stored plain_;
  Stored coded_;

 private:
  bool Convert(Bytes in, std::byte* out, bool decode) const {
    const Stored& from = decode ? coded_ : plain_;
    const Stored& to = decode ? plain_ : coded_;
    const auto bytes = static_cast<Index>(in.size());
    const Index count = bytes / from.size();
    const Buffer native(bytes);
    std::ranges::copy(in, native.data());
    SwapBytes(from.swap_unit, native.data(), bytes);
    const bool fits =
        decode ? DecodeValues(count, native.data(), out) : EncodeValues(count, native.data(), out);
    SwapBytes(to.swap_unit, out, count * to.size());
    return fits && bytes % from.size() == 0;
  }
};

class Delta : public ValueFilter {
 public:
  absl::Status Configure(const Json& /*options*/) { return absl::OkStatus(); }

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

class FixedScaleOffset : public ValueFilter {
 public:
  absl::Status Configure(const Json& options) {
    const std::optional<double> scale = ToReal(Member(options, "scale"));
    const std::optional<double> offset = ToReal(Member(options, "offset"));
    if (!scale || !offset || *scale == 0)
      return InvalidArgument("it needs an offset, and a scale that is not 0");
    scale_ = *scale;
    offset_ = *offset;
    return absl::OkStatus();
  }

 private:
  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    for (Index i = 0; i < count; ++i, coded += coded_.size(), plain += plain_.size()) {
      const double value =
          coded_.Round(coded_.Round(LoadReal(coded_.type, coded) / coded_.Round(scale_)) +
                       coded_.Round(offset_));
      if (!StoreReal(plain_.type, IsReal(plain_.type) ? value : std::trunc(value), plain))
        return false;
    }
    return true;
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    for (Index i = 0; i < count; ++i, coded += coded_.size(), plain += plain_.size()) {
      const double value =
          plain_.Round(plain_.Round(LoadReal(plain_.type, plain) - plain_.Round(offset_)) *
                       plain_.Round(scale_));
      if (!StoreReal(coded_.type, std::nearbyint(value), coded)) return false;
    }
    return true;
  }

  double scale_ = 1;
  double offset_ = 0;
};

// Rounds fractions to `keepbits` bits, ties to even. There is nothing to undo.
class BitRound : public ValueFilter {
 public:
  absl::Status Configure(const Json& options) {
    keep_bits_ = IntegerOption(options, "keepbits", -1);
    return absl::OkStatus();
  }

 private:
  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    std::copy_n(coded, count * plain_.size(), plain);
    return true;
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    if (plain_.type.kind() != Kind::kFloat || keep_bits_ < 0) return false;
    const int dropped = (plain_.size() == 2 ? 10 : plain_.size() == 4 ? 23 : 52) - keep_bits_;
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

template <typename Filter>
CodecResult Make(const Json& options, CodecInput& input) {
  auto filter = std::make_shared<Filter>();
  // Only some filters name their types; for the others these would be stray keys.
  IXFORM_RETURN_IF_ERROR(
      filter->ReadTypes(std::is_same_v<Filter, BitRound> ? Json() : options, input));
  IXFORM_RETURN_IF_ERROR(filter->Configure(options));
  return filter;
}

}  // namespace

void AddValueFilters(CodecTable& table) {
  table["delta"] = Make<Delta>;
  table["fixedscaleoffset"] = Make<FixedScaleOffset>;
  table["bitround"] = Make<BitRound>;
}

}  // namespace ixform::internal
