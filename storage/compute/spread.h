// From the results of a reduction that are selected to the elements that they need.

#pragma once

#include <memory>
#include <vector>

#include "ixform/storage/compute/tiling.h"
#include "ixform/storage/transfer.h"

namespace ixform::internal {

// For each position along an axis, which result it goes into.
using Groups = std::shared_ptr<const std::vector<Index>>;

// How the elements of an input make results.
struct Gathering {
  RankVector<Index> shape;  // Of the input.
  Grain grain;
  Groups groups;  // Null unless one of the grain's axes is grouped.
};

// A box of results, and their elements in the same order. Both domains start at 0.
struct Spread {
  IndexTransform elements;  // To the input's indices.
  Grain grain;
  Groups groups;
  Placement target;
};

// For any transfer of results, unless there are groups. It lists no repeats.
absl::StatusOr<std::vector<Spread>> SpreadOut(const Gathering& gathering, const Transfer& transfer);

// For one whose output d rises along its input d, or is constant, and whose domain starts at 0.
absl::StatusOr<Spread> SpreadRising(const Gathering& gathering, const Transfer& transfer);

// Whether each output follows a strided input of its own, and no other input repeats them.
bool IsPlainBox(const IndexTransform& selection);

// Restates a transfer over a domain that starts at 0, and ends with one dimension for each output.
// That is the input which only this output follows, made to rise, or else it has size 1.
absl::StatusOr<Transfer> LineUp(Transfer transfer);

// The positions whose groups `map` selects on `domain`, in order.
std::vector<Index> FindGrouped(const std::vector<Index>& groups, const OutputMap& map,
                               const IndexDomain& domain);

}  // namespace ixform::internal
