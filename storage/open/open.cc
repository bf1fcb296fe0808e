#include "ixform/storage/open.h"

#include <filesystem>

#include "ixform/storage/context/locations.h"
#include "ixform/storage/open/find_file.h"
#include "ixform/storage/zarr/zarr.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

namespace fs = std::filesystem;
using internal::InvalidArgument;

absl::StatusOr<Node> OpenZarrAt(std::shared_ptr<Store> store, std::string_view path,
                                const Context& context, const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const internal::ZarrPlace place,
                          internal::ZarrPlace::At(std::move(store), path));
  return internal::OpenZarr(place, context, options);
}

absl::StatusOr<Node> OpenPath(const fs::path& path, const Context& context,
                              const OpenOptions& options) {
  if (path.native().find('\0') != std::string::npos) {
    return InvalidArgument("the path holds a null character");
  }
  std::error_code ignored;
  fs::path existing = path;
  while (existing.has_relative_path() && !fs::exists(existing, ignored)) {
    existing = existing.parent_path();
  }
  if (!fs::is_regular_file(existing, ignored)) {
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                            OpenFileStore(path.native(), options.sync, context.trusted()));
    return OpenZarrAt(std::move(store), "", context, options);
  }
  // Shells complete a directory's name down to its metadata.
  const fs::path name = existing.filename();
  if (existing == path && (name == "zarr.json" || name == ".zarray" || name == ".zgroup")) {
    return OpenPath(fs::canonical(path).parent_path(), context, options);
  }
  // Where the file is a link, as in DataLad, the files that it names lie beside the link.
  const fs::path file = fs::canonical(fs::absolute(existing).parent_path()) / name;
  return internal::OpenInLocalFile(file, path.native().substr(existing.native().size()), context,
                                   options);
}

absl::StatusOr<Node> OpenUrl(std::string_view url, const Context& context,
                             const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<Store> store,
                          internal::OpenStore(url, context, options.sync));
  const internal::UrlPath path(url);
  std::vector<internal::FileCandidate> candidates;
  // A file's store starts as high up as its keys can spell the URL, so as to reach its neighbours.
  size_t root = 0;
  for (size_t i = 0; i < path.size(); ++i) {
    const std::string inner = path.Key(i + 1, path.size());
    const auto open_store = [&, root] {
      return internal::OpenStore(path.Prefix(root), context, options.sync);
    };
    candidates.push_back({open_store, path.Key(root, i + 1), inner.empty() ? "" : "/" + inner});
    if (!path.IsPlain(i)) root = i + 1;
  }
  return internal::OpenZarrOrFile([&] { return OpenZarrAt(store, "", context, options); },
                                  candidates, context, options);
}

}  // namespace

absl::StatusOr<Node> OpenNode(std::string_view location, const Context& context,
                              const OpenOptions& options) {
  return internal::NoThrow([&] {
    const std::string scheme = internal::SchemeOf(location);
    const bool is_local = scheme.empty() || scheme == "file";
    return is_local ? OpenPath(internal::PathOf(location), context, options)
                    : OpenUrl(location, context, options);
  });
}

absl::StatusOr<Node> OpenNode(std::shared_ptr<Store> store, std::string_view path,
                              const Context& context, const OpenOptions& options) {
  return internal::NoThrow([&]() -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const internal::ZarrPlace place,
                            internal::ZarrPlace::At(std::move(store), path));
    const std::string& folder = place.folder;
    std::vector<internal::FileCandidate> candidates;
    for (size_t end = folder.find('/'); end != std::string::npos; end = folder.find('/', end + 1)) {
      candidates.push_back({[&] { return place.store; }, folder.substr(0, end),
                            folder.substr(end, folder.size() - end - 1)});
    }
    return internal::OpenZarrOrFile([&] { return OpenZarrAt(place.store, path, context, options); },
                                    candidates, context, options);
  });
}

absl::StatusOr<View> Open(std::string_view location, const Context& context,
                          const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(location, context, options));
  return node.ToArray();
}

absl::StatusOr<Group> OpenGroup(std::string_view location, const Context& context,
                                const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(location, context, options));
  return node.ToGroup();
}

absl::StatusOr<View> Open(std::shared_ptr<Store> store, std::string_view path,
                          const Context& context, const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(std::move(store), path, context, options));
  return node.ToArray();
}

}  // namespace ixform
