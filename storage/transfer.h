// What a source is asked for: which of its elements go to which places in memory.

#pragma once

#include <cstddef>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "ixform/resolve/plan.h"
#include "ixform/storage/array.h"
#include "ixform/transform/index_transform.h"

namespace ixform {
namespace internal {
class Sink;
}

// Where elements lie in memory: point x is at data + byte_strides · transform(x).
struct Placement {
  std::byte* data = nullptr;
  RankVector<Index> byte_strides;
  IndexTransform transform;

  // Keeps the text of variable-length elements that a read delivers.
  StringPool* strings = nullptr;

  // Takes the elements in place of `data`. Your own Read never gets one; your Route passes it on.
  std::shared_ptr<internal::Sink> internal_sink;
};

// Pairs elements of a source with places in memory. The two transforms have one finite domain.
struct Transfer {
  IndexTransform source;
  Placement memory;

  // The part in one piece of a plan of `source`, counted from that chunk's first index.
  absl::StatusOr<Transfer> Restrict(const Piece& piece) const;

  // Carry out a read or a write, given an array of the source's type that `source` points into.
  absl::Status CopyFrom(const ConstArrayRef& array) const;
  absl::Status CopyTo(const ArrayRef& array) const;
};

namespace internal {

using Transfers = absl::InlinedVector<Transfer, 1>;

// Transfer::Restrict without its copy. It may throw bad_alloc.
void RestrictInPlace(Transfer& transfer, const Piece& piece);
// The part within `box`, which lies in the transfer's domain. The coordinates stay as they are.
absl::StatusOr<Transfer> Crop(const Transfer& transfer, const IndexDomain& box);
// Counts a finite domain's points from its origin.
IndexTransform FromOrigin(const IndexDomain& domain);
// Between two arrays of one type and shape that do not overlap.
absl::Status CopyArray(const ConstArrayRef& from, const ArrayRef& to);

}  // namespace internal

}  // namespace ixform
