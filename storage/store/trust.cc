#include "ixform/storage/store/trust.h"

#include <filesystem>

#include "ixform/storage/base/system_error.h"
#include "ixform/storage/store/location.h"

namespace ixform::internal {

absl::StatusOr<std::string> ResolvePath(std::string_view path) {
  if (path.empty() || path.find('\0') != std::string_view::npos) {
    return InvalidArgument("the path is empty, or holds a zero byte");
  }
  IXFORM_RETURN_IF_ERROR(CheckNotMistakenUrl(path));
  std::error_code error;
  std::filesystem::path real = std::filesystem::absolute(path, error);
  if (!error) real = std::filesystem::weakly_canonical(real, error);
  if (error) return At(SystemError("resolve the path", error.value()), path);
  return (real.has_filename() ? real : real.parent_path()).string();
}

absl::StatusOr<std::vector<std::string>> TrustedFolders(const std::vector<std::string>& places) {
  std::vector<std::string> folders;
  for (const std::string& place : places) {
    if (!IsLocal(place)) continue;
    IXFORM_ASSIGN_OR_RETURN(folders.emplace_back(), At(ResolvePath(PathOf(place)), "trusted"));
  }
  return folders;
}

bool IsInside(const std::string& path, const std::string& folder) {
  return folder == "/" || (path + "/").starts_with(folder + "/");
}

absl::Status Untrusted(std::string_view what, std::string_view home, std::string_view place) {
  return Error(absl::StatusCode::kPermissionDenied, what, " leads outside ", home, ", to ", place,
               ", which is not trusted; to allow that, name a place that holds it in the context's "
               "`trusted`, or with --trust");
}

}  // namespace ixform::internal
