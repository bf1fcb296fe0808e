#include "ixform/storage/saved.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/open/saved_text.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/location.h"
#include "ixform/storage/store/objects.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr Index kHeadBytes = 256;

// "$format" sorts before every other key, so it stays in front when a tool sorts them.
bool IsSavedView(const Handle& file) {
  std::string head(std::min(file.size(), kHeadBytes), '\0');
  const ReadRequest request{0, {reinterpret_cast<std::byte*>(head.data()), head.size()}};
  if (head.empty() || !file.Read({request}).ok()) return false;
  std::erase_if(head, absl::ascii_isspace);
  return absl::StripPrefix(head, "\xEF\xBB\xBF").starts_with('{') &&
         absl::StrContains(head, R"("$format":"ixform")");
}

absl::StatusOr<Node> OpenSaved(const OpenedFile& file, const std::string& inner,
                               const Context& context, const OpenOptions& options) {
  if (file.handle->size() > kMaxSavedBytes) {
    return InvalidArgument(file.handle->size(), " bytes are past the limit of ", kMaxSavedBytes,
                           " for a saved view");
  }
  std::string text(file.handle->size(), '\0');
  const ReadRequest request{0, {reinterpret_cast<std::byte*>(text.data()), text.size()}};
  IXFORM_RETURN_IF_ERROR(file.handle->Read({request}));
  IXFORM_ASSIGN_OR_RETURN(Node node, ReadSaved(text, file, context, options));
  if (inner.size() <= 1) return node;
  if (const Group* group = std::get_if<Group>(&node.value)) return group->Open(inner.substr(1));
  return absl::NotFoundError(absl::StrCat("it is one array, and has no member ", inner.substr(1)));
}

std::string FolderOf(const File& file) {
  return file.location().substr(0, file.location().rfind('/') + 1);
}

absl::StatusOr<File> FileIn(std::string_view folder, const Context& context) {
  if (folder.empty()) return InvalidArgument("the folder is empty; \".\" is the current one");
  const size_t end = IsLocal(folder) ? folder.size() : std::min(folder.find('?'), folder.size());
  return File::At(absl::StrCat(absl::StripSuffix(folder.substr(0, end), "/"), "/(text).json",
                               folder.substr(end)),
                  context);
}

// What is replaced may be what the view reads, by another name.
absl::Status CheckReplaceable(const File& file) {
  std::string name = file.location();
  if (IsLocal(name)) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    const fs::path real = fs::weakly_canonical(name, ignored);
    if (fs::exists(real, ignored) && !fs::is_regular_file(real, ignored)) return absl::OkStatus();
    if (fs::is_symlink(name, ignored) &&
        (real.parent_path() != fs::path(name).parent_path() || !fs::exists(real, ignored))) {
      return InvalidArgument(name, " is a link out of its folder, where relative locations would ",
                             "name other files: save to the file itself, or remove the link");
    }
    name = real.native();
  }
  if (name.ends_with(kSavedEnding)) return absl::OkStatus();
  const absl::StatusOr<OpenedFile> old = file.Open({0, kHeadBytes});
  if (absl::IsNotFound(old.status())) return absl::OkStatus();
  IXFORM_RETURN_IF_ERROR(old.status());
  if (old->handle->size() == 0 || IsSavedView(*old->handle)) return absl::OkStatus();
  return Error(absl::StatusCode::kAlreadyExists, file.location(),
               " is there already, and is not a saved view: remove it, or choose another name");
}

// Whoever saves to "out.nc" expects values there.
absl::Status CheckTarget(const File& file, const Context& context) {
  std::vector<std::string> endings = {".zarr", "/zarr.json", "/.zarray", "/.zgroup", "/.zattrs"};
  for (const auto& [name, format] : context.internal_state().formats) {
    endings.insert(endings.end(), format.endings.begin(), format.endings.end());
  }
  for (const std::string& ending : endings) {
    if (ending == ".json" || !absl::EndsWithIgnoreCase(file.location(), ending)) continue;
    return InvalidArgument(file.location(), " is named like data, but a saved view is JSON with ",
                           "no values: end its name in ", kSavedEnding, ", or use copy");
  }
  return CheckReplaceable(file);
}

}  // namespace

void Expansion::Include(const Expansion& member) {
  depth = std::max(depth, member.depth + 1);
  paths = std::min(paths + member.paths, kMaxSavedPaths + 1);
  description_bytes = std::max(description_bytes, member.description_bytes);
}

