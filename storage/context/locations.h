// Paths and URLs, and the stores that they name.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/context.h"

namespace ixform::internal {

// Empty for a path.
std::string SchemeOf(std::string_view location);

// The path in a location that is a path or a file:// URL.
std::string PathOf(std::string_view location);

// A URL cut at its slashes. Only HTTP has queries and escapes: in a bucket, any text is a key.
class UrlPath {
 public:
  explicit UrlPath(std::string_view url);

  // The scheme and the host, with any user name and password.
  const std::string& origin() const { return origin_; }
  size_t size() const { return segments_.size(); }
  bool has_query() const { return !query_.empty(); }

  // Whether a segment is spelt as its key is, so that a store above it can name it exactly.
  bool IsPlain(size_t segment) const;

  // The URL of the first `count` segments, with the query.
  std::string Prefix(size_t count) const;

  // The segments from `first` up to `end`, as a key.
  std::string Key(size_t first, size_t end) const;

 private:
  bool is_http_;
  std::string origin_;
  std::vector<std::string> segments_;
  std::string query_;
};

// The store at a URL or path.
absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view location, const Context& context,
                                                 bool sync);

// The store at a URL that a file on another origin names. It is not sent the user's headers.
absl::StatusOr<std::shared_ptr<Store>> OpenForeignStore(std::string_view url,
                                                        const Context& context);

// The name under which a context holds the opener for that. No URL has it as its scheme.
std::string ForeignScheme(std::string_view scheme);

}  // namespace ixform::internal
