#include "ixform/storage/view/straighten.h"

#include <bit>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A part costs about as much as sorting this many points.
constexpr Index kLongRun = 4096;
constexpr Index kManyWindowPoints = Index{1} << 18;
constexpr size_t kMostRunsToStraighten = 1024;
constexpr Index kMostParts = Index{1} << 16;

absl::StatusOr<Transfer> CropAlong(const Transfer& transfer, int d, Index begin, Index end) {
  IndexDomain box = transfer.source.domain();
  IndexInterval& interval = box.internal_dimensions()[d].interval;
  interval = {{}, interval.inclusive_min() + begin, interval.inclusive_min() + end};
  return Crop(transfer, box);
}

// Each long run becomes a strided part. The stretches between them stay arrays.
absl::StatusOr<std::vector<Transfer>> CutAtRuns(const Transfer& transfer, int out, int d) {
  const OutputMap& map = transfer.source.maps()[out];
  const Index origin = transfer.source.domain()[d].interval.inclusive_min();
  Line line(map.array().internal_layout(), d);
  std::vector<Transfer> parts;
  Index done = 0;
  for (Index position = 0; position < line.size();) {
    const Progression run = line.From(position);
    const Index start = std::exchange(position, position + run.count);
    const Wide stride = Wide{map.stride()} * line.step();
    if (run.count < kLongRun) continue;
    const Wide offset = map.offset() + Wide{map.stride()} * run.first - stride * (origin + start);
    if (!FitsIndex(offset)) continue;
    if (done < start) {
      IXFORM_ASSIGN_OR_RETURN(parts.emplace_back(), CropAlong(transfer, d, done, start));
    }
    IXFORM_ASSIGN_OR_RETURN(parts.emplace_back(), CropAlong(transfer, d, start, position));
    OutputMap& straight = parts.back().source.internal_maps()[out];
    straight = OutputMap::Strided(d, static_cast<Index>(offset), static_cast<Index>(stride));
    IXFORM_RETURN_IF_ERROR(Normalize(straight, /*domain_is_empty=*/false));
    done = position;
  }
  if (done > 0 && done < line.size()) {
    IXFORM_ASSIGN_OR_RETURN(parts.emplace_back(), CropAlong(transfer, d, done, line.size()));
  }
  return parts;
}

// One part for each index of the shortest dimension along which the array varies.
absl::StatusOr<std::vector<Transfer>> CutIntoLines(const Transfer& transfer, IndexSpan shape) {
  int shortest = -1;
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (shape[d] > 1 && (shortest < 0 || shape[d] < shape[shortest])) shortest = d;
  }
  std::vector<Transfer> parts;
  if (shape[shortest] > kMostParts) return parts;
  for (Index i = 0; i < shape[shortest]; ++i) {
    IXFORM_ASSIGN_OR_RETURN(parts.emplace_back(), CropAlong(transfer, shortest, i, i + 1));
  }
  return parts;
}

}  // namespace

absl::StatusOr<std::vector<Transfer>> Straighten(const Transfer& transfer) {
  const RankVector<OutputMap>& maps = transfer.source.maps();
  std::vector<Transfer> parts;
  for (int out = 0; out < std::ssize(maps); ++out) {
    if (!maps[out].is_array()) continue;
    const IndexLayout& layout = maps[out].array().internal_layout();
    const Sequence& sequence = *layout.sequence;
    const Index points = SaturatingProduct(layout.shape);
    const uint32_t inputs = InputMask(maps[out]);
    const auto is_correlated = [&](const OutputMap& other) {
      return &other != &maps[out] && other.is_array() && (InputMask(other) & inputs) != 0;
    };
    if (sequence.is_dense() || sequence.runs.size() > kMostRunsToStraighten || points < kLongRun ||
        std::ranges::any_of(maps, is_correlated))
      continue;
    if (!std::has_single_bit(inputs)) {
      if (points < kManyWindowPoints) continue;
      IXFORM_ASSIGN_OR_RETURN(parts, CutIntoLines(transfer, layout.shape));
    } else if (!sequence.is_monotonic()) {
      IXFORM_ASSIGN_OR_RETURN(parts, CutAtRuns(transfer, out, std::countr_zero(inputs)));
    }
    if (!parts.empty()) break;
  }
  return parts;
}

}  // namespace ixform::internal
