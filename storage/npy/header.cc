#include "ixform/storage/npy/header.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/zarr/metadata.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr Index kLongestPreamble = 12;

absl::StatusOr<std::string> ReadText(const Handle& file, ByteRange range) {
  std::string text(range.size, '\0');
  IXFORM_RETURN_IF_ERROR(file.Read({{range.offset, AsMutableBytes(text)}}));
  return text;
}

std::string RespellPunctuation(std::string_view code) {
  std::string text = absl::StrReplaceAll(
      code, {{"(", "["}, {")", "]"}, {"True", "true"}, {"False", "false"}, {" ", ""}});
  // Python 2 wrote long integers with an L.
  absl::StrReplaceAll({{"L", ""}}, &text);
  absl::StrReplaceAll({{",]", "]"}, {",}", "}"}}, &text);
  return text;
}

// The header is a Python literal, which differs from JSON in little but spelling.
absl::StatusOr<Json> ParseLiteral(std::string_view literal) {
  std::string json;
  for (size_t open = 0; (open = literal.find_first_of("'\"")) != std::string_view::npos;) {
    size_t close = open + 1;
    while (close < literal.size() && literal[close] != literal[open])
      close += literal[close] == '\\' ? 2 : 1;
    std::string text;
    if (close >= literal.size() ||
        !absl::CUnescape(literal.substr(open + 1, close - open - 1), &text)) {
      return InvalidArgument("a quoted name is malformed");
    }
    absl::StrAppend(&json, RespellPunctuation(literal.substr(0, open)), DumpJson(text));
    literal.remove_prefix(close + 1);
  }
  return ParseJson(json + RespellPunctuation(literal));
}

std::string Latin1ToUtf8(std::string_view text) {
  std::u32string wide;
  for (const unsigned char c : text) wide += c;
  return EncodeUtf8(wide);
}

}  // namespace

bool IsNpy(const Handle& file) {
  return file.size() >= kLongestPreamble &&
         ReadText(file, {0, std::ssize(kMagic)}).value_or("") == kMagic;
}

absl::StatusOr<RawLayout> ReadNpyHeader(const Handle& file) {
  IXFORM_ASSIGN_OR_RETURN(const std::string preamble,
                          ReadText(file, {0, std::min(file.size(), kLongestPreamble)}));
  if (file.size() < kLongestPreamble || !preamble.starts_with(kMagic))
    return InvalidArgument("it is not a .npy file");
  const int version = Load<uint8_t>(&preamble[6]);
  if (version < 1 || version > 3)
    return Unsupported("version ", version, " of .npy is not supported");
  const ByteRange range = version == 1 ? ByteRange{10, Load<uint16_t>(&preamble[8])}
                                       : ByteRange{12, Load<uint32_t>(&preamble[8])};
  if (range.end() > file.size()) return InvalidArgument("the .npy header is cut short");
  if (range.size > kMaxMetadataBytes)
    return InvalidArgument("the .npy header is past the limit of ", kMaxMetadataBytes, " bytes");
  IXFORM_ASSIGN_OR_RETURN(const std::string literal, ReadText(file, range));
  IXFORM_ASSIGN_OR_RETURN(
      const Json fields,
      At(ParseLiteral(version < 3 ? Latin1ToUtf8(literal) : literal), "the .npy header"));
  RawLayout header{.offset = range.end()};
  IXFORM_ASSIGN_OR_RETURN(header.shape, ParseSizes(Member(fields, "shape"), "shape"));
  IXFORM_ASSIGN_OR_RETURN(header.dtype, ParseDescr(Member(fields, "descr")));
  const Json& fortran_order = Member(fields, "fortran_order");
  if (!fortran_order.is_boolean() || header.dtype.is_variable_length())
    return InvalidArgument("the .npy header is malformed");
  header.fortran_order = fortran_order == true;
  if (ToText(Member(fields, "descr")).starts_with('>')) header.swap_unit = SwapUnit(header.dtype);
  const Index needed = SaturatingProduct(header.shape, header.dtype.item_size());
  if (const Index size = file.size() - header.offset; size < needed)
    return InvalidArgument("it has ", size, " bytes of data, but its shape needs ", needed);
  return header;
}

std::string FormatNpyHeader(const DataType& dtype, IndexSpan shape) {
  constexpr size_t kAlignment = 64;
  std::string text = absl::StrCat("{'descr': ", DescrLiteral(dtype),
                                  ", 'fortran_order': False, 'shape': ", Tuple(shape), ", }");
  // Version 1 has a length of 16 bits, and no UTF-8.
  const bool is_plain = text.size() + kAlignment <= UINT16_MAX &&
                        std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  const size_t length_bytes = is_plain ? 2 : 4;
  const size_t preamble = kMagic.size() + 2 + length_bytes;
  text.resize(CeilDiv(preamble + text.size() + 1, kAlignment) * kAlignment - preamble, ' ');
  text.back() = '\n';
  const size_t length = text.size();
  return absl::StrCat(kMagic, std::string_view(is_plain ? "\1" : "\3", 2),
                      std::string_view(reinterpret_cast<const char*>(&length), length_bytes), text);
}

}  // namespace ixform::internal
