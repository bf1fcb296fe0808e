// Changes an array's shape. Storing the shape is the one step that readers see: new values are
// written before it, and old ones are erased after it.

#pragma once

#include "ixform/storage/zarr/array.h"

namespace ixform::internal {

// In all of these, `array` has the stored metadata.

absl::Status ResizeArray(const ZarrArray& array, Claim& claim, IndexSpan shape);

// An append to one array, in steps. The claim must outlive it.
class Growth {
 public:
  // It stores nothing.
  static absl::StatusOr<Growth> Plan(const ZarrArray& array, Claim& claim, IndexSpan added,
                                     int axis);

  // Returns where the new values go. `levels` is how far above the array a group is appended to.
  absl::StatusOr<View> Begin(int levels = 0);

  // Stores the shape.
  absl::Status Commit();

  // After a failure. Erases the new values unless the shape is stored, and then ends the claim.
  absl::Status GiveUp();

 private:
  Growth(ZarrArray::Pointer before, ZarrArray::Pointer grown, Claim& claim, int axis);

  ZarrArray::Pointer before_;
  ZarrArray::Pointer grown_;
  Claim* claim_;
  int axis_;
  bool is_committing_ = false;
};

// Gives the array this shape, whose values are written already.
absl::Status GrowTo(const ZarrArray& array, Claim& claim, IndexSpan shape);

// The array in a claimed folder. Null if there is none of this rank.
absl::StatusOr<ZarrArray::Pointer> FindClaimedArray(const Claim& claim, size_t rank,
                                                    const Context& context);

// Erases what lies outside the claimed array's shape, and inside `extent`.
absl::Status EraseBeyondShape(Claim& claim, IndexSpan extent, const Context& context);

}  // namespace ixform::internal
