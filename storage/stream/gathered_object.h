// The writes to one chunk or shard that a writer has not stored yet.

#pragma once

#include <string>
#include <vector>

#include "ixform/storage/source.h"

namespace ixform::internal {

// It keeps each write's values apart, so its memory follows what was written, and not the object.
class GatheredObject {
 public:
  GatheredObject(const Source& source, IndexSpan object);

  // About the memory that Add would take for a transfer, counted from the object's first index.
  static Index CostOf(const Transfer& local, const DataType& dtype);

  // Copies the values.
  absl::Status Add(const Transfer& local, bool covers);

  bool is_complete() const { return is_complete_; }
  Index bytes() const { return bytes_; }
  const Source& source() const { return *source_; }

  // Adds the transfers that store it, which point into this object. A complete one needs just one,
  // so that the source sees that it need not read.
  absl::Status Describe(std::vector<Transfer>& transfers);

  // The same transfer, in the source's indices.
  Transfer Place(Transfer local) const;

 private:
  struct Part {
    IndexTransform where;  // To the indices in the object.
    Array values;          // In the shape of that transform's domain.
  };

  static Transfer ToTransfer(const Part& part);
  absl::Status CheckCompleteness();
  absl::Status Join();

  const Source* source_;
  RankVector<Index> origin_;
  RankVector<Index> shape_;
  std::vector<Part> parts_;
  Index bytes_ = 0;
  Index written_ = 0;  // Elements, counting each as often as it was written.
  bool is_complete_ = false;

  // A byte for each element, made only once enough were written.
  std::string is_written_;
  size_t marked_parts_ = 0;
  size_t first_gap_ = 0;
};

}  // namespace ixform::internal
