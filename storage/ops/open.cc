#include "ixform/storage/open.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/context/locations.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/zarr/zarr.h"

namespace ixform {
namespace {

namespace fs = std::filesystem;
using internal::InvalidArgument;
using internal::PathOf;
using internal::SchemeOf;

absl::StatusOr<View> ExpectArray(absl::StatusOr<Node> node) {
  if (!node.ok()) return node.status();
  if (View* view = std::get_if<View>(&node->value)) return std::move(*view);
  const Group& group = std::get<Group>(node->value);
  std::vector<std::string> members = group.list_members().value_or(std::vector<std::string>());
  constexpr size_t kMostNamed = 10;
  if (members.size() > kMostNamed) {
    members.resize(kMostNamed);
    members.emplace_back("...");
  }
  return InvalidArgument(group.location, " is a group, not an array",
                         members.empty() ? "" : "; its members are ", absl::StrJoin(members, ", "));
}

absl::StatusOr<Node> OpenInsideFile(const fs::path& file, const std::string& inner,
                                    const Context& context, const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle, internal::OpenFile(file));
  std::vector<std::string> known = {"a Zarr directory"};
  for (const auto& [name, format] : context.internal_state().formats) {
    if (format.recognizes(*handle))
      return format.open(fs::canonical(file), inner, context, options);
    known.push_back(name);
  }
  return InvalidArgument(file.string(), " is not ", absl::StrJoin(known, " or "));
}

}  // namespace

absl::StatusOr<Node> OpenNode(std::string_view location, const Context& context,
                              const OpenOptions& options) {
  return internal::NoThrow([&]() -> absl::StatusOr<Node> {
    if (const std::string scheme = SchemeOf(location); scheme.empty() || scheme == "file") {
      const fs::path path = PathOf(location);
      std::error_code ignored;
      fs::path existing = path;
      while (existing.has_relative_path() && !fs::exists(existing, ignored))
        existing = existing.parent_path();
      if (fs::is_regular_file(existing, ignored)) {
        const fs::path name = existing.filename();
        // Shells complete a directory's name down to its metadata.
        if (existing == path && (name == "zarr.json" || name == ".zarray" || name == ".zgroup")) {
          return OpenNode(fs::canonical(path).parent_path().string(), context, options);
        }
        return OpenInsideFile(existing, path.string().substr(existing.string().size()), context,
                              options);
      }
    }
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                            internal::OpenStore(location, context, options.sync));
    return OpenNode(std::move(store), "", context, options);
  });
}

absl::StatusOr<Node> OpenNode(std::shared_ptr<Store> store, std::string_view path,
                              const Context& context, const OpenOptions& options) {
  return internal::NoThrow([&]() -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const internal::ZarrPlace place,
                            internal::ZarrPlace::At(std::move(store), path));
    return internal::OpenZarr(place, context, options.writable);
  });
}

absl::StatusOr<View> Open(std::string_view location, const Context& context,
                          const OpenOptions& options) {
  return ExpectArray(OpenNode(location, context, options));
}

absl::StatusOr<View> Open(std::shared_ptr<Store> store, std::string_view path,
                          const Context& context, const OpenOptions& options) {
  return ExpectArray(OpenNode(std::move(store), path, context, options));
}

}  // namespace ixform
