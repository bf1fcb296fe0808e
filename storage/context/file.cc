#include "ixform/storage/file.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "ixform/storage/context/locations.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/trust.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

namespace fs = std::filesystem;

bool IsOnDisk(const Store& store) { return store.location().starts_with('/'); }

absl::StatusOr<File> PathBeside(const File& from, const std::string& name, const Context& context) {
  const std::string home = from.store()->location();
  const fs::path path = (fs::path(from.key()).parent_path() / name).lexically_normal();
  if (CheckKey(path.native()).ok()) return File(from.store(), path);
  if (path.is_relative() && !IsOnDisk(*from.store())) return Untrusted("it", home, name);

  IXFORM_ASSIGN_OR_RETURN(const std::string real, ResolvePath((home / path).native()));
  if (IsOnDisk(*from.store()) && IsInside(real, home)) {
    return File(from.store(), fs::path(real).lexically_relative(home));
  }
  IXFORM_ASSIGN_OR_RETURN(const auto folders, TrustedFolders(context.trusted()));
  for (const std::string& folder : folders) {
    if (!IsInside(real, folder)) continue;
    if (real == folder) return File::At(real, context);
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                            OpenFileStore(folder, /*sync=*/true, context.trusted()));
    return File(std::move(store), fs::path(real).lexically_relative(folder));
  }
  return Untrusted("it", home, real);
}

absl::StatusOr<File> UrlBeside(const File& from, std::string_view name, const Context& context) {
  const std::string home = from.store()->location();
  const UrlPath url(name);
  const std::string whole_key = url.Key(0, url.size());
  // Some servers take a backslash for a slash.
  if (url.size() == 0 || !CheckKey(whole_key).ok() || absl::StrContains(whole_key, "..\\")) {
    return Untrusted("it", home, RedactUrl(name));
  }
  std::optional<size_t> depth;  // Of the place that allows it.
  for (const std::string& place : context.trusted()) {
    if (!IsLocal(place) && UrlPath(place).Covers(url)) depth = UrlPath(place).size();
  }
  if (!IsLocal(home)) {
    const UrlPath root(home);
    // Only this way do the credentials that the file was opened with go along.
    if (root.Covers(url) && root.size() < url.size() && !url.has_query() && url.IsSpeltByKey() &&
        url.HighestRoot(url.size() - 1) <= root.size()) {
      return File(from.store(), url.Key(root.size(), url.size()));
    }
    if (absl::EqualsIgnoreCase(root.origin(), url.origin())) depth = 0;
  }
  if (!depth) return Untrusted("it", home, RedactUrl(name));

  const size_t root = !url.IsSpeltByKey()
                          ? url.size()
                          : std::clamp(*depth, url.HighestRoot(url.size() - 1), url.size() - 1);
  // With a local file, the user's headers can only be meant for the places that it leads to.
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                          IsOnDisk(*from.store()) ? OpenStore(url.Prefix(root), context, true)
                                                  : OpenForeignStore(url.Prefix(root), context));
  return File(std::move(store), url.Key(root, url.size()));
}

}  // namespace
}  // namespace internal

File::File(std::shared_ptr<Store> store, std::string key)
    : store_(std::move(store)), key_(std::move(key)), location_(internal::Locate(*store_, key_)) {}

absl::StatusOr<File> File::At(std::string_view location, const Context& context) {
  if (internal::IsLocal(location)) {
    const std::filesystem::path path = internal::PathOf(location);
    if (!path.has_filename()) return internal::InvalidArgument("\"", location, "\" names no file");
    // Where the file is a link, as in DataLad, the files that it names lie beside the link. They
    // may be links too, into the folder where it really is.
    std::vector<std::string> trusted = context.trusted();
    if (std::error_code error; std::filesystem::is_symlink(path, error)) {
      const std::filesystem::path real = std::filesystem::canonical(path, error);
      if (!error) trusted.push_back(real.parent_path());
    }
    IXFORM_ASSIGN_OR_RETURN(
        std::shared_ptr<Store> folder,
        internal::OpenFolderOf(path.has_parent_path() ? path.parent_path().native() : ".",
                               path.filename(), trusted));
    return File(std::move(folder), path.filename());
  }
  const internal::UrlPath url(location);
  if (url.size() == 0) return internal::InvalidArgument(RedactUrl(location), " names no file");
  const size_t root = url.HighestRoot(url.size() - 1);
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                          internal::OpenStore(url.Prefix(root), context, /*sync=*/true));
  File in_folder(std::move(store), url.Key(root, url.size()));
  if (url.IsSpeltByKey()) return in_folder;
  IXFORM_ASSIGN_OR_RETURN(store, internal::OpenStore(location, context, /*sync=*/true));
  File file(std::move(store), "");
  file.in_folder_ = std::make_shared<const File>(std::move(in_folder));
  return file;
}

std::string File::identity() const { return internal::JoinKey(store_->identity(), key_); }

absl::StatusOr<OpenedFile> File::Open(ByteRange first_read) const {
  IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> handle,
                          internal::At(store_->Open(key_, first_read), location_));
  if (!handle) return absl::NotFoundError(absl::StrCat(location_, " does not exist"));
  return OpenedFile{*this, std::move(handle)};
}

absl::StatusOr<File> File::Beside(std::string_view name, const Context& context) const {
  if (in_folder_) return in_folder_->Beside(name, context);
  if (!internal::IsLocal(name)) return internal::UrlBeside(*this, name, context);
  const std::string path = internal::PathOf(name);
  if (path.empty() || path.find('\0') != std::string::npos) {
    return internal::InvalidArgument("it names a file by an empty path, or one with a zero byte");
  }
  return internal::PathBeside(*this, path, context);
}

}  // namespace ixform
