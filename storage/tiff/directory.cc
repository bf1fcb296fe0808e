#include "ixform/storage/tiff/directory.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

enum class Number : std::uint8_t { kUnsigned, kSigned, kReal, kFraction };

struct FieldType {
  int size = 0;  // 0 for a type that TIFF does not define.
  Number number = Number::kUnsigned;
};

FieldType TypeOf(const Field& field) {
  using enum Number;
  constexpr FieldType kTypes[] = {{},
                                  {1},
                                  {1},
                                  {2},
                                  {4},
                                  {8, kFraction},
                                  {1, kSigned},
                                  {1},
                                  {2, kSigned},
                                  {4, kSigned},
                                  {8, kFraction},
                                  {4, kReal},
                                  {8, kReal},
                                  {4},
                                  {},
                                  {},
                                  {8},
                                  {8, kSigned},
                                  {8}};
  return field.type < std::size(kTypes) ? kTypes[field.type] : FieldType();
}

uint64_t LoadBits(const char* from, int size, bool big_endian) {
  uint64_t bits = 0;
  for (int i = 0; i < size; ++i)
    bits = bits << 8 | static_cast<uint8_t>(from[big_endian ? i : size - 1 - i]);
  return bits;
}

// A value that no file could hold stays small enough to add to another.
Index LoadSize(const char* from, int size, bool big_endian) {
  return static_cast<Index>(std::min(LoadBits(from, size, big_endian), uint64_t{1} << 58));
}

double LoadNumber(const char* from, FieldType type, bool big_endian) {
  const uint64_t bits = LoadBits(from, type.size, big_endian);
  if (type.number == Number::kReal)
    return type.size == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                          : std::bit_cast<double>(bits);
  if (type.number == Number::kFraction) {
    const auto below = static_cast<double>(LoadBits(from + 4, 4, big_endian));
    return below == 0 ? 0 : static_cast<double>(LoadBits(from, 4, big_endian)) / below;
  }
  const int spare = 64 - 8 * type.size;
  return type.number == Number::kSigned
             ? static_cast<double>(static_cast<int64_t>(bits << spare) >> spare)
             : static_cast<double>(bits);
}

absl::Status CheckInside(const Field& field, const Handle& file) {
  if (field.is_inline || field.offset + field.count * TypeOf(field).size <= file.size())
    return absl::OkStatus();
  return DataLoss("the ", field.count, " values of tag ", static_cast<int>(field.tag),
                  " pass the end of the file");
}

absl::Status CheckWhole(const Field& field) {
  const Number number = TypeOf(field).number;
  if (number == Number::kUnsigned || number == Number::kSigned) return absl::OkStatus();
  return DataLoss("tag ", static_cast<int>(field.tag), " does not hold integers");
}

absl::StatusOr<std::string> ReadUpTo(const Handle& file, Index offset, Index size) {
  std::string bytes(std::clamp<Index>(file.size() - offset, 0, size), '\0');
  if (!bytes.empty()) IXFORM_RETURN_IF_ERROR(file.Read({{offset, AsMutableBytes(bytes)}}));
  return bytes;
}

}  // namespace

bool HasSignature(const Handle& file) { return Header::Read(file).ok(); }

absl::StatusOr<Header> Header::Read(const Handle& file) {
  IXFORM_ASSIGN_OR_RETURN(const std::string bytes, ReadUpTo(file, 0, 16));
  Header header{.big_endian = bytes.starts_with("MM")};
  if (bytes.size() >= 8 && (header.big_endian || bytes.starts_with("II"))) {
    const uint64_t version = LoadBits(&bytes[2], 2, header.big_endian);
    header.is_big = version == 43 && bytes.size() == 16;
    const int word = header.is_big ? 8 : 4;
    header.first_directory = LoadSize(&bytes[word], word, header.big_endian);
    if (header.is_big || version == 42) return header;
  }
  return DataLoss("it does not start as a TIFF file does");
}

absl::StatusOr<std::string> Field::AsStored(const Handle& file) const {
  const Index size = count * TypeOf(*this).size;
  if (is_inline) return std::string(held.data(), size);
  IXFORM_RETURN_IF_ERROR(CheckInside(*this, file));
  if (size > kMaxMetadataBytes) {
    return DataLoss("tag ", static_cast<int>(tag), " has ", size, " bytes, past the limit of ",
                    kMaxMetadataBytes);
  }
  return ReadUpTo(file, offset, size);
}

absl::StatusOr<std::string> Field::Text(const Handle& file) const {
  IXFORM_ASSIGN_OR_RETURN(std::string text, AsStored(file));
  text.resize(std::min(text.size(), text.find('\0')));
  absl::StripAsciiWhitespace(&text);
  return text;
}

