// One array of a joined dataset.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/dataset/aligner.h"
#include "ixform/storage/dataset/join.h"

namespace ixform::internal {

// The members' arrays one after the other, or the one that all of them have.
absl::StatusOr<View> JoinArray(const std::shared_ptr<const Aligner>& aligner,
                               const std::string& name, const JoinOptions& options);

}  // namespace ixform::internal
