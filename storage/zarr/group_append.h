// Appends to several arrays of a group as one operation.
//
// The group's claim lists the arrays, and each array's claim points back to the group. All values
// are written before any shape is stored, so the work goes forward if one array has its new shape,
// and back if none has. Consolidated metadata takes all the new shapes in one step, at the end.

#pragma once

#include <string>
#include <vector>

#include "ixform/storage/zarr/claim.h"
#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

absl::Status AppendToGroup(const ZarrPlace& group, int version,
                           absl::Span<const MemberAppend> members, const Context& context,
                           const OpenOptions& options);

// Finishes or undoes what a dead owner of the group's claim began for the arrays at `paths`.
absl::Status SettleGroupAppend(Claim& group, const std::vector<std::string>& paths,
                               const Context& context);

}  // namespace ixform::internal
