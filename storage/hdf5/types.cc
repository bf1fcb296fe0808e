#include "ixform/storage/hdf5/types.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

std::string TakeText(char* allocated) {
  std::string text = allocated != nullptr ? allocated : "";
  H5free_memory(allocated);
  return text;
}

Index SizeOf(hid_t type) { return static_cast<Index>(H5Tget_size(type)); }

ElementType AsStored(hid_t type, Kind kind) {
  return {DataType({}, kind, SizeOf(type)), H5Tget_order(type) == H5T_ORDER_BE, Id(H5Tcopy(type))};
}

ElementType Converted(hid_t to, Kind kind) {
  return {DataType({}, kind, SizeOf(to)), false, Id(H5Tcopy(to)), false};
}

absl::StatusOr<ElementType> DescribeInteger(hid_t type) {
  const Kind kind = H5Tget_class(type) == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2
                        ? Kind::kInt
                        : Kind::kUint;
  const size_t size = H5Tget_size(type);
  if (size > 8) return Unsupported("integers of ", size, " bytes are not supported");
  if (std::has_single_bit(size) && H5Tget_precision(type) == 8 * size) return AsStored(type, kind);
  const Id whole(H5Tcopy(kind == Kind::kInt ? H5T_STD_I8LE : H5T_STD_U8LE));
  H5Tset_precision(*whole, 8 * std::bit_ceil(size));
  return Converted(*whole, kind);
}

absl::StatusOr<ElementType> DescribeReal(hid_t type) {
  size_t sign_at = 0;
  size_t exponent_at = 0;
  size_t exponent = 0;
  size_t fraction_at = 0;
  size_t fraction = 0;
  H5Tget_fields(type, &sign_at, &exponent_at, &exponent, &fraction_at, &fraction);
  if (exponent > 11 || fraction > 52 || exponent == 0)
    return Unsupported("floats of ", H5Tget_precision(type), " bits are not supported");
  const Index size = SizeOf(type);
  const bool is_ieee =
      fraction_at == 0 && exponent_at == fraction && sign_at == fraction + exponent &&
      static_cast<Index>(sign_at) + 1 == 8 * size && H5Tget_order(type) != H5T_ORDER_VAX &&
      H5Tget_ebias(type) == (size_t{1} << (exponent - 1)) - 1;
  if (is_ieee && size == 2 && exponent == 8) return AsStored(type, Kind::kBfloat16);
  if (is_ieee && ((size == 2 && exponent == 5) || (size == 4 && exponent == 8) ||
                  (size == 8 && exponent == 11))) {
    return AsStored(type, Kind::kFloat);
  }
  return Converted(exponent <= 8 && fraction <= 23 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE,
                   Kind::kFloat);
}

// h5py stores bool as this enumeration.
bool IsBool(hid_t type) {
  int8_t value = 0;
  return SizeOf(type) == 1 && H5Tget_nmembers(type) == 2 &&
         H5Tenum_valueof(type, "FALSE", &value) >= 0 && value == 0 &&
         H5Tenum_valueof(type, "TRUE", &value) >= 0 && value == 1;
}

// The type of both halves, if the type is complex, or is the pair of floats that stands for that.
Id ComplexPart(hid_t type) {
#if H5_VERSION_GE(2, 0, 0)
  if (H5Tget_class(type) == H5T_COMPLEX) return Id(H5Tget_super(type));
#endif
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return Id();
  const std::string names =
      absl::AsciiStrToLower(NameOfMember(type, 0) + "," + NameOfMember(type, 1));
  Id part(H5Tget_member_type(type, 0));
  const bool is_pair = (names == "r,i" || names == "re,im" || names == "real,imag") &&
                       H5Tget_class(*part) == H5T_FLOAT &&
                       H5Tequal(*part, *Id(H5Tget_member_type(type, 1))) > 0 &&
                       H5Tget_member_offset(type, 0) == 0 && SizeOf(type) == 2 * SizeOf(*part);
  return is_pair ? std::move(part) : Id();
}

bool HoldsPointers(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ARRAY) return HoldsPointers(*Id(H5Tget_super(type)));
  for (int i = 0; kind == H5T_COMPOUND && i < H5Tget_nmembers(type); ++i) {
    if (HoldsPointers(*Id(H5Tget_member_type(type, i)))) return true;
  }
  return kind == H5T_VLEN || kind == H5T_REFERENCE || H5Tis_variable_str(type) > 0;
}

ElementType DescribeString(hid_t type) {
  if (H5Tis_variable_str(type) > 0) {
    const Kind kind = H5Tget_cset(type) == H5T_CSET_UTF8 ? Kind::kString : Kind::kBytes;
    return {DataType({}, kind, sizeof(std::string_view)), false, Id(H5Tcopy(type)), false};
  }
  ElementType element = AsStored(type, Kind::kFixedBytes);
  element.is_as_stored = H5Tget_strpad(type) == H5T_STR_NULLPAD ||
                         (H5Tget_strpad(type) == H5T_STR_NULLTERM && SizeOf(type) == 1);
  H5Tset_strpad(*element.memory_type, H5T_STR_NULLPAD);
  return element;
}

}  // namespace

