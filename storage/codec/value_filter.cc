#include "ixform/storage/codec/value_filter.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/scatter/kernels.h"

namespace ixform::internal {
namespace {

constexpr Index kRealsAtOnce = 1024;

// In Zarr v3 a filter passes on numbers, and only the codec "bytes" gives them a byte order.
bool IsBigEndian(const Json& type, const CodecInput& input) {
  return input.zarr_format != 3 && ToText(type).starts_with('>');
}

}  // namespace

double ValueFilter::Stored::Round(double value) const {
  std::byte bytes[sizeof(double)];
  return IsReal(type) && StoreReal(type, value, bytes) ? LoadReal(type, bytes) : value;
}

void ValueFilter::Stored::Round(absl::Span<double> values) const {
  if (type == DataType::Of<float>()) {
    for (double& value : values) value = static_cast<float>(value);
  } else if (IsReal(type) && size() == 2) {
    for (double& value : values) value = Round(value);
  }
}

bool ValueFilter::ComesBack(Index count, const std::byte* plain, const std::byte* coded,
                            bool exactly) const {
  const Buffer back(count * plain_.size());
  if (!DecodeValues(count, coded, back.data())) return false;
  if (exactly) return std::memcmp(plain, back.data(), back.span().size()) == 0;
  if (!IsReal(plain_.type)) return true;
  for (Index at = 0; at < std::ssize(back.span()); at += plain_.size()) {
    if (!std::isfinite(LoadReal(plain_.type, back.data() + at)) &&
        std::isfinite(LoadReal(plain_.type, plain + at))) {
      return false;
    }
  }
  return true;
}

bool ValueFilter::ChangeAsReals(Index count, const Stored& from, const std::byte* in,
                                const Stored& to, std::byte* out,
                                absl::FunctionRef<void(absl::Span<double>)> change) {
  const DataType real = DataType::Of<double>();
  double values[kRealsAtOnce];
  auto* const bytes = reinterpret_cast<std::byte*>(values);
  for (Index done = 0; done < count; done += kRealsAtOnce) {
    const Index length = std::min(kRealsAtOnce, count - done);
    if (!Cast(from.type, in + done * from.size(), real, bytes, length).ok()) return false;
    change(absl::MakeSpan(values, length));
    // Cast takes bfloat16 by way of float, which rounds twice.
    if (to.type.kind() == Kind::kBfloat16) to.Round(absl::MakeSpan(values, length));
    if (!Cast(real, bytes, to.type, out + done * to.size(), length).ok()) return false;
  }
  return true;
}

absl::Status ValueFilter::Configure(const Json& options, CodecInput& input) {
  if (Member(options, kTypesSetByteOrder) != true)
    return ReadTypes(Member(options, "dtype"), Member(options, "astype"), input);
  CodecInput as_v2{.dtype = input.dtype, .zarr_format = 2};
  IXFORM_RETURN_IF_ERROR(ReadTypes(Member(options, "dtype"), Member(options, "astype"), as_v2));
  input.dtype = as_v2.dtype;
  return absl::OkStatus();
}

absl::Status ValueFilter::ReadTypes(const Json& plain, const Json& coded, CodecInput& input) {
  const auto read = [&](const Json& option, Stored stored) -> absl::StatusOr<Stored> {
    if (!option.is_null()) {
      IXFORM_ASSIGN_OR_RETURN(stored.type, DataType::Parse(ToText(option)));
      stored.big_endian = IsBigEndian(option, input);
    }
    if (!IsReal(stored.type) && !IsInteger(stored.type) && !IsTime(stored.type))
      return Unsupported("it does not support ", stored.type.name());
    return stored;
  };
  IXFORM_ASSIGN_OR_RETURN(plain_, read(plain, {input.dtype, input.big_endian}));
  IXFORM_ASSIGN_OR_RETURN(coded_, read(coded, plain_));
  input.dtype = coded_.type;
  input.big_endian = coded_.big_endian;
  return absl::OkStatus();
}

std::optional<Index> ValueFilter::EncodedSize(Index decoded_size) const {
  return decoded_size / plain_.size() * coded_.size();
}

absl::StatusOr<Index> ValueFilter::Decode(Bytes encoded, MutableBytes decoded) const {
  const Index size = std::ssize(encoded) / coded_.size() * plain_.size();
  if (size > std::ssize(decoded)) return DoesNotFit(decoded);
  if (!Convert(encoded, decoded.data(), true))
    return DataLoss("the data does not decode to ", plain_.type.name());
  return size;
}

absl::StatusOr<std::string> ValueFilter::Encode(Bytes decoded) const {
  std::string encoded(decoded.size() / plain_.size() * coded_.size(), '\0');
  if (!Convert(decoded, AsMutableBytes(encoded).data(), false)) {
    return InvalidArgument("a value cannot be stored, since it does not encode to ",
                           coded_.type.name(), " (unwritten elements hold the fill value)");
  }
  return encoded;
}

bool ValueFilter::Convert(Bytes in, std::byte* out, bool decode) const {
  const Stored& from = decode ? coded_ : plain_;
  const Stored& to = decode ? plain_ : coded_;
  const Index count = std::ssize(in) / from.size();
  if (std::ssize(in) % from.size() != 0) return false;
  Buffer native;
  if (from.big_endian) {
    native = Buffer(std::ssize(in));
    std::ranges::copy(in, native.data());
    SwapBytes(SwapUnit(from.type), native.data(), std::ssize(in));
    in = native.span();
  }
  const bool fits =
      decode ? DecodeValues(count, in.data(), out) : EncodeValues(count, in.data(), out);
  if (to.big_endian) SwapBytes(SwapUnit(to.type), out, count * to.size());
  return fits;
}

bool ParseOperand(const Json& value, const DataType& type, std::byte* out) {
  if (uint64_t bits = 0; IsReal(type) && ToText(value).starts_with("0x")) {
    return absl::SimpleHexAtoi(ToText(value), &bits) &&
           StoreInteger(DataType({}, Kind::kUint, type.item_size()), bits, out);
  }
  if (const std::optional<double> real = ToReal(value); real && IsReal(type))
    return StoreReal(type, *real, out);
  const std::optional<Wide> whole = ToInteger(value);
  return whole && StoreInteger(type, *whole, out);
}

absl::Status CompleteTypes(const char* plain_key, const char* coded_key, const CodecInput& input,
                           Json& options) {
  if (const Json& given = Member(options, plain_key); !given.is_null()) {
    IXFORM_ASSIGN_OR_RETURN(const DataType plain, DataType::Parse(ToText(given)));
    if (plain != input.dtype) {
      return InvalidArgument("\"", plain_key, "\" is ", Brief(given), ", but it is given ",
                             input.dtype.name());
    }
  }
  options[plain_key] = TypeString(input.dtype, input.big_endian);
  const Json coded = options[options[coded_key].is_null() ? plain_key : coded_key];
  IXFORM_ASSIGN_OR_RETURN(const DataType type, DataType::Parse(ToText(coded)));
  options[coded_key] = TypeString(type, IsBigEndian(coded, input));
  return absl::OkStatus();
}

}  // namespace ixform::internal
