#include "ixform/storage/source.h"

#include "absl/strings/str_cat.h"

namespace ixform {

absl::Status Source::Write(absl::Span<const Transfer> /*transfers*/) const {
  return absl::FailedPreconditionError("the array is read-only");
}

absl::StatusOr<std::shared_ptr<const Source>> Source::Resize(IndexSpan /*shape*/) const {
  return absl::FailedPreconditionError(
      absl::StrCat("an array of the format \"", info().format, "\" cannot be resized"));
}

}  // namespace ixform
