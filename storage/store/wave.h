// Turns the ranges that a reader wants into the requests that fetch them, all at once.

#pragma once

#include <vector>

#include "ixform/storage/store.h"

namespace ixform::internal {

// One request, and the parts of the reader's memory that it fills.
struct Fetch {
  ByteRange range;
  std::vector<ReadRequest> parts;
};

// Joins ranges that are at most `gap` apart, and cuts them so that none is over `longest`. They may
// come in any order, and overlap.
std::vector<Fetch> PlanWave(absl::Span<const ReadRequest> requests, Index gap, Index longest);

// Fills what it can of the two ends of `request` from `held`, which starts at `offset` in the
// object. Returns the rest.
ReadRequest FillFrom(Bytes held, Index offset, ReadRequest request);

// The bytes that the `first_read` of Store::Open names in an object of `size` bytes.
ByteRange Resolve(ByteRange first_read, Index size);

}  // namespace ixform::internal
