// A transfer reduced to byte offsets: nested loops that move blocks between a stored array and
// memory.

#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ixform/storage/bytes.h"
#include "ixform/storage/transfer.h"
#include "ixform/transform/internal/sequence.h"

namespace ixform::internal {

class Pattern {
 public:
  // The transfer is not empty. With no `stored_strides`, every element comes from offset 0, as a
  // fill value does.
  Pattern(const Transfer& transfer, IndexSpan stored_strides, Index item_size);

  void CopyToMemory(const std::byte* stored) const;
  void CopyFromMemory(std::byte* stored) const;

  // Adds the stored bytes that the pattern uses to `ranges`, with gaps of up to `gap` bridged.
  void AddStoredRanges(Index gap, std::vector<ByteRange>& ranges) const;

  // Whether CopyToMemory hands the elements to a sink. Then there are no rows in memory.
  bool feeds_sink() const { return for_sink_ != nullptr; }

  // A row is a stretch of bytes that is contiguous on both sides.
  Index CountRows() const;
  void ForEachRow(absl::FunctionRef<void(Index stored_offset, MutableBytes memory)> visit) const;

  Index total_bytes() const { return total_bytes_; }

 private:
  struct Segment {
    Index stored;
    Index memory;
    Index count;
  };

  // One loop: over segments that share their steps, or else over single points.
  struct Axis {
    Index size = 0;
    Index stored_step = 0;
    Index memory_step = 0;
    Index nesting = 0;  // Axes where this is larger are further out.
    absl::InlinedVector<Segment, 1> segments;
    IndexBuffer stored_points;
    IndexBuffer memory_points;

    bool is_affine() const { return segments.size() == 1; }
  };

  // One output of either transform, and the bytes that one step of it moves.
  struct Term {
    const OutputMap* map;
    Index byte_stride;
    bool is_stored;
  };

  struct ForSink {
    Transfer transfer;
    RankVector<Index> stored_strides;
  };

  // The terms of one side that are coordinates of one whole mask, summed, and the other terms.
  struct MaskTerms {
    static MaskTerms Among(absl::Span<const Term> terms, bool is_stored, Index size);

    const BitMask* mask = nullptr;
    Index first = 0;
    RankVector<Index> strides;
    absl::InlinedVector<Term, 4> others;
  };

  static Axis MakeAxis(const IndexDomain& domain, uint32_t inputs, absl::Span<const Term> terms);
  static void FindSegments(const IndexDomain& domain, int d, const MaskTerms& sum, Axis& axis);
  static IndexBuffer ListOffsets(const IndexDomain& domain, IndexSpan shape,
                                 absl::Span<const Term> terms, bool is_stored);
  void Simplify();
  bool LastAxisHasRows() const;
  const Axis* FindAxisOfPlanes() const;
  void ForEachOuter(size_t axis, size_t end, Index stored, Index memory, auto&& visit,
                    const Axis* skipped = nullptr) const;
  void CopyPlanes(const Axis& rows, std::byte* stored, bool to_memory) const;
  void Copy(std::byte* stored, bool to_memory) const;

  std::byte* memory_;
  StringPool* strings_;
  Index stored_base_ = 0;
  Index memory_base_ = 0;
  Index block_;  // The bytes that the innermost loop moves at a time.
  Index total_bytes_;
  absl::InlinedVector<Axis, 4> axes_;
  std::shared_ptr<const ForSink> for_sink_;
};

// Sorts the ranges, and merges those with at most `gap` bytes between them.
void MergeRanges(Index gap, std::vector<ByteRange>& ranges);

}  // namespace ixform::internal
