#include "ixform/storage/data_type.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/records.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::Kind;

struct Spelling {
  Kind kind;
  char code;              // In a NumPy type string.
  std::string_view name;  // Followed by the number of bits, where there are several sizes.
  int sizes;              // The allowed item sizes, or-ed together. 0 for any.
};

constexpr Spelling kSpellings[] = {
    {Kind::kBool, 'b', "bool", 1},
    {Kind::kInt, 'i', "int", 1 | 2 | 4 | 8},
    {Kind::kUint, 'u', "uint", 1 | 2 | 4 | 8},
    {Kind::kFloat, 'f', "float", 2 | 4 | 8},
    {Kind::kBfloat16, '\0', "bfloat16", 2},
    {Kind::kComplex, 'c', "complex", 8 | 16},
    {Kind::kDatetime, 'M', "datetime64", 8},
    {Kind::kTimedelta, 'm', "timedelta64", 8},
    {Kind::kFixedBytes, 'S', "S", 0},
    {Kind::kFixedUnicode, 'U', "U", 0},
    {Kind::kRecord, 'V', "V", 0},
    {Kind::kString, '\0', "string", sizeof(std::string_view)},
    {Kind::kBytes, '\0', "bytes", sizeof(std::string_view)},
};

const Spelling& SpellingOf(Kind kind) {
  return *std::ranges::find(kSpellings, kind, &Spelling::kind);
}
bool HasOneSize(const Spelling& spelling) {
  return std::has_single_bit(static_cast<unsigned>(spelling.sizes));
}

Index Length(const DataType& type) {
  return type.item_size() / (type.kind() == Kind::kFixedUnicode ? 4 : 1);
}
std::string UnitSuffix(const DataType& type) {
  return type.unit().empty() ? "" : "[" + type.unit() + "]";
}

bool IsTimeUnit(std::string_view unit) {
  constexpr std::string_view kUnits[] = {"Y",  "M",  "W",  "D",  "h",  "m", "s",
                                         "ms", "us", "ns", "ps", "fs", "as"};
  const size_t digits = unit.find_first_not_of("0123456789");
  return digits <= 9 && !unit.starts_with('0') &&
         std::ranges::count(kUnits, unit.substr(digits)) == 1;
}

// 0 if `text` is not a spelling of this kind.
Index ParseSize(const Spelling& spelling, std::string_view text) {
  int number = 0;
  if (text == spelling.name && HasOneSize(spelling)) return spelling.sizes;
  if (spelling.sizes != 0 && !HasOneSize(spelling) && absl::ConsumePrefix(&text, spelling.name)) {
    return absl::SimpleAtoi(text, &number) && number % 8 == 0 ? number / 8 : 0;
  }
  if (spelling.code == '\0' || !text.starts_with(spelling.code) ||
      !absl::SimpleAtoi(text.substr(1), &number))
    return 0;
  return Index{number} * (spelling.kind == Kind::kFixedUnicode ? 4 : 1);
}

}  // namespace

absl::StatusOr<DataType> DataType::Record(std::vector<Field> fields, Index item_size) {
  using internal::InvalidArgument;
  if (item_size < 1 || item_size > internal::kMaxItemBytes)
    return InvalidArgument("a record must have from 1 to ", internal::kMaxItemBytes, " bytes");
  absl::flat_hash_set<std::string_view> names;
  std::vector<std::pair<Index, Index>> extents;
  for (Field& field : fields) {
    if (field.name.empty() || !names.insert(field.name).second)
      return InvalidArgument("a record's field name \"", field.name, "\" is empty or repeated");
    if (field.dtype.is_variable_length())
      return internal::Unsupported("a record with a field of variable length is not supported");
    if (field.shape.size() > kMaxRank ||
        std::ranges::any_of(field.shape, [](Index size) { return size < 0; })) {
      return InvalidArgument("the field \"", field.name, "\" has the shape ",
                             internal::Tuple(field.shape));
    }
    const Index size = internal::SizeOf(field);
    if (field.offset < 0 || size > item_size - field.offset) {
      return InvalidArgument("the field \"", field.name, "\" lies outside its record of ",
                             item_size, " bytes");
    }
    if (size > 0) extents.emplace_back(field.offset, field.offset + size);
    if (internal::SwapUnit(field.dtype) == 1) field.big_endian = false;
  }
  std::ranges::sort(extents);
  const auto overlap = [](const auto& a, const auto& b) { return a.second > b.first; };
  if (std::ranges::adjacent_find(extents, overlap) != extents.end())
    return internal::Unsupported("a record whose fields overlap is not supported");
  DataType record({}, Kind::kRecord, item_size);
  if (!fields.empty())
    record.fields_ = std::make_shared<const std::vector<Field>>(std::move(fields));
  return record;
}

absl::StatusOr<DataType> DataType::Parse(std::string_view text) {
  if (text.starts_with('{')) {
    IXFORM_ASSIGN_OR_RETURN(const internal::Json record, internal::ParseJson(text));
    return internal::RecordFromJson(record);
  }
  std::string_view rest = text;
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  std::string_view unit;
  if (const size_t open = rest.find('['); open != std::string_view::npos && rest.ends_with(']')) {
    unit = rest.substr(open + 1, rest.size() - open - 2);
    rest = rest.substr(0, open);
    if (unit.find_first_not_of("0123456789") == 1) absl::ConsumePrefix(&unit, "1");
  }
  for (const Spelling& spelling : kSpellings) {
    const Index size = ParseSize(spelling, rest);
    if (size <= 0 || size > internal::kMaxItemBytes) continue;
    if (spelling.sizes != 0 &&
        (!std::has_single_bit(static_cast<uint64_t>(size)) || (spelling.sizes & size) == 0))
      continue;
    DataType type({}, spelling.kind, size, std::string(unit));
    if (unit.empty() || (internal::IsTime(type) && IsTimeUnit(unit))) return type;
  }
  return internal::Unsupported("the data type \"", text, "\" is not supported");
}

std::string DataType::name() const {
  const Spelling& spelling = SpellingOf(kind_);
  if (HasOneSize(spelling)) return absl::StrCat(spelling.name, UnitSuffix(*this));
  return absl::StrCat(spelling.name, spelling.sizes == 0 ? Length(*this) : 8 * item_size_);
}

std::string DataType::full_name() const {
  return fields_ ? internal::DumpJson(internal::RecordToJson(*this)) : name();
}

absl::Span<const DataType::Field> DataType::fields() const {
  return fields_ ? absl::MakeConstSpan(*fields_) : absl::Span<const Field>();
}

bool DataType::HasFieldsOf(const DataType& other) const { return fields() == other.fields(); }

int internal::SwapUnit(const DataType& type) {
  if (type.kind() == Kind::kFixedUnicode) return 4;
  if (type.is_variable_length() || SpellingOf(type.kind()).sizes == 0) return 1;
  return static_cast<int>(type.item_size()) / (type.kind() == Kind::kComplex ? 2 : 1);
}

std::string internal::TypeString(const DataType& type, bool big_endian) {
  if (type.is_variable_length()) return "|O";
  if (type.kind() == Kind::kBfloat16) return type.name();
  const char* order = SwapUnit(type) == 1 ? "|" : big_endian ? ">" : "<";
  return absl::StrCat(order, std::string(1, SpellingOf(type.kind()).code), Length(type),
                      UnitSuffix(type));
}

}  // namespace ixform
