#include "ixform/storage/store.h"

#include "ixform/transform/internal/status.h"

namespace ixform {

absl::StatusOr<std::vector<std::string>> Store::List(std::string_view /*folder*/) const {
  return internal::Unsupported("this store cannot list its keys");
}

absl::Status Store::Update(std::string_view /*key*/, bool /*needs_current*/, Updater /*update*/) {
  return absl::FailedPreconditionError("this store is read-only");
}

}  // namespace ixform
