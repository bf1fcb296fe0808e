#include "ixform/storage/element/records.h"

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Field = DataType::Field;

// -1 for anything else, which DataType::Record refuses.
Index ToSize(const Json& value) {
  const Wide size = ToInteger(value).value_or(-1);
  return size >= 0 && size <= kMaxItemBytes ? static_cast<Index>(size) : -1;
}

RankVector<Index> ToShape(const Json& sizes) {
  RankVector<Index> shape;
  for (const Json& size : sizes) shape.push_back(ToSize(size));
  return shape;
}

}  // namespace

Index SizeOf(const Field& field) { return SaturatingProduct(field.shape, field.dtype.item_size()); }

Json RecordToJson(const DataType& record) {
  Json fields = Json::array();
  for (const Field& field : record.fields()) {
    Json& entry = fields.emplace_back(Json{{"name", field.name}, {"offset", field.offset}});
    entry["type"] = field.dtype.fields().empty() ? Json(TypeString(field.dtype, field.big_endian))
                                                 : RecordToJson(field.dtype);
    if (field.big_endian && field.dtype.kind() == Kind::kBfloat16) entry["type"] = ">bfloat16";
    if (!field.shape.empty()) entry["shape"] = IndexSpan(field.shape);
  }
  return {{"size", record.item_size()}, {"fields", std::move(fields)}};
}

absl::StatusOr<DataType> RecordFromJson(const Json& record) {
  std::vector<Field> fields;
  for (const Json& entry : Member(record, "fields")) {
    const Json& type = Member(entry, "type");
    IXFORM_ASSIGN_OR_RETURN(
        DataType dtype, type.is_object() ? RecordFromJson(type) : DataType::Parse(ToText(type)));
    fields.push_back({.name = ToText(Member(entry, "name")),
                      .dtype = std::move(dtype),
                      .offset = ToSize(Member(entry, "offset")),
                      .shape = ToShape(Member(entry, "shape")),
                      .big_endian = ToText(type).starts_with('>')});
  }
  return DataType::Record(std::move(fields), ToSize(Member(record, "size")));
}

absl::StatusOr<DataType> ParseDescr(const Json& descr) {
  if (!descr.is_array()) return DataType::Parse(descr.is_string() ? ToText(descr) : Brief(descr));
  std::vector<Field> fields;
  Index size = 0;
  for (const Json& entry : descr) {
    if (!entry.is_array() || entry.size() < 2)
      return InvalidArgument("the field ", Brief(entry), " is not a name and a type");
    // A field with a title is named [title, name].
    const Json& name = entry[0].is_array() && entry[0].size() == 2 ? entry[0][1] : entry[0];
    Field field{.name = ToText(name), .offset = size, .big_endian = ToText(entry[1])[0] == '>'};
    IXFORM_ASSIGN_OR_RETURN(field.dtype, ParseDescr(entry[1]));
    if (entry.size() > 2) field.shape = ToShape(entry[2]);
    if (std::ranges::count(field.shape, -1) > 0 || SizeOf(field) > kMaxItemBytes - size)
      return InvalidArgument("a record must have from 1 to ", kMaxItemBytes, " bytes");
    size += SizeOf(field);
    if (!field.name.empty()) fields.push_back(std::move(field));
  }
  return DataType::Record(std::move(fields), size);
}

std::string DescrLiteral(const DataType& dtype) {
  if (dtype.fields().empty()) return absl::StrCat("'", TypeString(dtype), "'");
  std::vector<Field> fields(dtype.fields().begin(), dtype.fields().end());
  std::ranges::stable_sort(fields, {}, &Field::offset);
  std::vector<std::string> entries;
  Index end = 0;
  const auto pad_to = [&](Index offset) {
    if (offset > end) entries.push_back(absl::StrCat("('', '|V", offset - end, "')"));
  };
  for (const Field& field : fields) {
    pad_to(field.offset);
    // Python reads JSON's quoting of a string.
    entries.push_back(absl::StrCat(
        "(", DumpJson(field.name), ", ",
        field.big_endian ? "'" + TypeString(field.dtype, true) + "'" : DescrLiteral(field.dtype),
        field.shape.empty() ? "" : ", " + Tuple(field.shape), ")"));
    end = std::max(end, field.offset + SizeOf(field));
  }
  pad_to(dtype.item_size());
  return absl::StrCat("[", absl::StrJoin(entries, ", "), "]");
}

DataType Packed(const DataType& dtype, std::optional<bool> big_endian) {
  if (dtype.fields().empty()) return dtype;
  std::vector<Field> fields(dtype.fields().begin(), dtype.fields().end());
  Index size = 0;
  for (Field& field : fields) {
    field.dtype = Packed(field.dtype, big_endian);
    field.offset = size;
    field.big_endian = big_endian.value_or(field.big_endian);
    size += SizeOf(field);
  }
  // Only a record of nothing but empty fields cannot be packed.
  return DataType::Record(std::move(fields), size).value_or(dtype);
}

RecordMover::RecordMover(const DataType& from, const DataType& to)
    : from_size_(from.item_size()), to_size_(to.item_size()) {
  AddRuns(from, 0, to, 0);
}

void RecordMover::AddRuns(const DataType& from, Index from_offset, const DataType& to,
                          Index to_offset) {
  for (size_t i = 0; i < from.fields().size(); ++i) {
    const Field& source = from.fields()[i];
    const Field& target = to.fields()[i];
    const Index from_start = from_offset + source.offset;
    const Index to_start = to_offset + target.offset;
    if (source.dtype == target.dtype) {
      const int unit = source.big_endian == target.big_endian ? 1 : SwapUnit(source.dtype);
      runs_.push_back({from_start, to_start, SizeOf(source), unit});
      continue;
    }
    for (Index k = 0; k < SaturatingProduct(source.shape); ++k) {
      AddRuns(source.dtype, from_start + k * source.dtype.item_size(), target.dtype,
              to_start + k * target.dtype.item_size());
    }
  }
}

void RecordMover::Move(Index count, const std::byte* from, std::byte* to) const {
  std::fill_n(to, count * to_size_, std::byte{0});
  for (Index i = 0; i < count; ++i, from += from_size_, to += to_size_) {
    for (const Run& run : runs_) {
      std::copy_n(from + run.from, run.size, to + run.to);
      if (run.swap_unit == 1) continue;
      for (Index at = run.to; at < run.to + run.size; at += run.swap_unit)
        std::reverse(to + at, to + at + run.swap_unit);
    }
  }
}

std::string RecordMover::Move(std::string_view from) const {
  std::string to(to_size_, '\0');
  Move(1, AsBytes(from).data(), AsMutableBytes(to).data());
  return to;
}

}  // namespace ixform::internal