absl::StatusOr<std::vector<Index>> Field::Integers(const Handle& file) const {
  constexpr Index kMost = Index{1} << 20;
  if (count > kMost) {
    return DataLoss("tag ", static_cast<int>(tag), " has ", count, " values, past the limit of ",
                    kMost);
  }
  IXFORM_RETURN_IF_ERROR(CheckWhole(*this));
  IXFORM_ASSIGN_OR_RETURN(const std::string bytes, AsStored(file));
  const int size = TypeOf(*this).size;
  std::vector<Index> values(count);
  for (Index i = 0; i < count; ++i) values[i] = LoadSize(&bytes[i * size], size, big_endian);
  return values;
}

absl::StatusOr<std::vector<double>> Field::Reals(const Handle& file) const {
  IXFORM_ASSIGN_OR_RETURN(const std::string bytes, AsStored(file));
  const FieldType stored = TypeOf(*this);
  std::vector<double> values(count);
  for (Index i = 0; i < count; ++i)
    values[i] = LoadNumber(&bytes[i * stored.size], stored, big_endian);
  return values;
}

absl::StatusOr<Index> Field::IntegerOr(const Handle& file, Index fallback) const {
  if (count == 0) return fallback;
  IXFORM_RETURN_IF_ERROR(CheckWhole(*this));
  if (is_inline) return LoadSize(held.data(), TypeOf(*this).size, big_endian);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> first, IntegersAt(file, {0}, 0));
  return first[0];
}

absl::StatusOr<std::vector<Index>> Field::IntegersAt(const Handle& file, IndexSpan positions,
                                                     Index gap) const {
  IXFORM_RETURN_IF_ERROR(CheckWhole(*this));
  IXFORM_RETURN_IF_ERROR(CheckInside(*this, file));
  const int size = TypeOf(*this).size;
  std::vector<ByteRange> ranges;
  ranges.reserve(positions.size());
  for (const Index position : positions) {
    if (position >= count)
      return DataLoss("tag ", static_cast<int>(tag), " has only ", count, " values");
    ranges.push_back({position * size, size});
  }
  MergeRanges(gap, ranges);

  std::vector<std::string> parts(ranges.size());
  std::vector<ReadRequest> requests;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (is_inline) {
      parts[i].assign(&held[ranges[i].offset], ranges[i].size);
    } else {
      parts[i].resize(ranges[i].size);
      requests.push_back({offset + ranges[i].offset, AsMutableBytes(parts[i])});
    }
  }
  if (!requests.empty()) IXFORM_RETURN_IF_ERROR(file.Read(requests));

  std::vector<Index> values;
  values.reserve(positions.size());
  for (const Index position : positions) {
    const auto range = std::ranges::upper_bound(ranges, position * size, {}, &ByteRange::end);
    const std::string& part = parts[range - ranges.begin()];
    values.push_back(LoadSize(&part[position * size - range->offset], size, big_endian));
  }
  return values;
}

absl::StatusOr<Directory> Directory::Read(const Handle& file, const Header& header, Index offset) {
  constexpr Index kUsualBytes = 512;
  const bool big_endian = header.big_endian;
  const int word = header.is_big ? 8 : 4;
  const int count_size = header.is_big ? 8 : 2;
  const int field_size = 4 + 2 * word;
  const auto cut_short = [&] {
    return DataLoss("the directory at byte ", offset, " passes the end of the file, which has ",
                    file.size(), " bytes");
  };
  IXFORM_ASSIGN_OR_RETURN(std::string bytes, ReadUpTo(file, offset, kUsualBytes));
  if (std::ssize(bytes) < count_size) return cut_short();
  const Index count = LoadSize(bytes.data(), count_size, big_endian);
  if (count > kMaxFields) {
    return DataLoss("the directory at byte ", offset, " has ", count, " tags, past the limit of ",
                    kMaxFields);
  }
  const Index end = count_size + count * field_size;
  if (end + word > std::ssize(bytes)) {
    IXFORM_ASSIGN_OR_RETURN(bytes, ReadUpTo(file, offset, end + word));
  }
  if (end + word > std::ssize(bytes)) return cut_short();

  Directory directory{.offset = offset, .next = LoadSize(&bytes[end], word, big_endian)};
  directory.fields.reserve(count);
  for (Index at = count_size; at < end; at += field_size) {
    const char* value = &bytes[at + 4 + word];
    Field field{.tag = static_cast<Tag>(LoadBits(&bytes[at], 2, big_endian)),
                .type = static_cast<uint16_t>(LoadBits(&bytes[at + 2], 2, big_endian)),
                .big_endian = big_endian,
                .count = LoadSize(&bytes[at + 4], word, big_endian),
                .offset = LoadSize(value, word, big_endian)};
    // TIFF 6.0 tells readers to skip a type that they do not know.
    if (TypeOf(field).size == 0) continue;
    field.is_inline = field.count * TypeOf(field).size <= word;
    std::copy_n(value, word, field.held.begin());
    directory.fields.push_back(field);
  }
  return directory;
}

Field Directory::Find(Tag tag, int nth) const {
  for (const Field& field : fields) {
    if (field.tag == tag && nth-- == 0) return field;
  }
  return {.tag = tag};
}

}  // namespace ixform::internal::tiff
