#include "ixform/resolve/cost.h"

#include "ixform/resolve/plan.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

absl::StatusOr<Cost> EstimateCost(const IndexTransform& transform, const ChunkLayout& layout,
                                  Index item_size) {
  IXFORM_ASSIGN_OR_RETURN(const Plan chunks, Plan::Create(transform, layout.chunks));
  Cost cost{.chunks_touched = chunks.CountPieces(),
            .bytes_selected = internal::SaturatingProduct(transform.domain().shape(), item_size),
            .bytes_decoded = internal::SaturatingProduct({chunks.CountChunkElements(), item_size})};
  if (layout.shards) {
    IXFORM_ASSIGN_OR_RETURN(const Plan shards, Plan::Create(transform, *layout.shards));
    cost.shards_touched = shards.CountPieces();
  }
  return cost;
}

}  // namespace ixform
