#include "ixform/storage/hdf5/library.h"

#include <filesystem>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

std::mutex& LibraryMutex() {
  static auto* const mutex = new ForkSafeMutex;
  return *mutex;
}

herr_t CheckExternalLink(const char* parent_file, const char* /*parent_group*/, const char* file,
                         const char* /*object*/, unsigned* /*flags*/, hid_t /*access*/,
                         void* refusal) {
  absl::Status& status = *static_cast<absl::Status*>(refusal);
  status = NoThrow([&] { return FindBeside(parent_file, file).status(); });
  return status.ok() ? 0 : -1;
}

}  // namespace

Lock::Lock() : lock_(LibraryMutex()) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

absl::Status LastError(std::string_view action) {
  std::pair<std::string, bool> cause;
  const auto keep_deepest = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
    if (depth == 0 && error->desc != nullptr)
      *static_cast<decltype(cause)*>(out) = {error->desc, error->min_num == H5E_NOTFOUND};
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest, &cause);
  return Error(cause.second ? absl::StatusCode::kNotFound : absl::StatusCode::kDataLoss, "cannot ",
               action, ": ", cause.first);
}

absl::StatusOr<std::string> FindBeside(const std::string& file, const std::string& name) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::canonical(file, error).parent_path();
  const std::filesystem::path target = std::filesystem::canonical(folder / name, error);
  if (error) return DataLoss("its data is in ", name, ", which is missing");
  if (CheckKey(target.lexically_relative(folder).string()).ok()) return target.string();
  return absl::PermissionDeniedError(
      absl::StrCat("its data is in ", name, ", outside the file's folder"));
}

absl::StatusOr<Id> OpenObject(const std::string& file, const std::string& path) {
  const Id opened(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  if (!opened.ok()) return LastError("open the file");
  absl::Status refusal;
  const Id access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_elink_cb(*access, CheckExternalLink, &refusal);
  H5Pset_efile_prefix(*access, "${ORIGIN}");
  H5Pset_virtual_prefix(*access, "${ORIGIN}");
  Id object(H5Oopen(*opened, path.empty() ? "/" : path.c_str(), *access));
  if (!object.ok()) return refusal.ok() ? LastError("open it") : refusal;
  return object;
}

}  // namespace ixform::internal::hdf5
