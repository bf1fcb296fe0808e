#include "ixform/storage/zarr/elements.h"

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/zarr/metadata.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Field = DataType::Field;

// A field is {"name", "data_type"}, or [name, type] with a shape perhaps after them.
absl::StatusOr<Field> ParseField(const Json& entry) {
  const bool is_list = entry.is_array() && entry.size() > 1;
  const Json& type = is_list ? entry[1] : Member(entry, "data_type");
  Field field{.name = ToText(is_list ? entry[0] : Member(entry, "name")),
              .big_endian = ToText(type).starts_with('>')};
  IXFORM_ASSIGN_OR_RETURN(field.dtype, ParseZarrType(type));
  if (is_list && entry.size() > 2) {
    IXFORM_ASSIGN_OR_RETURN(field.shape, ParseSizes(entry[2], "dtype"));
  }
  return field;
}

absl::StatusOr<DataType> ParseRecord(const Json& entries) {
  if (!entries.is_array())
    return InvalidArgument("the fields of a record are ", Brief(entries), ", not a list");
  std::vector<Field> fields;
  absl::flat_hash_set<std::string> names;
  Index size = 0;
  for (const Json& entry : entries) {
    IXFORM_ASSIGN_OR_RETURN(Field field, ParseField(entry));
    if (SizeOf(field) > kMaxItemBytes - size)
      return InvalidArgument("a record must have from 1 to ", kMaxItemBytes, " bytes");
    // As NumPy names it.
    if (field.name.empty()) field.name = absl::StrCat("f", fields.size());
    names.insert(field.name);
    field.offset = size;
    size += SizeOf(field);
    fields.push_back(std::move(field));
  }
  // Repeated names leave the bytes certain, but not the fields.
  if (names.size() < fields.size()) fields.clear();
  return DataType::Record(std::move(fields), size);
}

DataType StoredType(const Field& field) {
  return field.shape.empty() ? field.dtype : DataType({}, Kind::kRecord, SizeOf(field));
}

Json RecordTypeToJson(const DataType& record, int version) {
  Json fields = Json::array();
  for (const Field& field : record.fields()) {
    const Json type = ZarrTypeToJson(StoredType(field), version, field.big_endian);
    fields.push_back(version == 2 ? Json::array({field.name, type})
                                  : Json{{"name", field.name}, {"data_type", type}});
  }
  return version == 2 ? fields : Extension{"struct", {{"fields", fields}}}.ToJson();
}

bool ParseReal(const Json& value, const DataType& type, std::byte* out) {
  const std::string text = ToText(value);
  if (uint64_t bits = 0; text.starts_with("0x")) {
    return absl::SimpleHexAtoi(text, &bits) &&
           StoreInteger(DataType({}, Kind::kUint, type.item_size()), bits, out);
  }
  const std::optional<double> real = ToReal(value);
  return real && StoreReal(type, *real, out);
}

