#include "ixform/storage/scatter/slabs.h"

#include <algorithm>

#include "ixform/storage/interrupt.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool IsAligned(const std::byte* data, Index item_size) {
  return reinterpret_cast<uintptr_t>(data) % std::min<Index>(item_size, alignof(double)) == 0;
}

}  // namespace

absl::Status ForEachSlab(const Transfer& transfer,
                         absl::FunctionRef<absl::Status(const Transfer&)> visit) {
  const IndexDomain& domain = transfer.source.domain();
  RankVector<Index> sizes = domain.shape();
  if (SaturatingProduct(sizes) <= kSlabElements) return visit(transfer);
  RankVector<Index> counts(sizes.size());
  Index room = kSlabElements;
  for (int d = domain.rank() - 1; d >= 0; --d) {
    sizes[d] = std::min(sizes[d], room);
    room /= sizes[d];
    counts[d] = CeilDiv(domain[d].interval.size(), sizes[d]);
  }
  RankVector<Index> slab(sizes.size(), 0);
  IndexDomain box = domain;
  do {
    for (int d = 0; d < domain.rank(); ++d) {
      const Index first = domain[d].interval.inclusive_min() + slab[d] * sizes[d];
      box.internal_dimensions()[d].interval = {
          {}, first, std::min(first + sizes[d], domain[d].interval.exclusive_max())};
    }
    IXFORM_ASSIGN_OR_RETURN(const Transfer part, Crop(transfer, box));
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    IXFORM_RETURN_IF_ERROR(visit(part));
  } while (Advance(absl::MakeSpan(slab), counts));
  return absl::OkStatus();
}

const std::byte* Gather(const IndexTransform& selection, const std::byte* stored, IndexSpan strides,
                        Index item_size, std::byte* scratch) {
  const Pattern pattern({selection, DensePlacement(selection.domain(), scratch, item_size)},
                        strides, item_size);
  const std::byte* dense = nullptr;
  if (pattern.CountRows() == 1)
    pattern.ForEachRow([&](Index offset, MutableBytes /*row*/) { dense = stored + offset; });
  if (dense != nullptr && IsAligned(dense, item_size)) return dense;
  pattern.CopyToMemory(stored);
  return scratch;
}

std::byte* FindDense(const Placement& placement, Index item_size) {
  if (placement.internal_sink) return nullptr;
  const IndexDomain& domain = placement.transform.domain();
  const Pattern pattern({FromOrigin(domain), placement},
                        ContiguousStrides(domain.shape(), item_size), item_size);
  std::byte* dense = nullptr;
  if (pattern.CountRows() == 1)
    pattern.ForEachRow([&](Index /*offset*/, MutableBytes row) { dense = row.data(); });
  return IsAligned(dense, item_size) ? dense : nullptr;
}

}  // namespace ixform::internal
