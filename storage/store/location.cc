#include "ixform/storage/store/location.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/file.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr std::string_view kAfterScheme = "://";

// A percent sign that starts no escape stands for itself.
std::string PercentDecode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        text[0] == '%' && text.size() >= 3 &&
        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

bool IsBucketScheme(std::string_view scheme) {
  return scheme == "s3" || scheme == "gs" || scheme == "gcs";
}

// In a bucket a question mark may be a part of a key, or of a pattern.
bool HasSignedQuery(std::string_view url) {
  const std::string query = absl::AsciiStrToLower(url.substr(std::min(url.find('?'), url.size())));
  constexpr std::string_view kMarks[] = {"signature=", "credential=", "token="};
  return std::ranges::any_of(kMarks,
                             [&](std::string_view mark) { return absl::StrContains(query, mark); });
}

}  // namespace

std::string SchemeOf(std::string_view location) {
  const size_t end = location.find(kAfterScheme);
  if (end == std::string_view::npos || location.find('/') < end) return "";
  return absl::AsciiStrToLower(location.substr(0, end));
}

bool IsLocal(std::string_view location) {
  const std::string scheme = SchemeOf(location);
  return scheme.empty() || scheme == "file";
}

std::string PathOf(std::string_view location) {
  if (SchemeOf(location) != "file") return std::string(location);
  location.remove_prefix(location.find(kAfterScheme) + kAfterScheme.size());
  if (location.starts_with("localhost/")) location.remove_prefix(location.find('/'));
  return PercentDecode(location);
}

absl::Status CheckNotMistakenUrl(std::string_view location) {
  if (const std::string scheme = SchemeOf(location); !scheme.empty()) {
    if (!IsBucketScheme(scheme) || !HasSignedQuery(location)) return absl::OkStatus();
    return InvalidArgument(RedactUrl(location), " has a signed query, which only an https:// URL ",
                           "can have");
  }
  const size_t colon = location.find(":/");
  const std::string start = absl::AsciiStrToLower(location.substr(0, colon));
  if (colon == std::string_view::npos ||
      (start != "http" && start != "https" && !IsBucketScheme(start)))
    return absl::OkStatus();
  return InvalidArgument("the path starts with ", start, ":/, as a URL does that has been made a ",
                         "path; give a URL as text, or start the path with ./");
}

UrlPath::UrlPath(std::string_view url) {
  const std::string scheme = SchemeOf(url);
  is_http_ = scheme == "http" || scheme == "https";
  if (is_http_) {
    url = url.substr(0, url.find('#'));
    query_ = url.substr(std::min(url.find('?'), url.size()));
    url.remove_suffix(query_.size());
  }
  const size_t path = std::min(url.find('/', scheme.size() + kAfterScheme.size()), url.size());
  origin_ = absl::StrCat(scheme, url.substr(scheme.size(), path - scheme.size()));
  if (path < url.size()) segments_ = absl::StrSplit(url.substr(path + 1), '/');
  while (!segments_.empty() && segments_.back().empty()) segments_.pop_back();
}

bool UrlPath::IsPlain(size_t segment) const {
  const std::string& text = segments_[segment];
  if (text.empty() || text == "." || text == "..") return false;
  return !is_http_ || std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~';
  });
}

std::string UrlPath::Prefix(size_t count) const {
  std::string url = origin_;
  for (size_t i = 0; i < count; ++i) absl::StrAppend(&url, "/", segments_[i]);
  return url + query_;
}

std::string UrlPath::Key(size_t first, size_t end) const {
  const std::string key = absl::StrJoin(absl::MakeSpan(segments_).subspan(first, end - first), "/");
  return is_http_ ? PercentDecode(key) : key;
}

size_t UrlPath::HighestRoot(size_t segment) const {
  while (segment > 0 && IsPlain(segment - 1)) --segment;
  return segment;
}

bool UrlPath::IsSpeltByKey() const {
  if (!is_http_ || segments_.empty()) return true;
  const std::string& last = segments_.back();
  return last.find_first_of("!$&'()*+,:;=@[]") == std::string::npos &&
         !absl::StrContains(absl::AsciiStrToUpper(last), "%2F");
}

bool UrlPath::Covers(const UrlPath& url) const {
  if (origin_.ends_with(kAfterScheme)) return url.origin_.starts_with(origin_);
  if (!absl::EqualsIgnoreCase(origin_, url.origin_)) return false;
  return size() <= url.size() && Key(0, size()) == url.Key(0, size());
}

}  // namespace internal

std::string RedactUrl(std::string_view location) {
  if (internal::IsLocal(location)) return std::string(location);
  const std::string scheme = internal::SchemeOf(location);
  const std::string_view start = location.substr(0, scheme.size() + internal::kAfterScheme.size());
  std::string_view rest = location.substr(start.size());

  std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  // What is no port is the start of a password with a character that should have been escaped.
  const size_t colon = authority.find_last_of(":@]");
  if (colon != std::string_view::npos && authority[colon] == ':' &&
      !std::ranges::all_of(authority.substr(colon + 1), absl::ascii_isdigit)) {
    authority = rest;
  }
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    rest.remove_prefix(at + 1);
  }
  const bool is_key = internal::IsBucketScheme(scheme) && !internal::HasSignedQuery(rest);
  return absl::StrCat(start, is_key ? rest : rest.substr(0, rest.find_first_of("?#")));
}

std::string RedactUrlsIn(std::string_view text) {
  std::string redacted;
  for (size_t mark; (mark = text.find(internal::kAfterScheme)) != std::string_view::npos;) {
    size_t start = mark;
    while (start > 0 && absl::ascii_isalnum(text[start - 1])) --start;
    // A quote may be in a password, so it ends only a URL that it began.
    const bool is_quoted = start > 0 && text[start - 1] == '\'';
    const size_t end =
        std::min(text.find_first_of(is_quoted ? "' \t\n\"<>" : " \t\n\"<>", mark), text.size());
    absl::StrAppend(&redacted, text.substr(0, start), RedactUrl(text.substr(start, end - start)));
    text.remove_prefix(end);
  }
  return absl::StrCat(redacted, text);
}

}  // namespace ixform
