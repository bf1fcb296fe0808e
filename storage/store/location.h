// The one parser of paths and URLs.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace ixform::internal {

// Empty for a path.
std::string SchemeOf(std::string_view location);

// Whether it is a path or a file:// URL.
bool IsLocal(std::string_view location);

// The path in a location that is a path or a file:// URL.
std::string PathOf(std::string_view location);

// Refuses a URL that has been taken for a path, and a bucket's key with a signed query in it.
// Either would be repeated in messages as a name.
absl::Status CheckNotMistakenUrl(std::string_view location);

// A URL cut at its slashes. Only HTTP has queries and escapes: in a bucket, any text is a key.
class UrlPath {
 public:
  explicit UrlPath(std::string_view url);

  // The scheme and the host, with any user name and password.
  const std::string& origin() const { return origin_; }
  size_t size() const { return segments_.size(); }
  bool has_query() const { return !query_.empty(); }

  // The fewest segments at which a store can start, and still spell the folders before `segment`
  // by its keys exactly as the URL does.
  size_t HighestRoot(size_t segment) const;

  // Whether the last segment means the same to any server once a store has escaped its key. An
  // escaped slash does not, nor a reserved character such as "+" or ":" that is left unescaped.
  bool IsSpeltByKey() const;

  // Whole segments are compared, so "https://host/data" covers neither "https://host/database" nor
  // "https://host.evil/". A scheme alone, as in "s3://", covers every URL that has it.
  bool Covers(const UrlPath& url) const;

  // The URL of the first `count` segments, with the query.
  std::string Prefix(size_t count) const;

  // The segments from `first` up to `end`, as a key.
  std::string Key(size_t first, size_t end) const;

 private:
  bool IsPlain(size_t segment) const;

  bool is_http_;
  std::string origin_;
  std::vector<std::string> segments_;
  std::string query_;
};

}  // namespace ixform::internal
