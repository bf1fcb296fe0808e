#include "ixform/storage/sparse.h"

#include "ixform/transform/internal/status.h"

namespace ixform {

absl::StatusOr<CsrView> Copy(const CsrView& source, std::string_view location,
                             const CopyOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const Group copied, Copy(source.ToGroup(), location, options, context));
  return OpenCsr(copied);
}

}  // namespace ixform
