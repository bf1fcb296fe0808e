#include "ixform/storage/references/reach.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "ixform/storage/context/locations.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

namespace fs = std::filesystem;

bool IsLocal(std::string_view location) {
  const std::string scheme = SchemeOf(location);
  return scheme.empty() || scheme == "file";
}

absl::Status OutOfReach(std::string_view place) {
  return Error(absl::StatusCode::kPermissionDenied, "the reference leads to ", place,
               ", which is outside the file's own folder or origin, and not trusted");
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// Whole segments are compared, so "https://host/data" covers neither "https://host/database" nor
// "https://host.evil/". A scheme alone, as in "s3://", covers every URL that has it.
bool Covers(const UrlPath& prefix, const UrlPath& url) {
  if (prefix.origin().ends_with("://")) return url.origin().starts_with(prefix.origin());
  if (!absl::EqualsIgnoreCase(prefix.origin(), url.origin())) return false;
  return prefix.size() <= url.size() && prefix.Key(0, prefix.size()) == url.Key(0, prefix.size());
}

// Whether a store whose root has `depth` segments can name the URL's folder by a key.
bool IsPlainBelow(const UrlPath& url, size_t depth) {
  for (size_t i = depth; i + 1 < url.size(); ++i) {
    if (!url.IsPlain(i)) return false;
  }
  return depth < url.size() && !url.has_query();
}

std::string WithoutCredentials(const UrlPath& url) {
  std::string origin = url.origin();
  if (const size_t at = origin.rfind('@'); at != std::string::npos) {
    const size_t host = origin.find("://") + 3;
    origin.erase(host, at + 1 - host);
  }
  return absl::StrCat(origin, "/", url.Key(0, url.size()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Handle>> Target::Open(ByteRange first_read) const {
  absl::StatusOr<std::unique_ptr<Handle>> file =
      store ? store->Open(key, first_read) : OpenFile(key);
  if (file.ok() ? *file == nullptr : absl::IsNotFound(file.status())) {
    return DataLoss("the reference leads to ", Name(), ", which does not exist");
  }
  if (!file.ok() && store) return At(file.status(), Name());
  return file;
}

std::string Target::Name() const { return store ? Locate(*store, key) : key; }

absl::StatusOr<Target> Reach::Find(const std::string& path_or_url) const {
  if (!IsLocal(path_or_url)) return FindUrl(path_or_url);
  const std::string path = PathOf(path_or_url);
  if (path.find('\0') != std::string::npos) {
    return InvalidArgument("the reference holds a null character");
  }
  return FindPath(path);
}

absl::StatusOr<Target> Reach::FindPath(const fs::path& path) const {
  if (home_) {
    fs::path key = (folder_ / path).lexically_normal();
    // The store may be a directory.
    if (key.is_absolute() && IsInside(key, home_->location())) {
      key = key.lexically_relative(home_->location());
    }
    if (key.is_relative()) {
      if (!CheckKey(key.native()).ok()) return OutOfReach(path.native());
      return Target{home_, key};
    }
  }
  std::error_code error;
  const fs::path real = fs::weakly_canonical(folder_ / path, error);
  if (error) return DataLoss(path.native(), ": ", error.message());
  const auto allows = [&](const std::string& place) {
    return IsLocal(place) &&
           IsInside(real, fs::weakly_canonical(fs::absolute(PathOf(place), error), error));
  };
  const bool is_own = !home_ && IsInside(real, folder_);
  if (!is_own && std::ranges::none_of(context_.trusted(), allows)) return OutOfReach(real.native());
  return Target{nullptr, real};
}

absl::StatusOr<Target> Reach::FindUrl(const std::string& url) const {
  const UrlPath path(url);
  const std::string key = path.Key(0, path.size());
  // Some servers take a backslash for a slash.
  if (path.size() == 0 || !CheckKey(key).ok() || absl::StrContains(key, "..\\")) {
    return OutOfReach(WithoutCredentials(path));
  }
  bool is_allowed = std::ranges::any_of(context_.trusted(), [&](const std::string& place) {
    return !IsLocal(place) && Covers(UrlPath(place), path);
  });
  if (home_ && !IsLocal(home_->location())) {
    const UrlPath root(home_->location());
    // Only this way do the credentials that the file was opened with go along.
    if (Covers(root, path) && IsPlainBelow(path, root.size())) {
      return Target{home_, path.Key(root.size(), path.size())};
    }
    is_allowed = is_allowed || absl::EqualsIgnoreCase(root.origin(), path.origin());
  }
  if (!is_allowed) return OutOfReach(WithoutCredentials(path));
  // With a local file, the user's headers can only be meant for the places that it leads to.
  const std::string folder = path.Prefix(path.size() - 1);
  IXFORM_ASSIGN_OR_RETURN(
      std::shared_ptr<Store> store,
      home_ ? OpenForeignStore(folder, context_) : OpenStore(folder, context_, /*sync=*/false));
  return Target{std::move(store), path.Key(path.size() - 1, path.size())};
}

}  // namespace ixform::internal
