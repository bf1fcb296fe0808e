// A sparse view as the members of an AnnData file.

#pragma once

#include "ixform/storage/sparse.h"

namespace ixform::internal::csr {

// "X". Unless the view has the stored columns, this reads the rows' indices to count them.
absl::StatusOr<Group> LayOutMatrix(const CsrView& view);

// "obs" and "var". A column of "var" is kept only if all the files agree on it.
absl::StatusOr<Group> LayOutObs(const CsrView& view);
absl::StatusOr<Group> LayOutVar(const CsrView& view);

// Opens "a/b" by opening "a" with `open_member`.
absl::StatusOr<Node> OpenBelow(
    const std::string& path,
    absl::FunctionRef<absl::StatusOr<Node>(const std::string& name)> open_member);

}  // namespace ixform::internal::csr
