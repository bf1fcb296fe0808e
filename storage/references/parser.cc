#include "ixform/storage/references/parser.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr size_t kLongestExpansion = 16 << 10;

using Variables = absl::flat_hash_map<std::string, std::string>;

bool HasJinja(std::string_view text) {
  return absl::StrContains(text, "{{") || absl::StrContains(text, "{%") ||
         absl::StrContains(text, "{#");
}

absl::Status NotPlain() {
  return Unsupported("a template uses more of Jinja than {{name}}; save the references expanded");
}

absl::StatusOr<std::string> Substitute(std::string_view text, const Variables& variables) {
  std::string result;
  while (true) {
    const size_t open = text.find("{{");
    if (HasJinja(text.substr(0, open))) return NotPlain();
    result += text.substr(0, open);
    if (result.size() > kLongestExpansion) {
      return InvalidArgument("a key or URL is past the limit of ", kLongestExpansion, " bytes");
    }
    if (open == std::string_view::npos) return result;
    const size_t close = text.find("}}", open);
    if (close == std::string_view::npos) return NotPlain();
    const std::string_view name =
        absl::StripAsciiWhitespace(text.substr(open + 2, close - open - 2));
    const auto found = variables.find(name);
    if (found == variables.end()) {
      const auto is_of_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
      if (!std::ranges::all_of(name, is_of_name)) return NotPlain();
      return InvalidArgument("no template or dimension is named ", Brief(std::string(name)));
    }
    if (HasJinja(found->second)) return NotPlain();
    result += found->second;
    text.remove_prefix(close + 2);
  }
}

absl::StatusOr<Index> ToIndex(const Json& value, Index least) {
  const std::optional<Wide> number = value.is_boolean() ? std::nullopt : ToInteger(value);
  if (!number || *number < least || *number > kMaxFiniteIndex / 2) {
    return InvalidArgument(Brief(value), " is not a whole number in range");
  }
  return static_cast<Index>(*number);
}

// The values of one variable of a generator: a list, or else Python's range.
struct Values {
  static absl::StatusOr<Values> Parse(const std::string& name, const Json& json) {
    constexpr Index kLeast = -kMaxFiniteIndex / 2;
    Values values{.name = name};
    if (json.is_array()) {
      values.list = &json;
      values.count = std::ssize(json);
      return values;
    }
    for (const auto& [key, value] : {std::pair("start", &values.start), {"step", &values.step}}) {
      if (Member(json, key).is_null()) continue;
      IXFORM_ASSIGN_OR_RETURN(*value, At(ToIndex(Member(json, key), kLeast), key));
    }
    IXFORM_ASSIGN_OR_RETURN(const Index stop, At(ToIndex(Member(json, "stop"), kLeast), "stop"));
    if (values.step == 0) return InvalidArgument("the step is 0");
    const Index span = values.step > 0 ? stop - values.start : values.start - stop;
    values.count = span <= 0 ? 0 : (span - 1) / std::abs(values.step) + 1;
    return values;
  }

  std::string TextAt(Index i) const {
    if (list == nullptr) return absl::StrCat(start + i * step);
    const Json& value = (*list)[i];
    return value.is_string() ? ToText(value) : DumpJson(value);
  }

  std::string name;
  const Json* list = nullptr;
  Index start = 0;
  Index step = 1;
  Index count = 0;
};

class Parser {
 public:
  absl::StatusOr<ReferenceSet> Parse(const Json& document) && {
    if (!document.is_object()) return InvalidArgument("the references are not a JSON object");
    // In version 0 this would be a key, whose value is no number but may be any text.
    const Json& version = Member(document, "version");
    const bool is_version_1 =
        version == 1 || (version == "1" && Member(document, "refs").is_object());
    if (version.is_number() && !is_version_1)
      return Unsupported("references of version ", Brief(version), " are unknown");
    IXFORM_RETURN_IF_ERROR(is_version_1 ? AddVersion1(document) : AddAll(document));
    return std::move(set_);
  }

 private:
  absl::Status AddVersion1(const Json& document) {
    const Json& templates = Member(document, "templates");
    const Json& generators = Member(document, "gen");
    const Json& listed = Member(document, "refs");
    if (!templates.is_null() && !templates.is_object()) {
      return InvalidArgument("\"templates\" is not an object");
    }
    if (!generators.is_null() && !generators.is_array()) {
      return InvalidArgument("\"gen\" is not a list");
    }
    if (!listed.is_null() && !listed.is_object()) {
      return InvalidArgument("\"refs\" is not an object");
    }
    variables_.emplace();
    for (const auto& [name, text] : templates.items()) {
      if (!text.is_string()) return InvalidArgument("the template ", Brief(name), " is no string");
      (*variables_)[name] = ToText(text);
    }
    IXFORM_RETURN_IF_ERROR(AddAll(listed));
    for (const Json& generator : generators) {
      IXFORM_RETURN_IF_ERROR(At(Generate(generator), "\"gen\""));
    }
    return absl::OkStatus();
  }

  absl::Status AddAll(const Json& listed) {
    for (const auto& [key, value] : listed.items()) {
      const absl::Status status = Add(key, value);
      if (!status.ok()) return At(status, "the reference ", Brief(key));
    }
    return absl::OkStatus();
  }