absl::StatusOr<ElementType> DescribeType(hid_t type) {
  if (SizeOf(type) == 0 || SizeOf(type) > kMaxItemBytes)
    return InvalidArgument("an element must have from 1 to ", kMaxItemBytes, " bytes");
  switch (H5Tget_class(type)) {
    case H5T_INTEGER:
    case H5T_BITFIELD:
      return DescribeInteger(type);
    case H5T_FLOAT:
      return DescribeReal(type);
    case H5T_STRING:
      return DescribeString(type);
    case H5T_ENUM: {
      IXFORM_ASSIGN_OR_RETURN(ElementType base, DescribeInteger(*Id(H5Tget_super(type))));
      return base.is_as_stored ? AsStored(type, IsBool(type) ? Kind::kBool : base.dtype.kind())
                               : std::move(base);
    }
    default:
      break;
  }
  if (HoldsPointers(type))
    return Unsupported("references, and sequences or fields of variable length, are not supported");
  if (const Id part = ComplexPart(type); part.ok()) {
    const absl::StatusOr<ElementType> half = DescribeReal(*part);
    if (half.ok() && half->is_as_stored && SizeOf(*part) >= 4) {
      return ElementType{DataType({}, Kind::kComplex, SizeOf(type)), half->big_endian,
                         Id(H5Tcopy(type))};
    }
  }
  ElementType record{DescribeRecord(type), false, Id(H5Tcopy(type))};
  // h5py stores times as opaque bytes, with NumPy's type in the tag.
  if (const std::string tag = H5Tget_class(type) == H5T_OPAQUE ? TakeText(H5Tget_tag(type)) : "";
      tag.starts_with("NUMPY:<")) {
    const DataType tagged =
        DataType::Parse(absl::StripPrefix(tag, "NUMPY:")).value_or(record.dtype);
    if (IsTime(tagged) && tagged.item_size() == SizeOf(type)) record.dtype = tagged;
  }
  return record;
}

Id WithoutDimensions(Id type, RankVector<Index>& shape) {
  for (; H5Tget_class(*type) == H5T_ARRAY; type = Id(H5Tget_super(*type))) {
    hsize_t sizes[H5S_MAX_RANK];
    const int rank = H5Tget_array_dims2(*type, sizes);
    shape.insert(shape.end(), sizes, sizes + std::max(rank, 0));
  }
  return type;
}

bool HasTextFields(hid_t type) {
  bool has_text = false;
  for (int i = 0; H5Tget_class(type) == H5T_COMPOUND && i < H5Tget_nmembers(type); ++i) {
    const Id member(H5Tget_member_type(type, i));
    const bool is_text = H5Tis_variable_str(*member) > 0;
    if (!is_text && HoldsPointers(*member)) return false;
    has_text |= is_text;
  }
  return has_text;
}

DataType DescribeRecord(hid_t type) {
  DataType opaque({}, Kind::kRecord, SizeOf(type));
  std::vector<DataType::Field> fields;
  for (int i = 0; H5Tget_class(type) == H5T_COMPOUND && i < H5Tget_nmembers(type); ++i) {
    DataType::Field& field = fields.emplace_back();
    field.name = NameOfMember(type, i);
    field.offset = static_cast<Index>(H5Tget_member_offset(type, i));
    const Id member = WithoutDimensions(Id(H5Tget_member_type(type, i)), field.shape);
    const absl::StatusOr<ElementType> element = DescribeType(*member);
    const bool is_known =
        element.ok() && (element->is_as_stored || element->dtype.kind() == Kind::kFixedBytes);
    field.dtype = is_known ? element->dtype : DataType({}, Kind::kRecord, SizeOf(*member));
    field.big_endian = is_known && element->big_endian;
  }
  if (fields.empty()) return opaque;
  return DataType::Record(std::move(fields), SizeOf(type)).value_or(opaque);
}

std::string NameOfMember(hid_t type, int member) {
  return TakeText(H5Tget_member_name(type, member));
}

std::string EncodeType(hid_t type) {
  size_t size = 0;
  H5Tencode(type, nullptr, &size);
  std::string encoded(size, '\0');
  H5Tencode(type, encoded.data(), &size);
  return encoded;
}

Id DecodeType(const std::string& encoded) {
#if H5_VERSION_GE(2, 0, 0)
  return Id(H5Tdecode2(encoded.data(), encoded.size()));
#else
  return Id(H5Tdecode(encoded.data()));
#endif
}

}  // namespace ixform::internal::hdf5