absl::Status Expansion::Check(Index& copied_bytes) const {
  copied_bytes += description_bytes;
  if (depth > kMaxSavedDepth)
    return InvalidArgument("the steps are nested past the limit of ", kMaxSavedDepth);
  if (paths > kMaxSavedPaths) {
    return InvalidArgument("counted at each use, the parts are past the limit of ", kMaxSavedPaths);
  }
  if (copied_bytes > kMaxSavedCopies) {
    return InvalidArgument("counted at each use, the descriptions are past the limit of ",
                           kMaxSavedCopies, " bytes");
  }
  return absl::OkStatus();
}

std::string NameFrom(const File& file, const std::string& location) {
  const std::string folder = FolderOf(file);
  std::string name = location;
  if (location.starts_with(folder) && location.size() > folder.size()) {
    name = location.substr(folder.size());
    if (location.starts_with("http")) {
      // A name is a key, which a URL escapes.
      const UrlPath url(location);
      name = url.Key(UrlPath(folder).size(), url.size());
      if (LocateInside(folder, name) != location) return location;
    }
  } else if (location.starts_with('/') && folder.starts_with('/')) {
    // Folders that share only the root do not move together.
    const size_t top = folder.find('/', 1);
    if (top == std::string::npos || !location.starts_with(folder.substr(0, top + 1)))
      return location;
    name = std::filesystem::path(location).lexically_relative(folder).native();
  } else {
    return location;
  }
  return SchemeOf(name).empty() ? name : "./" + name;
}

std::string LocationFrom(const File& file, const std::string& name) {
  if (!IsLocal(name)) return name;
  std::string path = PathOf(name);
  if (path.starts_with('/')) return path;
  const std::string folder = FolderOf(file);
  std::string whole = LocateInside(folder, path);
  const size_t start = IsLocal(folder) ? 0 : folder.find('/', folder.find("://") + 3);
  if (!path.starts_with('.') && !absl::StrContains(path, "/.")) return whole;
  const std::filesystem::path joined = whole.substr(std::min(start, folder.size()));
  return absl::StrCat(folder.substr(0, start),
                      absl::StripSuffix(joined.lexically_normal().native(), "/"));
}

bool HasQuery(std::string_view identity, std::string_view location) {
  return !IsLocal(location) &&
         std::ranges::count(identity, '?') > std::ranges::count(location, '?');
}

std::string UniqueVersion() {
  std::random_device random;
  return absl::StrCat("unseen-", random(), "-", random(), "-", random(), "-", random());
}

const FileFormat& SavedFormat(const Context& context) {
  static const auto* const saved_format = new FileFormat{IsSavedView, OpenSaved};
  const auto& formats = context.internal_state().formats;
  const auto found = formats.find(std::string(kSavedFormatName));
  return found != formats.end() ? found->second : *saved_format;
}

}  // namespace internal

absl::Status Save(const Node& node, const Location& location, const Context& context) {
  return internal::NoThrow([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const File file, File::At(location.text(), context));
    IXFORM_RETURN_IF_ERROR(internal::CheckTarget(file, context));
    IXFORM_ASSIGN_OR_RETURN(const std::string text, internal::WriteSaved(node, file));
    if (internal::IsLocal(location.text())) {
      return WriteLocalFile(internal::PathOf(location.text()),
                            [&](AppendBytes append) { return append(text); });
    }
    return internal::At(internal::Put(*file.store(), file.key(), text), file.location());
  });
}

absl::Status View::Save(const Location& location, const Context& context) const {
  return ixform::Save({*this}, location, context);
}

absl::Status Group::Save(const Location& location, const Context& context) const {
  return ixform::Save({*this}, location, context);
}

absl::StatusOr<std::string> ToJson(const Node& node, std::string_view folder,
                                   const Context& context) {
  return internal::NoThrow([&]() -> absl::StatusOr<std::string> {
    IXFORM_ASSIGN_OR_RETURN(const File file, internal::FileIn(folder, context));
    return internal::WriteSaved(node, file);
  });
}

absl::StatusOr<Node> FromJson(std::string_view text, std::string_view folder,
                              const OpenOptions& options, const Context& context) {
  return internal::NoThrow([&]() -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const File file, internal::FileIn(folder, context));
    return internal::ReadSaved(text, file, context, options);
  });
}

}  // namespace ixform
