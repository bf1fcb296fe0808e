#include "ixform/storage/zip/directory.h"

#include <libdeflate.h>

#include <algorithm>
#include <optional>

#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/transform/internal/status.h"
#include "utf8.h"

namespace ixform::internal {
namespace {

constexpr Index kMaxDirectoryBytes = Index{1} << 30;

constexpr size_t kEndBytes = 22;
constexpr size_t kLocatorBytes = 20;
constexpr size_t kEnd64Bytes = 56;
constexpr size_t kEntryBytes = 46;
constexpr size_t kLongestComment = 0xffff;

// A 32-bit field with this value has its true one in the Zip64 record.
constexpr std::uint64_t kInZip64 = 0xffffffff;

absl::Status Damaged(std::string_view what) { return DataLoss("zip: ", what); }

// The end of a file, which holds the whole directory of a small one.
class Tail {
 public:
  explicit Tail(const Handle& file) : file_(file) {}

  absl::Status Fetch() {
    constexpr Index kMost = kEnd64Bytes + kLocatorBytes + kEndBytes + kLongestComment;
    text_.resize(std::min(kMost, file_.size()));
    return file_.Read({{offset(), AsMutableBytes(text_)}});
  }

  std::string_view text() const { return text_; }

  absl::StatusOr<std::string> Read(std::uint64_t start, std::uint64_t size) const {
    const auto total = static_cast<std::uint64_t>(file_.size());
    if (start > total || size > total - start)
      return Damaged("the directory lies outside the file");
    if (size > kMaxDirectoryBytes) {
      return DataLoss("zip: the directory is past the limit of ", kMaxDirectoryBytes, " bytes");
    }
    if (static_cast<Index>(start) >= offset()) return text_.substr(start - offset(), size);
    std::string bytes(size, '\0');
    IXFORM_RETURN_IF_ERROR(file_.Read({{static_cast<Index>(start), AsMutableBytes(bytes)}}));
    return bytes;
  }

 private:
  Index offset() const { return file_.size() - std::ssize(text_); }