// Base64, or a list of bytes.
std::optional<std::string> ParseBytes(const Json& value) {
  std::string bytes;
  if (value.is_string())
    return absl::Base64Unescape(ToText(value), &bytes) ? std::optional(bytes) : std::nullopt;
  if (!value.is_array()) return std::nullopt;
  for (const Json& entry : value) {
    const Wide byte = ToInteger(entry).value_or(-1);
    if (byte < 0 || byte > 255) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::optional<std::string> ParseFields(const Json& value, const DataType& record) {
  if (record.fields().empty()) return std::nullopt;
  std::string bytes(record.item_size(), '\0');
  for (const Field& field : record.fields()) {
    const DataType type = StoredType(field);
    absl::StatusOr<std::string> part = ParseFillValue(Member(value, field.name), type);
    if (!part.ok()) return std::nullopt;
    if (field.big_endian) SwapBytes(SwapUnit(type), AsMutableBytes(*part).data(), type.item_size());
    bytes.replace(field.offset, part->size(), *part);
  }
  return bytes;
}

std::optional<std::string> ParseNumber(const Json& value, const DataType& dtype) {
  std::string element(dtype.item_size(), '\0');
  std::byte* out = AsMutableBytes(element).data();
  bool parsed = false;
  if (dtype.kind() == Kind::kComplex) {
    const DataType part = PartOf(dtype);
    parsed =
        value.is_array() && value.size() == 2
            ? ParseReal(value[0], part, out) && ParseReal(value[1], part, out + part.item_size())
            : ParseReal(value, part, out);
  } else if (IsReal(dtype)) {
    parsed = ParseReal(value, dtype, out);
  } else if (const auto whole = IsTime(dtype) && value == "NaT" ? std::numeric_limits<Index>::min()
                                                                : ToInteger(value)) {
    parsed = StoreInteger(dtype, *whole, out);
  }
  return parsed ? std::optional(element) : std::nullopt;
}

// zarr-python 2 writes 0, its default, for any type.
std::optional<std::string> ParseElement(const Json& value, const DataType& dtype) {
  if (value.is_null()) return "";
  switch (dtype.kind()) {
    case Kind::kString:
      // zarr-python 3 reads a number here as its digits.
      return Unboxed(value).is_string() ? ToText(Unboxed(value)) : DumpJson(value);
    case Kind::kFixedUnicode: {
      if (!value.is_string()) return value == 0 ? std::optional<std::string>("") : std::nullopt;
      const std::u32string text = DecodeUtf8(ToText(value));
      return std::string(reinterpret_cast<const char*>(text.data()), 4 * text.size());
    }
    case Kind::kBytes:
    case Kind::kFixedBytes:
      // netCDF-C and early zarr-python write the text itself.
      if (value.is_string()) return ParseBytes(value).value_or(ToText(value));
      return value == 0 ? "" : ParseBytes(value);
    case Kind::kRecord:
      return value == 0 ? "" : value.is_object() ? ParseFields(value, dtype) : ParseBytes(value);
    default:
      return ParseNumber(value, dtype);
  }
}

Json RealToJson(const DataType& type, const std::byte* element, int version) {
  const double value = LoadReal(type, element);
  if (std::isfinite(value)) return value;
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::byte usual[sizeof(double)];
  StoreReal(type, NAN, usual);
  if (version == 2 || std::memcmp(usual, element, type.item_size()) == 0) return "NaN";
  return absl::StrFormat("0x%x", static_cast<uint64_t>(LoadInteger(
                                     DataType({}, Kind::kUint, type.item_size()), element)));
}

}  // namespace

absl::StatusOr<DataType> ParseZarrType(const Json& type) {
  if (type.is_array()) return ParseRecord(type);
  const auto [name, options] = Extension::From(type);
  const int length = IntegerOption(options, "length_bytes", 0);
  if (name.empty()) return InvalidArgument("the data type is ", Brief(type), ", which has no name");
  if (name == "struct" || name == "structured") return ParseRecord(Member(options, "fields"));
  if (name == "variable_length_bytes") return DataType::Parse("bytes");
  if (name == "fixed_length_utf32" && length % 4 == 0)
    return DataType::Parse(absl::StrCat("U", length / 4));
  if (name == "null_terminated_bytes") return DataType::Parse(absl::StrCat("S", length));
  if (name == "raw_bytes") return DataType::Parse(absl::StrCat("V", length));
  if (int bits = 0;
      name.starts_with('r') && absl::SimpleAtoi(name.substr(1), &bits) && bits % 8 == 0) {
    return DataType::Parse(absl::StrCat("V", bits / 8));
  }
  if (name == "numpy.datetime64" || name == "numpy.timedelta64") {
    const std::string unit = ToText(Member(options, "unit"));
    return DataType::Parse(absl::StrCat(
        absl::StripPrefix(name, "numpy."),
        unit == "generic" ? ""
                          : absl::StrCat("[", IntegerOption(options, "scale_factor", 1),
                                         unit == "μs" ? "us" : unit, "]")));
  }
  return DataType::Parse(name);
}

Json ZarrTypeToJson(const DataType& dtype, int version, bool big_endian) {
  if (!dtype.fields().empty()) return RecordTypeToJson(Packed(dtype), version);
  if (version == 2) return TypeString(dtype, big_endian);
  const auto sized = [&](const char* name) {
    return Extension{name, {{"length_bytes", dtype.item_size()}}}.ToJson();
  };
  if (dtype.kind() == Kind::kFixedBytes) return sized("null_terminated_bytes");
  if (dtype.kind() == Kind::kFixedUnicode) return sized("fixed_length_utf32");
  if (dtype.kind() == Kind::kRecord) return sized("raw_bytes");
  if (dtype.kind() == Kind::kBytes) return "variable_length_bytes";
  if (!IsTime(dtype)) return dtype.name();
  const size_t digits = std::min(dtype.unit().find_first_not_of("0123456789"), dtype.unit().size());
  return Extension{dtype.kind() == Kind::kDatetime ? "numpy.datetime64" : "numpy.timedelta64",
                   {{"unit", dtype.unit().empty() ? "generic" : dtype.unit().substr(digits)},
                    {"scale_factor", digits == 0 ? 1 : std::stoi(dtype.unit())}}}
      .ToJson();
}

absl::StatusOr<std::string> ParseFillValue(const Json& value, const DataType& dtype) {
  std::optional<std::string> element = ParseElement(value, dtype);
  if (!element) element = ParseElement(Unboxed(value), dtype);
  if (!element || (!dtype.is_variable_length() && std::ssize(*element) > dtype.item_size())) {
    return InvalidArgument("the fill value ", Brief(value), " is not a value of ", dtype.name());
  }
  if (!dtype.is_variable_length()) element->resize(dtype.item_size());
  return *std::move(element);
}

Json FillValueToJson(const std::string& fill, const DataType& dtype, int version) {
  const std::byte* element = AsBytes(fill).data();
  switch (dtype.kind()) {
    case Kind::kBool:
      return fill[0] != 0;
    case Kind::kUint:
      return static_cast<uint64_t>(LoadInteger(dtype, element));
    case Kind::kFloat:
    case Kind::kBfloat16:
      return RealToJson(dtype, element, version);
    case Kind::kComplex:
      return Json::array({RealToJson(PartOf(dtype), element, version),
                          RealToJson(PartOf(dtype), element + fill.size() / 2, version)});
    case Kind::kString:
      return fill;
    case Kind::kFixedUnicode: {
      std::u32string text(fill.size() / 4, 0);
      std::memcpy(text.data(), element, fill.size());
      return EncodeUtf8(text.substr(0, text.find_last_not_of(U'\0') + 1));
    }
    case Kind::kBytes:
    case Kind::kFixedBytes:
    case Kind::kRecord:
      return absl::Base64Escape(fill);
    default:
      return static_cast<Index>(LoadInteger(dtype, element));
  }
}

Json StoredFillValue(const std::string& fill, const DataType& dtype, int version) {
  if (dtype.fields().empty()) return FillValueToJson(fill, dtype, version);
  const DataType stored = version == 3 ? Packed(dtype, false) : Packed(dtype);
  const std::string bytes = RecordMover(dtype, stored).Move(fill);
  if (version == 2) return absl::Base64Escape(bytes);
  Json values = Json::object();
  for (const Field& field : stored.fields()) {
    values[field.name] =
        StoredFillValue(bytes.substr(field.offset, SizeOf(field)), StoredType(field), version);
  }
  return values;
}

}  // namespace ixform::internal
