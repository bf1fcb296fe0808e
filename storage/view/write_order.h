// Takes a write to the arrays that hold its elements. The last value in C order wins, even where
// several members of a join are one array.

#pragma once

#include <map>
#include <string>

#include "ixform/storage/view/leaves.h"

namespace ixform::internal {

// In all of its calls, one source stands for all those that are the same array. So they must
// outlive it.
class WriteRouter {
 public:
  // It fails if a leaf is read-only.
  absl::StatusOr<Leaves> Route(const Source& source, absl::Span<const Transfer> transfers);

 private:
  absl::Status AddParts(const Source& source, const Transfer& transfer, Leaves& leaves);

  std::map<std::string, const Source*> first_sources_;
};

// Writes different stored arrays side by side.
absl::Status WriteLeaves(const Leaves& leaves);

// Routes the transfers, and writes them.
absl::Status WriteThrough(const Source& source, absl::Span<const Transfer> transfers);

}  // namespace ixform::internal
