// HDF5's types and attributes in ixform's terms.

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/library.h"
#include "ixform/storage/scatter/kernels.h"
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
  const std::string names = absl::AsciiStrToLower(TakeText(H5Tget_member_name(type, 0)) + "," +
                                                  TakeText(H5Tget_member_name(type, 1)));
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
  element.is_as_stored = H5Tget_strpad(type) == H5T_STR_NULLPAD;
  H5Tset_strpad(*element.memory_type, H5T_STR_NULLPAD);
  return element;
}

Json ElementToJson(const DataType& dtype, const std::byte* element) {
  if (dtype.is_variable_length())
    return Load<const char*>(element) != nullptr ? Load<const char*>(element) : "";
  if (dtype.kind() == Kind::kFixedBytes) {
    const auto* text = reinterpret_cast<const char*>(element);
    return std::string(text, strnlen(text, dtype.item_size()));
  }
  if (IsReal(dtype)) return LoadReal(dtype, element);
  if (dtype.kind() == Kind::kBool) return LoadInteger(dtype, element) != 0;
  if (dtype.kind() == Kind::kUint) return static_cast<uint64_t>(LoadInteger(dtype, element));
  return dtype.kind() == Kind::kInt ? Json(static_cast<Index>(LoadInteger(dtype, element)))
                                    : Json();
}

Json ReadAttribute(hid_t attribute) {
  const Id space(H5Aget_space(attribute));
  const absl::StatusOr<ElementType> type = DescribeType(*Id(H5Aget_type(attribute)));
  const hssize_t count = H5Sget_simple_extent_npoints(*space);
  if (!type.ok() || count <= 0 || count > kMaxMetadataBytes / type->dtype.item_size())
    return nullptr;
  const Index size = SizeOf(*type->memory_type);
  std::vector<std::byte> bytes(count * size);
  if (H5Aread(attribute, *type->memory_type, bytes.data()) < 0) return nullptr;
  if (type->big_endian) SwapBytes(SwapUnit(type->dtype), bytes.data(), count * size);
  Json values = Json::array();
  for (Index i = 0; i < count; ++i) values.push_back(ElementToJson(type->dtype, &bytes[i * size]));
  H5Treclaim(*type->memory_type, *space, H5P_DEFAULT, bytes.data());
  return values[0].is_null() || H5Sget_simple_extent_ndims(*space) == 0 ? values[0] : values;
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
  ElementType record{DataType({}, Kind::kRecord, SizeOf(type)), false, Id(H5Tcopy(type))};
  // h5py stores times as opaque bytes, with NumPy's type in the tag.
  if (const std::string tag = H5Tget_class(type) == H5T_OPAQUE ? TakeText(H5Tget_tag(type)) : "";
      tag.starts_with("NUMPY:<")) {
    const DataType tagged =
        DataType::Parse(absl::StripPrefix(tag, "NUMPY:")).value_or(record.dtype);
    if (IsTime(tagged) && tagged.item_size() == SizeOf(type)) record.dtype = tagged;
  }
  return record;
}

Json ReadAttributes(hid_t object) {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5A_info_t*, void* out) -> herr_t {
    static_cast<decltype(names)*>(out)->emplace_back(name);
    return 0;
  };
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names);
  Json attributes = Json::object();
  for (const std::string& name : names) {
    Json value = ReadAttribute(*Id(H5Aopen(object, name.c_str(), H5P_DEFAULT)));
    if (!value.is_null()) attributes[name] = std::move(value);
  }
  return attributes;
}

std::vector<std::string> ReadLabels(hid_t dataset, const Json& attributes, int rank) {
  std::vector<std::string> labels;
  for (const Json& label : Member(attributes, "DIMENSION_LABELS")) labels.push_back(ToText(label));
  labels.resize(rank);
  const Id scales(H5Aexists(dataset, "DIMENSION_LIST") > 0
                      ? H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT)
                      : H5I_INVALID_HID);
  const Id space(H5Aget_space(*scales));
  const Id list_type(H5Tvlen_create(H5T_STD_REF_OBJ));
  std::vector<hvl_t> lists(rank);
  if (!space.ok() || H5Sget_simple_extent_npoints(*space) != rank ||
      H5Aread(*scales, *list_type, lists.data()) < 0)
    return labels;
  for (int d = 0; d < rank; ++d) {
    if (lists[d].len == 0 || !labels[d].empty()) continue;
    const std::string path = GetName([&](char* out, size_t size) {
      return H5Rget_name(dataset, H5R_OBJECT, lists[d].p, out, size);
    });
    labels[d] = path.substr(path.rfind('/') + 1);
  }
  H5Treclaim(*list_type, *space, H5P_DEFAULT, lists.data());
  return labels;
}

}  // namespace ixform::internal::hdf5
