#include "ixform/storage/open.h"

#include <filesystem>

#include "ixform/storage/context/context_state.h"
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
  IXFORM_ASSIGN_OR_RETURN(const File file, File::At(existing.native(), context));
  return internal::OpenInFile(file, path.native().substr(existing.native().size()), context,
                              options);
}

absl::StatusOr<Node> OpenUrl(std::string_view url, const Context& context,
                             const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<Store> store,
                          internal::OpenStore(url, context, options.sync));
  const internal::UrlPath path(url);
  std::vector<internal::FileCandidate> candidates;
  for (size_t i = 0; i < path.size(); ++i) {
    const std::string inner = path.Key(i + 1, path.size());
    candidates.push_back({[&, i] { return File::At(path.Prefix(i + 1), context); },
                          path.Key(i, i + 1), inner.empty() ? "" : "/" + inner});
  }
  return internal::OpenZarrOrFile([&] { return OpenZarrAt(store, "", context, options); },
                                  candidates, context, options);
}

}  // namespace

absl::StatusOr<Node> OpenNode(const Location& location, const OpenOptions& options,
                              const Context& context) {
  const std::string& text = location.text();
  return internal::NoThrow([&] {
    return internal::IsLocal(text) ? OpenPath(internal::PathOf(text), context, options)
                                   : OpenUrl(text, context, options);
  });
}

absl::StatusOr<Node> OpenNode(const std::shared_ptr<Store>& store, std::string_view path,
                              const OpenOptions& options, const Context& context) {
  return internal::NoThrow([&] { return internal::OpenInStore(store, path, context, options); });
}

absl::StatusOr<View> Open(const Location& location, const OpenOptions& options,
                          const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(location, options, context));
  return node.ToArray();
}

absl::StatusOr<View> Open(const std::shared_ptr<Store>& store, std::string_view path,
                          const OpenOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(store, path, options, context));
  return node.ToArray();
}

absl::StatusOr<Group> OpenGroup(const Location& location, const OpenOptions& options,
                                const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(location, options, context));
  return node.ToGroup();
}

absl::StatusOr<Group> OpenGroup(const std::shared_ptr<Store>& store, std::string_view path,
                                const OpenOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(store, path, options, context));
  return node.ToGroup();
}

// It is here because a Remaker can be stored only where Node is complete.
void Context::AddKind(const std::string& kind, Remaker remaker) {
  Edit().kinds[kind] = std::move(remaker);
}

}  // namespace ixform