  const Handle& file_;
  std::string text_;
};

// A comment may hold the signature too, so a record whose comment ends with the file comes first.
std::optional<size_t> FindEnd(std::string_view tail) {
  std::optional<size_t> last;
  for (size_t at = tail.size(); at-- > 0;) {
    const std::string_view record = tail.substr(at);
    if (record.size() < kEndBytes || !record.starts_with("PK\5\6")) continue;
    if (kEndBytes + ZipField(record, 20, 2) == record.size()) return at;
    if (!last) last = at;
  }
  return last;
}

absl::StatusOr<std::string> ReadRecords(const Handle& file) {
  Tail tail(file);
  IXFORM_RETURN_IF_ERROR(tail.Fetch());
  const std::optional<size_t> at = FindEnd(tail.text());
  if (!at) return Damaged("the file has no directory: it is cut short, or still being written");
  if (*at >= kLocatorBytes && tail.text().substr(*at - kLocatorBytes).starts_with("PK\6\7")) {
    const std::string_view locator = tail.text().substr(*at - kLocatorBytes);
    if (ZipField(locator, 16, 4) > 1) return Unsupported("zip: the archive is in several files");
    IXFORM_ASSIGN_OR_RETURN(const std::string end, tail.Read(ZipField(locator, 8, 8), kEnd64Bytes));
    if (!end.starts_with("PK\6\6")) return Damaged("the Zip64 record is missing");
    return tail.Read(ZipField(end, 48, 8), ZipField(end, 40, 8));
  }
  const std::string_view end = tail.text().substr(*at);
  if (ZipField(end, 4, 2) != 0) return Unsupported("zip: the archive is in several files");
  return tail.Read(ZipField(end, 16, 4), ZipField(end, 12, 4));
}

// Empty if there is none.
std::string_view ExtraField(std::string_view extra, std::uint64_t id) {
  while (extra.size() >= 4) {
    const std::string_view field = extra.substr(4, ZipField(extra, 2, 2));
    if (ZipField(extra, 0, 2) == id) return field;
    extra.remove_prefix(4 + field.size());
  }
  return {};
}

std::string FromCodePage437(std::string_view text) {
  constexpr std::u16string_view kUpperHalf =
      u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒ"
      u"áíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
      u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀"
      u"αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0";
  std::u16string wide;
  for (const unsigned char byte : text) wide += byte < 128 ? byte : kUpperHalf[byte - 128];
  return utf8::utf16to8(wide);
}

std::string NameOf(std::string_view stored, std::string_view extra) {
  constexpr std::uint64_t kUnicodePath = 0x7075;
  constexpr size_t kBeforeUnicodeName = 5;
  std::string name(stored);
  // A field with another name's checksum is left over from before the entry was renamed.
  if (const std::string_view field = ExtraField(extra, kUnicodePath);
      field.size() > kBeforeUnicodeName && field[0] == 1 &&
      ZipField(field, 1, 4) == libdeflate_crc32(0, stored.data(), stored.size())) {
    name = field.substr(kBeforeUnicodeName);
  } else if (!utf8::is_valid(name)) {
    // Many tools write UTF-8 without saying so. What is not that is in the format's own encoding.
    name = FromCodePage437(name);
  }
  // Windows tools write backslashes.
  std::ranges::replace(name, '\\', '/');
  return std::string(absl::StripPrefix(name, "./"));
}

absl::StatusOr<ZipEntry> EntryOf(std::string_view record, std::string_view extra) {
  std::uint64_t size = ZipField(record, 24, 4);
  std::uint64_t stored_size = ZipField(record, 20, 4);
  std::uint64_t offset = ZipField(record, 42, 4);
  std::string_view wide = ExtraField(extra, 1);
  for (std::uint64_t* value : {&size, &stored_size, &offset}) {
    if (*value == kInZip64 && wide.size() >= 8) {
      *value = ZipField(wide, 0, 8);
      wide.remove_prefix(8);
    }
    if (*value > kMaxFiniteIndex / 2) return Damaged("an entry has an impossible size or place");
  }
  return ZipEntry{.header_offset = static_cast<Index>(offset),
                  .stored_size = static_cast<Index>(stored_size),
                  .size = static_cast<Index>(size),
                  .checksum = static_cast<std::uint32_t>(ZipField(record, 16, 4)),
                  .method = static_cast<std::uint16_t>(ZipField(record, 10, 2)),
                  .flags = static_cast<std::uint16_t>(ZipField(record, 8, 2)),
                  .name_size = static_cast<std::uint16_t>(ZipField(record, 28, 2))};
}

}  // namespace

absl::StatusOr<ZipDirectory> ReadZipDirectory(const Handle& file) {
  IXFORM_ASSIGN_OR_RETURN(const std::string records, ReadRecords(file));
  ZipDirectory directory;
  // The count of entries is of no use: some writers let it wrap around.
  for (std::string_view rest = records; !rest.empty() && !rest.starts_with("PK\5\5");) {
    if (rest.size() < kEntryBytes || !rest.starts_with("PK\1\2")) {
      return Damaged("the directory is damaged");
    }
    const size_t name_size = ZipField(rest, 28, 2);
    const size_t extra_size = ZipField(rest, 30, 2);
    const size_t size = kEntryBytes + name_size + extra_size + ZipField(rest, 32, 2);
    if (size > rest.size()) return Damaged("the directory ends inside an entry");
    const std::string_view extra = rest.substr(kEntryBytes + name_size, extra_size);
    std::string name = NameOf(rest.substr(kEntryBytes, name_size), extra);
    if (!name.empty() && !name.ends_with('/') && !name.starts_with("__MACOSX/")) {
      // Of two entries with one name, the later is the newer.
      IXFORM_ASSIGN_OR_RETURN(directory[std::move(name)], EntryOf(rest, extra));
    }
    rest.remove_prefix(size);
  }
  return directory;
}

std::uint64_t ZipField(std::string_view record, size_t offset, size_t size) {
  std::uint64_t value = 0;
  for (size_t i = size; i-- > 0;)
    value = value << 8 | static_cast<unsigned char>(record[offset + i]);
  return value;
}

}  // namespace ixform::internal