  absl::Status Add(const std::string& key, const Json& value) {
    if (value.is_object()) return AddBytes(key, DumpJson(value));
    if (value.is_string()) {
      std::string_view text = value.get_ref<const std::string&>();
      if (!absl::ConsumePrefix(&text, "base64:")) return AddBytes(key, std::string(text));
      std::string bytes;
      if (!absl::Base64Unescape(text, &bytes)) return InvalidArgument("it is not base64");
      return AddBytes(key, std::move(bytes));
    }
    if (!value.is_array() || (value.size() != 1 && value.size() != 3) || !value[0].is_string()) {
      return InvalidArgument("it is not data, [url] or [url, offset, length]");
    }
    std::string target = ToText(value[0]);
    if (variables_) {
      IXFORM_ASSIGN_OR_RETURN(target, Substitute(target, *variables_));
    }
    if (value.size() == 1) return AddReference(key, target, std::nullopt);
    IXFORM_ASSIGN_OR_RETURN(const Index offset, ToIndex(value[1], 0));
    IXFORM_ASSIGN_OR_RETURN(const Index length, ToIndex(value[2], 0));
    return AddReference(key, target, ByteRange{offset, length});
  }

  absl::Status Generate(const Json& generator) {
    const Json& listed = Member(generator, "dimensions");
    if (!listed.is_object() || !Member(generator, "key").is_string() ||
        !Member(generator, "url").is_string()) {
      return InvalidArgument(R"(each item needs "key", "url" and "dimensions")");
    }
    if (Member(generator, "offset").is_null() != Member(generator, "length").is_null()) {
      return InvalidArgument(R"("offset" and "length" go together)");
    }
    if (listed.size() > kMaxRank) return InvalidArgument("an item has too many dimensions");
    std::vector<Values> dimensions;
    Wide count = 1;
    for (const auto& [name, json] : listed.items()) {
      IXFORM_ASSIGN_OR_RETURN(dimensions.emplace_back(),
                              At(Values::Parse(name, json), Brief(name)));
      count = std::min<Wide>(count * dimensions.back().count, kMaxGeneratedReferences + 1);
    }
    generated_ += static_cast<Index>(count);
    if (generated_ > kMaxGeneratedReferences) {
      return InvalidArgument("it makes more than the limit of ", kMaxGeneratedReferences,
                             " references");
    }
    Variables variables = *variables_;
    for (Index number = 0; number < count; ++number) {
      Index rest = number;
      for (size_t d = dimensions.size(); d-- > 0; rest /= dimensions[d].count) {
        variables[dimensions[d].name] = dimensions[d].TextAt(rest % dimensions[d].count);
      }
      IXFORM_RETURN_IF_ERROR(GenerateOne(generator, variables));
    }
    return absl::OkStatus();
  }

  absl::Status GenerateOne(const Json& generator, const Variables& variables) {
    const auto text_of = [&](const char* name) {
      return Substitute(generator[name].get_ref<const std::string&>(), variables);
    };
    const auto number_of = [&](const char* name) -> absl::StatusOr<Index> {
      if (!generator[name].is_string()) return ToIndex(generator[name], 0);
      IXFORM_ASSIGN_OR_RETURN(const std::string text, text_of(name));
      return ToIndex(text, 0);
    };
    IXFORM_ASSIGN_OR_RETURN(const std::string key, text_of("key"));
    IXFORM_ASSIGN_OR_RETURN(const std::string target, text_of("url"));
    if (Member(generator, "offset").is_null()) return AddReference(key, target, std::nullopt);
    IXFORM_ASSIGN_OR_RETURN(const Index offset, number_of("offset"));
    IXFORM_ASSIGN_OR_RETURN(const Index length, number_of("length"));
    return AddReference(key, target, ByteRange{offset, length});
  }

  absl::Status AddBytes(const std::string& key, std::string bytes) {
    IXFORM_RETURN_IF_ERROR(Count(key.size() + bytes.size()));
    set_.objects.insert_or_assign(key, std::move(bytes));
    return absl::OkStatus();
  }

  absl::Status AddReference(const std::string& key, const std::string& target,
                            std::optional<ByteRange> range) {
    const auto [known, is_new] = numbers_.try_emplace(target, set_.targets.size());
    if (is_new) set_.targets.push_back(target);
    set_.objects.insert_or_assign(key, Reference{known->second, range});
    return Count(key.size() + (is_new ? target.size() : 0));
  }

  // Templates let a short file stand for a great deal.
  absl::Status Count(size_t bytes) {
    set_.text_bytes += static_cast<Index>(bytes);
    if (set_.text_bytes <= kMaxReferenceBytes) return absl::OkStatus();
    return InvalidArgument("the references expand past the limit of ", kMaxReferenceBytes,
                           " bytes");
  }

  ReferenceSet set_;
  absl::flat_hash_map<std::string, size_t> numbers_;  // Of the targets.
  std::optional<Variables> variables_;                // Version 0 has none.
  Index generated_ = 0;
};

}  // namespace

absl::StatusOr<ReferenceSet> ParseReferences(std::string_view text) {
  return NoThrow([&]() -> absl::StatusOr<ReferenceSet> {
    IXFORM_ASSIGN_OR_RETURN(const Json document, ParseJson(text, kMaxReferenceBytes));
    return Parser().Parse(document);
  });
}

}  // namespace ixform::internal
