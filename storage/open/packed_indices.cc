#include "ixform/storage/open/packed_indices.h"

#include <algorithm>
#include <iterator>

#include "ixform/transform/index_domain.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The least and the greatest position that a layout reaches in its sequence.
std::pair<Wide, Wide> ReachOf(const IndexLayout& layout) {
  Wide low = layout.offset;
  Wide high = layout.offset;
  for (size_t d = 0; d < layout.shape.size(); ++d)
    (layout.strides[d] < 0 ? low : high) += Wide{layout.strides[d]} * (layout.shape[d] - 1);
  return {low, high};
}

// Whether the stretch of its sequence that an array reaches is smaller than its own lines.
bool IsSmallerFlat(const IndexLayout& layout) {
  RankVector<Index> varying;
  std::ranges::copy_if(layout.shape, std::back_inserter(varying), [](Index n) { return n != 1; });
  if (varying.size() < 2 || SaturatingProduct(varying) == 0) return false;
  const auto [low, high] = ReachOf(layout);
  if (layout.sequence->is_dense()) return high - low + 1 < SaturatingProduct(varying);
  varying.pop_back();
  return std::ssize(layout.sequence->runs) < SaturatingProduct(varying);
}

absl::Status DamagedIndices() { return InvalidArgument("an index array does not fit its shape"); }

absl::StatusOr<IndexArray> UnpackInOrder(const PackedIndices& packed, IndexSpan shape) {
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape).status());
  if (!packed.step) return IndexArray::From(packed.numbers, shape);
  if (packed.numbers.size() % 2 != 0) return DamagedIndices();
  RunBuilder runs(*packed.step);
  for (size_t i = 0; i < packed.numbers.size(); i += 2) {
    const Index first = packed.numbers[i];
    const Index count = packed.numbers[i + 1];
    if (count < 1 || count > kMaxFiniteIndex - runs.size() || !IsFinite(first) ||
        !IsFinite(first + Wide{*packed.step} * (count - 1)))
      return DamagedIndices();
    runs.Append(first, count);
  }
  if (SaturatingProduct(shape) != runs.size()) return DamagedIndices();
  return std::move(runs).Finish(shape);
}

}  // namespace

absl::StatusOr<PackedIndices> PackIndices(const IndexArray& array) {
  const IndexLayout& layout = array.internal_layout();
  PackedIndices packed;
  if (IsSmallerFlat(layout)) {
    const auto [low, high] = ReachOf(layout);
    const auto first = static_cast<Index>(low);
    const auto count = static_cast<Index>(high - low + 1);
    IXFORM_ASSIGN_OR_RETURN(
        packed, PackIndices(IndexArray({layout.sequence, first, {count}, {count > 1 ? 1 : 0}})));
    packed.overlap = PackedIndices::Overlap{
        {layout.strides.begin(), layout.strides.end()}, layout.offset - first, count};
  } else if (array.is_run_encoded()) {
    ForEachLineStart(array.shape(), [&](IndexSpan start, int axis, Index size) {
      Line line = LineAt(layout, start, axis, size);
      packed.step = line.step();
      line.ForEachProgression([&](Progression run) {
        packed.numbers.insert(packed.numbers.end(), {run.first, run.count});
      });
    });
  } else {
    IXFORM_ASSIGN_OR_RETURN(packed.numbers, array.ToVector());
  }
  packed.shape.assign(array.shape().begin(), array.shape().end());
  return packed;
}

absl::StatusOr<IndexArray> UnpackIndices(const PackedIndices& packed) {
  if (!packed.overlap) return UnpackInOrder(packed, packed.shape);
  const auto& [strides, start, count] = *packed.overlap;
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(packed.shape).status());
  IXFORM_ASSIGN_OR_RETURN(const IndexArray listed, UnpackInOrder(packed, {count}));
  if (strides.size() != packed.shape.size() || count < 1) return DamagedIndices();
  for (size_t d = 0; d < strides.size(); ++d) {
    const Wide span = Wide{strides[d]} * (packed.shape[d] - 1);
    if (packed.shape[d] < 1 || span <= -count || span >= count) return DamagedIndices();
    if (packed.shape[d] == 1 && strides[d] != 0) return DamagedIndices();
  }
  const IndexLayout layout{listed.internal_layout().sequence,
                           start,
                           {packed.shape.begin(), packed.shape.end()},
                           {strides.begin(), strides.end()}};
  const auto [low, high] = ReachOf(layout);
  if (!layout.sequence || low < 0 || high >= count) return DamagedIndices();
  return IndexArray(layout);
}

}  // namespace ixform::internal
