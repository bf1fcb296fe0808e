#include "ixform/storage/context/locations.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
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

absl::StatusOr<std::shared_ptr<Store>> OpenUrl(std::string_view url, const Context& context,
                                               const std::string& opener) {
  const std::string scheme = SchemeOf(url);
  const auto& stores = context.internal_state().stores;
  if (const auto found = stores.find(opener); found != stores.end()) {
    return found->second(absl::StrCat(scheme, url.substr(scheme.size())));
  }
  const bool is_built_in =
      scheme == "http" || scheme == "https" || scheme == "s3" || scheme == "gs";
  return Unsupported(
      "no store is known for URLs that start with ", scheme, "://",
      is_built_in ? "; call AddRemoteStores on the context, or use FullContext()" : "");
}

}  // namespace

std::string SchemeOf(std::string_view location) {
  const size_t end = location.find(kAfterScheme);
  if (end == std::string_view::npos || location.find('/') < end) return "";
  return absl::AsciiStrToLower(location.substr(0, end));
}

std::string PathOf(std::string_view location) {
  if (SchemeOf(location) != "file") return std::string(location);
  location.remove_prefix(location.find(kAfterScheme) + kAfterScheme.size());
  if (location.starts_with("localhost/")) location.remove_prefix(location.find('/'));
  return PercentDecode(location);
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

absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view location, const Context& context,
                                                 bool sync) {
  const std::string scheme = SchemeOf(location);
  if (scheme.empty() || scheme == "file") {
    return OpenFileStore(PathOf(location), sync, context.trusted());
  }
  return OpenUrl(location, context, scheme);
}

absl::StatusOr<std::shared_ptr<Store>> OpenForeignStore(std::string_view url,
                                                        const Context& context) {
  const std::string scheme = SchemeOf(url);
  const std::string foreign = ForeignScheme(scheme);
  return OpenUrl(url, context,
                 context.internal_state().stores.contains(foreign) ? foreign : scheme);
}

std::string ForeignScheme(std::string_view scheme) { return absl::StrCat("foreign/", scheme); }

}  // namespace ixform::internal
