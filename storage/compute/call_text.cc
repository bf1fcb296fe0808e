#include "ixform/storage/compute/call_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool TakeToken(std::string_view& text, std::string_view token) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return absl::ConsumePrefix(&text, token);
}

absl::Status Expected(std::string_view what, std::string_view text) {
  if (text.empty()) return InvalidArgument("expected ", what, " where the text ends");
  return InvalidArgument("expected ", what, " before \"", absl::CHexEscape(text.substr(0, 20)),
                         "\"");
}

std::string_view TakeWord(std::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const std::string_view word = text.substr(0, text.find_first_of(",:=()[]{}'\" \t\n"));
  text.remove_prefix(word.size());
  return word;
}

// Reads items with commas between them, up to and including `close`. Returns the number of commas.
absl::StatusOr<Index> Items(std::string_view& text, std::string_view close, auto&& read_item) {
  Index commas = 0;
  for (; !TakeToken(text, close); ++commas) {
    IXFORM_RETURN_IF_ERROR(read_item());
    if (TakeToken(text, close)) break;
    if (!TakeToken(text, ",")) return Expected(absl::StrCat("',' or '", close, "'"), text);
  }
  return commas;
}

absl::StatusOr<Json> Scalar(std::string_view& text, bool may_be_slice = true);

// What follows the word in "slice(2, 8)".
absl::StatusOr<Json> SliceOf(std::string_view& text) {
  if (!TakeToken(text, "(")) return Expected("'('", text);
  Json parts = Json::array();
  const auto read_part = [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(parts.emplace_back(), Scalar(text, /*may_be_slice=*/false));
    return absl::OkStatus();
  };
  IXFORM_RETURN_IF_ERROR(Items(text, ")", read_part).status());
  if (parts.empty() || parts.size() > 3) return InvalidArgument("a slice has one to three parts");
  if (parts.size() == 1) parts.insert(parts.begin(), nullptr);
  if (parts.size() == 2) parts.push_back(nullptr);
  return Json{{"slice", parts}};
}

absl::StatusOr<Json> Scalar(std::string_view& text, bool may_be_slice) {
  for (const std::string_view quote : {"'", "\""}) {
    if (!TakeToken(text, quote)) continue;
    const size_t end = text.find(quote);
    if (end == std::string_view::npos) return Expected("a closing quote", "");
    return Json(std::exchange(text, text.substr(end + 1)).substr(0, end));
  }
  std::string_view word = TakeWord(text);
  if (word.empty()) return Expected("a value", text);
  if (!absl::ConsumePrefix(&word, "np.")) absl::ConsumePrefix(&word, "numpy.");
  if (word == "slice" && may_be_slice) return SliceOf(text);
  if (word == "None") return Json();
  if (word == "True" || word == "False") return Json(word == "True");
  if (int64_t integer = 0; absl::SimpleAtoi(word, &integer)) return Json(integer);
  if (double real = 0; absl::SimpleAtod(word, &real)) return Json(real);
  return Json(word);
}

absl::StatusOr<Json> Value(std::string_view& text, int depth) {
  if (depth > kMaxRank) return InvalidArgument("lists are nested past the limit of ", kMaxRank);
  if (TakeToken(text, "{")) {
    Json object = Json::object();
    const auto read_entry = [&]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(const Json key, Scalar(text));
      if (!key.is_string()) return Expected("a label in quotes", text);
      if (!TakeToken(text, ":")) return Expected("':'", text);
      IXFORM_ASSIGN_OR_RETURN(object[ToText(key)], Value(text, depth + 1));
      return absl::OkStatus();
    };
    IXFORM_RETURN_IF_ERROR(Items(text, "}", read_entry).status());
    return object;
  }
  const bool is_tuple = TakeToken(text, "(");
  if (!is_tuple && !TakeToken(text, "[")) return Scalar(text);
  Json list = Json::array();
  const auto read_item = [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(list.emplace_back(), Value(text, depth + 1));
    return absl::OkStatus();
  };
  IXFORM_ASSIGN_OR_RETURN(const Index commas, Items(text, is_tuple ? ")" : "]", read_item));
  return is_tuple && commas == 0 && list.size() == 1 ? list[0] : list;
}

// The length of the group in brackets at the front of `text`, or all of it if that does not end.
size_t BracketedLength(std::string_view text) {
  int open = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '[') ++open;
    if (text[i] == ']' && --open == 0) return i + 1;
    if (text[i] == '\'' || text[i] == '"') i = std::min(text.find(text[i], i + 1), text.size() - 1);
  }
  return text.size();
}

absl::Status ReadArgument(std::string_view& text, TextStep& step) {
  std::string_view after = text;
  const std::string name(TakeWord(after));
  if (!TakeToken(after, "=")) {
    if (!step.keywords.empty()) return Expected("an argument with a name", text);
    IXFORM_ASSIGN_OR_RETURN(step.positional.emplace_back(), Value(text, 0));
    return absl::OkStatus();
  }
  if (std::ranges::count(step.keywords, name, &TextStep::Keyword::name) != 0)
    return InvalidArgument("the argument ", name, " is given twice");
  text = after;
  IXFORM_ASSIGN_OR_RETURN(Json value, Value(text, 0));
  step.keywords.push_back({name, std::move(value)});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextStep> ConsumeStep(std::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const std::string_view start = text;
  TextStep step;
  if (TakeToken(text, ".")) {
    while (!text.empty() && (absl::ascii_isalnum(text[0]) || text[0] == '_')) {
      step.name.push_back(text[0]);
      text.remove_prefix(1);
    }
    if (step.name.empty()) return Expected("a name", text);
  } else if (!text.starts_with('[')) {
    return Expected("'[' or '.'", text);
  }
  const bool has_subscript = step.name.empty() || step.name == "oindex" || step.name == "vindex";
  if (has_subscript) {
    text = absl::StripLeadingAsciiWhitespace(text);
    std::string_view key = text;
    text.remove_prefix(BracketedLength(text));
    if (Json list = Value(key, 0).value_or(Json()); list.is_array())
      step.positional = std::move(list.get_ref<Json::array_t&>());
  } else if (TakeToken(text, "(")) {
    IXFORM_RETURN_IF_ERROR(
        At(Items(text, ")", [&] { return ReadArgument(text, step); }).status(), step.name));
  }
  step.text = start.substr(0, start.size() - text.size());
  text = absl::StripLeadingAsciiWhitespace(text);
  return step;
}

absl::StatusOr<Json> TextStep::Bind(absl::Span<const std::string_view> names) const {
  Json arguments = Json::object();
  bool fits = positional.size() <= names.size();
  for (size_t i = 0; fits && i < positional.size(); ++i) arguments[names[i]] = positional[i];
  for (const Keyword& keyword : keywords) {
    fits &= std::ranges::count(names, keyword.name) != 0 && !arguments.contains(keyword.name);
    arguments[keyword.name] = keyword.value;
  }
  if (fits) return arguments;
  return InvalidArgument("its arguments are (", absl::StrJoin(names, ", "), "), each once");
}

absl::StatusOr<Json> ConsumeValue(std::string_view& text) { return Value(text, 0); }

}  // namespace ixform::internal
