#include "ixform/storage/base/json_text.h"

#include <cmath>

#include "absl/numeric/int128.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "ixform/storage/base/limits.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// nlohmann_json has no spelling for numbers that are not finite, so they pass through it as strings
// that start with this.
constexpr std::string_view kMarker("\0ixform:", 8);
constexpr std::string_view kEscapedMarker = "\\u0000ixform:";
constexpr std::string_view kNotFinite[] = {"NaN", "Infinity", "-Infinity"};

std::string Quoted(std::string_view word) { return absl::StrCat("\"", kEscapedMarker, word, "\""); }

// Calls visit(i, depth) for each character outside strings, until it returns false. `depth` counts
// the brackets that are open after that character.
void ScanOutsideStrings(std::string_view text, auto&& visit) {
  bool in_string = false;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      i += c == '\\' ? 1 : 0;
      continue;
    }
    depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
    if (!visit(i, depth)) return;
  }
}

// Python writes half of a surrogate pair for a byte of a file's name that is no UTF-8. Each becomes
// U+FFFD, which takes as many characters. Empty if there is none.
std::string WithoutLoneSurrogates(std::string_view text) {
  constexpr size_t kEscape = 6;
  const auto is_half = [&](size_t at, std::string_view digits) {
    return at + kEscape <= text.size() && text.substr(at, 2) == "\\u" &&
           (text[at + 2] == 'd' || text[at + 2] == 'D') &&
           digits.find(text[at + 3]) != std::string_view::npos;
  };
  std::string mended;
  for (size_t at = text.find('\\'); at < text.size(); at = text.find('\\', at + 2)) {
    if (is_half(at, "89abAB") && is_half(at + kEscape, "cdefCDEF")) {
      at += kEscape;
    } else if (is_half(at, "89abcdefABCDEF")) {
      if (mended.empty()) mended = text;
      mended.replace(at, kEscape, "\\ufffd");
    }
  }
  return mended;
}

void ForEachLeaf(Json& value, auto&& visit) {
  if (!value.is_structured()) return visit(value);
  for (Json& child : value) ForEachLeaf(child, visit);
}

}  // namespace

absl::StatusOr<Json> ParseJson(std::string_view text, Index most_bytes) {
  if (static_cast<Index>(text.size()) > most_bytes) {
    return InvalidArgument(text.size(), " bytes of JSON are past the limit of ", most_bytes);
  }
  const std::string mended = WithoutLoneSurrogates(text);
  if (!mended.empty()) text = mended;
  std::string quoted;
  size_t copied = 0;
  bool too_deep = false;
  ScanOutsideStrings(text, [&](size_t i, int depth) {
    for (const std::string_view word : kNotFinite) {
      if (i < copied || text[i] != word[0] || !text.substr(i).starts_with(word)) continue;
      absl::StrAppend(&quoted, text.substr(copied, i - copied), Quoted(word));
      copied = i + word.size();
    }
    too_deep = depth > kMaxMetadataDepth;
    return !too_deep;
  });
  if (too_deep) return InvalidArgument("the JSON is nested past the limit of ", kMaxMetadataDepth);
  return NoThrow([&]() -> absl::StatusOr<Json> {
    if (copied == 0) return Json::parse(text);
    Json parsed = Json::parse(quoted.append(text.substr(copied)));
    ForEachLeaf(parsed, [](Json& leaf) {
      if (const std::string word = ToText(leaf); word.starts_with(kMarker)) {
        leaf = ToReal(word.substr(kMarker.size())).value_or(NAN);
      }
    });
    return parsed;
  });
}

std::string DumpJson(const Json& value, int indent) {
  Json marked = value;
  ForEachLeaf(marked, [](Json& leaf) {
    if (!leaf.is_number_float() || std::isfinite(leaf.get<double>())) return;
    leaf = absl::StrCat(kMarker, kNotFinite[std::isnan(leaf.get<double>()) ? 0 : leaf > 0 ? 1 : 2]);
  });
  std::string text = marked.dump(indent, ' ', false, Json::error_handler_t::replace);
  for (const std::string_view word : kNotFinite) absl::StrReplaceAll({{Quoted(word), word}}, &text);
  return text;
}

bool SameJson(const Json& a, const Json& b) { return a == b || DumpJson(a) == DumpJson(b); }

std::string Brief(const Json& value) {
  constexpr size_t kLongest = 80;
  const std::string text = DumpJson(value);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

const Json& Member(const Json& object, std::string_view key) {
  static const Json* const null = new Json;
  const auto found = object.find(key);
  return found == object.end() ? *null : *found;
}

std::optional<Wide> ToInteger(const Json& value) {
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (absl::int128 exact; absl::SimpleAtoi(ToText(value), &exact)) return static_cast<Wide>(exact);
  const std::optional<double> real = ToReal(value);
  if (real && std::abs(*real) < 0x1p65 && std::trunc(*real) == *real)
    return static_cast<Wide>(*real);
  return std::nullopt;
}

std::optional<double> ToReal(const Json& value) {
  if (value.is_number()) return value.get<double>();
  const std::string text = ToText(value);
  if (value == true || absl::EqualsIgnoreCase(text, "true")) return 1;
  if (value == false || absl::EqualsIgnoreCase(text, "false")) return 0;
  double parsed = 0;
  return absl::SimpleAtod(text, &parsed) ? std::optional(parsed) : std::nullopt;
}

std::string ToText(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

int IntegerOption(const Json& options, std::string_view key, int fallback) {
  const std::optional<Wide> value = ToInteger(Member(options, key));
  return value && *value == static_cast<int>(*value) ? static_cast<int>(*value) : fallback;
}

}  // namespace ixform::internal
