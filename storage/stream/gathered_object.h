// The writes to one chunk or shard that a writer has not stored yet.

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "ixform/storage/source.h"

namespace ixform::internal {

// It keeps each write's values apart, so its memory follows what was written, and not the object.
// Writes of a few elements share one list of points.
class GatheredObject {
 public:
  // `memory` is that of the whole writer.
  GatheredObject(const Source& source, IndexSpan object, Index memory);

  // About the memory that Add would take for a transfer, counted from the object's first index,
  // and that storing it would.
  static Index CostOf(const Transfer& local, const DataType& dtype, Index memory);

  // Copies the values.
  absl::Status Add(const Transfer& local, bool covers);

  bool is_complete() const { return is_complete_; }
  Index bytes() const { return bytes_ + std::ssize(is_written_); }
  const Source& source() const { return *source_; }

  // Whether it may hold an element of this box of the source's indices.
  bool Meets(const IndexDomain& box) const;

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
  void AddPoints(const IndexTransform& where, const Array& values);
  absl::Status EndPoints();
  absl::Status Mark(const IndexTransform& where);
  absl::Status CheckCompleteness(const IndexTransform& latest);
  absl::Status Join();

  const Source* source_;
  Index memory_;
  RankVector<Index> origin_;
  RankVector<Index> shape_;
  std::vector<Part> parts_;
  Index bytes_ = 0;
  Index written_ = 0;  // Elements, counting each as often as it was written.
  bool is_complete_ = false;

  // The points that came after the last part: their indices along each dimension, and their values.
  std::vector<std::vector<Index>> point_indices_;
  std::vector<std::byte> point_values_;
  std::unique_ptr<StringPool> point_texts_;

  // A byte for each element, made only once enough were written.
  std::string is_written_;
  size_t first_gap_ = 0;
};

}  // namespace ixform::internal
