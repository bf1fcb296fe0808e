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

RankVector<Index> SlabShape(IndexSpan shape, Index item_size, Index bytes) {
  RankVector<Index> slab(shape.size());
  Index room = bytes / item_size;
  for (size_t d = shape.size(); d-- > 0;) {
    slab[d] = std::max<Index>(1, std::min(shape[d], room));
    room = slab[d] < shape[d] ? 1 : room / slab[d];
  }
  return slab;
}

absl::Status ForEachSlab(const Transfer& transfer,
                         absl::FunctionRef<absl::Status(const Transfer&)> visit) {
  const IndexDomain& domain = transfer.source.domain();
  const RankVector<Index> shape = domain.shape();
  if (SaturatingProduct(shape) <= kSlabElements) return visit(transfer);
  const RankVector<Index> sizes = SlabShape(shape, 1, kSlabElements);
  RankVector<Index> counts;
  for (int d = 0; d < domain.rank(); ++d) counts.push_back(CeilDiv(shape[d], sizes[d]));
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
