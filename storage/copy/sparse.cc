#include "ixform/storage/sparse.h"

#include "ixform/storage/dataset/sparse_parts.h"
#include "ixform/storage/open.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

// A member that stayed, such as "obsm/X_pca", would describe other cells than the new matrix has.
absl::Status CheckAllIsReplaced(const Group& old, const std::optional<Group>& replacement) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, old.ListMembers());
  for (const std::string& name : names) {
    IXFORM_ASSIGN_OR_RETURN(const Node member, old.Open(name));
    const absl::StatusOr<Node> next =
        replacement ? replacement->Open(name) : absl::NotFoundError("");
    if (!absl::IsNotFound(next.status())) IXFORM_RETURN_IF_ERROR(next.status());
    const Group* group = std::get_if<Group>(&member.value);
    if (next.ok() ? next->value.index() != member.value.index() : group == nullptr) {
      return absl::AlreadyExistsError(
          absl::StrCat(old.info().location, "/", name,
                       next.ok() ? " is stored in another form than the copy's, and so"
                                 : " would not be replaced, and so",
                       " would no ", "longer match the matrix; copy to another place"));
    }
    if (group == nullptr) continue;
    IXFORM_RETURN_IF_ERROR(CheckAllIsReplaced(
        *group, next.ok() ? std::optional(std::get<Group>(next->value)) : std::nullopt));
  }
  return absl::OkStatus();
}

// Its arrays are replaced one by one, and so a failure would leave neither matrix.
absl::Status CheckIsNoSource(const Group& old, const CsrView& source) {
  const GroupInfo& target = old.info();
  for (const internal::csr::Part& part : source.internal_parts().list) {
    if (!part.file) continue;
    const GroupInfo& file = part.file->info();
    if (file.identity == target.identity || file.location == target.location) {
      return internal::InvalidArgument(target.location, " is what the matrix is read from; ",
                                       "copy to another place");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CsrView> Copy(const CsrView& source, const Location& location,
                             const CopyOptions& options, const Context& context) {
  const Group laid_out = source.ToGroup();
  if (options.target.overwrite) {
    // Whatever else is wrong with the place, the copy reports.
    const absl::StatusOr<Group> old = OpenGroup(location, context);
    if (old.ok()) {
      IXFORM_RETURN_IF_ERROR(CheckIsNoSource(*old, source));
      IXFORM_RETURN_IF_ERROR(CheckAllIsReplaced(*old, laid_out));
    }
  }
  IXFORM_ASSIGN_OR_RETURN(const Group copied, Copy(laid_out, location, options, context));
  return OpenCsr(copied);
}

}  // namespace ixform
