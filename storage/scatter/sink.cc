#include "ixform/storage/scatter/sink.h"

#include "ixform/storage/scatter/pattern.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

Sink::Sink(Placement target, RankVector<Index> factors)
    : target_(std::move(target)),
      factors_(std::move(factors)),
      depth_(target_.internal_sink ? target_.internal_sink->depth() + 1 : 1) {}

void Sink::Take(const Transfer& part, const std::byte* stored, IndexSpan strides) {
  if (failed_) return;
  absl::Status status = NoThrow([&] { return Consume(part, stored, strides); });
  if (!status.ok() && !failed_.exchange(true)) error_ = std::move(status);
}

Placement DensePlacement(const IndexDomain& domain, std::byte* data, Index item_size) {
  return {data, ContiguousStrides(domain.shape(), item_size), FromOrigin(domain)};
}

void Deliver(const std::byte* dense, Index item_size, Placement to) {
  const RankVector<Index> strides = ContiguousStrides(to.transform.domain().shape(), item_size);
  const Transfer transfer{FromOrigin(to.transform.domain()), std::move(to)};
  if (Sink* sink = transfer.memory.internal_sink.get()) return sink->Take(transfer, dense, strides);
  Pattern(transfer, strides, item_size).CopyToMemory(dense);
}

}  // namespace ixform::internal
