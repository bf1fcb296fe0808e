// A .npy file as a source.

#include "ixform/storage/chunked/raw_array.h"
#include "ixform/storage/node.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/npy/header.h"
#include "ixform/storage/recipe.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr std::string_view kWhyNpyIsReadOnly = "a .npy file cannot be written in place";

absl::StatusOr<RawArray> FindInNpy(const OpenedFile& file) {
  RawArray array{.info = {.format = "npy", .read_only_reason = std::string(kWhyNpyIsReadOnly)}};
  IXFORM_ASSIGN_OR_RETURN(array.layout, ReadNpyHeader(*file.handle));
  IXFORM_ASSIGN_OR_RETURN(array.info.domain, IndexDomain::FromShape(array.layout.shape));
  array.info.dtype = array.layout.dtype;
  return array;
}

absl::StatusOr<Node> OpenNpy(const OpenedFile& file, const std::string& inner_path,
                             const Context& context, const OpenOptions& options) {
  if (!inner_path.empty()) {
    return absl::NotFoundError(
        absl::StrCat(file.location(), " is an array, and has no member ", inner_path));
  }
  if (options.writable) {
    return absl::FailedPreconditionError(
        absl::StrCat(file.location(), " is read-only: ", kWhyNpyIsReadOnly));
  }
  IXFORM_ASSIGN_OR_RETURN(RawArray array, At(FindInNpy(file), file.location()));
  IXFORM_ASSIGN_OR_RETURN(View view, OpenRawArray(SeenFile(file), "", std::move(array), FindInNpy,
                                                  std::make_shared<Access>(context, options)));
  return Node{std::move(view)};
}

}  // namespace
}  // namespace internal

void AddNpy(Context& context) {
  context.AddFormat(".npy", {internal::IsNpy, internal::OpenNpy, {".npy"}});
}

}  // namespace ixform
