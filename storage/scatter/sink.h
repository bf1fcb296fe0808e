// Converts elements on their way from a decoded chunk into a read's result.

#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "ixform/storage/transfer.h"

namespace ixform::internal {

// A placement with a sink has no memory: its transform says which of the sink's inputs each element
// is. Input x goes into the result x / factors, and `target` says where each result goes, which may
// be another sink. A sink serves one read.
class Sink {
 public:
  virtual ~Sink() = default;

  // Takes the elements that `part.source` picks from a stored array, from any thread. With no
  // `strides`, all are at offset 0. An error is kept, and later parts are dropped.
  void Take(const Transfer& part, const std::byte* stored, IndexSpan strides);

  // The first error, once the read has ended.
  const absl::Status& status() const { return error_; }

  const Placement& target() const { return target_; }

  // Empty if each input makes one result, as it does in every read. Only plans see others.
  IndexSpan factors() const { return factors_; }

  // How many sinks an element passes through from here, this one included.
  int depth() const { return depth_; }

 protected:
  explicit Sink(Placement target, RankVector<Index> factors = {});

  virtual absl::Status Consume(const Transfer& part, const std::byte* stored,
                               IndexSpan strides) = 0;

 private:
  const Placement target_;
  const RankVector<Index> factors_;
  const int depth_;
  std::atomic<bool> failed_ = false;
  absl::Status error_;
};

// An array in C order that holds one element for each point of `domain`.
Placement DensePlacement(const IndexDomain& domain, std::byte* data, Index item_size);

// Sends such an array, over the domain of `to`, to its places in memory or to its sink.
void Deliver(const std::byte* dense, Index item_size, Placement to);

}  // namespace ixform::internal
