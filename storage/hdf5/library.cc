#include "ixform/storage/hdf5/library.h"

#include "ixform/storage/base/fork.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

std::mutex& LibraryMutex() {
  static auto* const mutex = new ForkSafeMutex;
  return *mutex;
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

}  // namespace ixform::internal::hdf5
