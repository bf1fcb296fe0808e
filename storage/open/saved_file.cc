#include "ixform/storage/open/saved_file.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/match.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/open.h"
#include "ixform/storage/open/saved_text.h"
#include "ixform/storage/store/location.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The file or folder at `path`, or the file that it leads into. Empty if there is none. A link
// counts even if its contents have not been fetched.
std::filesystem::path HolderOf(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  fs::path part = path;
  while (part.has_relative_path() && !fs::exists(fs::symlink_status(part, ignored)))
    part = part.parent_path();
  return part == path || !fs::is_directory(part, ignored) ? part : fs::path();
}

// A tree of links has folders of its own, so a Zarr node is known by its metadata.
bool AreOneMember(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  for (const char* name : {"zarr.json", ".zarray", ".zgroup"}) {
    if (std::filesystem::equivalent(a / name, b / name, ignored)) return true;
  }
  return std::filesystem::equivalent(a, b, ignored);
}

bool SeemsInArchive(const std::string& location, const Context& context) {
  if (IsLocal(location)) {
    const std::filesystem::path holder = HolderOf(location);
    return !holder.empty() && holder != location;
  }
  for (const auto& [name, format] : context.internal_state().formats) {
    for (const std::string& ending : format.endings) {
      if (format.open_archive && absl::StrContainsIgnoreCase(location, ending + "/")) return true;
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<File> FindSavedFile(const std::string& location, Context context) {
  if (!SeemsInArchive(location, context)) return File::At(location, context);
  // Opening finds the way, and is stopped once it has the file.
  const auto found = std::make_shared<std::optional<File>>();
  FileFormat format = SavedFormat(context);
  format.open = [found = std::weak_ptr(found)](const OpenedFile& file, const std::string&,
                                               const Context&,
                                               const OpenOptions&) -> absl::StatusOr<Node> {
    if (const auto place = found.lock()) *place = static_cast<const File&>(file);
    return InvalidArgument("it is not opened");
  };
  context.AddFormat(std::string(kSavedFormatName), std::move(format));
  const absl::Status status = OpenNode(location, {}, context).status();
  if (const std::optional<File>& file = *found) return *file;
  return status.ok() ? InvalidArgument(location, " is no longer a saved view") : status;
}

std::string TargetOfLink(const File& file) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path link = file.location();
  if (!link.is_absolute() || !fs::is_symlink(link, error)) return "";
  const fs::path target = fs::canonical(link, error);
  return error || fs::equivalent(target.parent_path(), link.parent_path(), error) ? "" : target;
}

absl::StatusOr<bool> LiesBesideLink(const std::string& link, const std::string& target,
                                    const std::string& name) {
  const auto beside = [&](const std::filesystem::path& file) {
    return HolderOf((file.parent_path() / name).lexically_normal());
  };
  const std::filesystem::path by_link = beside(link);
  const std::filesystem::path by_target = beside(target);
  if (by_link.empty() || by_target.empty()) return !by_link.empty();
  if (AreOneMember(by_link, by_target)) return false;
  return InvalidArgument(link, " is a link, and its member ", name, " could be ", by_link.native(),
                         " or ", by_target.native(), "; open ", target, ", or a copy of it");
}

}  // namespace ixform::internal
