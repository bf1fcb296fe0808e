#include "ixform/transform/internal/maps.h"

#include <algorithm>

#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::Status Overflow(Index offset, Index stride, IndexInterval interval) {
  return OutOfRange(offset, " + ", stride, " * ", interval.ToString(),
                    " overflows the index limits of ±", kMaxFiniteIndex);
}

}  // namespace

bool IsExplicitlyEmpty(const IndexDomain& domain) {
  return std::ranges::any_of(domain.dimensions(), [](const Dimension& d) {
    return d.interval.empty() && !d.implicit_lower && !d.implicit_upper;
  });
}

absl::Status Normalize(OutputMap& map, bool domain_is_empty) {
  if (map.is_array() && domain_is_empty) {
    map = OutputMap::Constant(0);
  } else if (map.stride() == 0) {
    if (!IsFinite(map.offset())) {
      return OutOfRange("the coordinate ", map.offset(), " is outside the index limits of ±",
                        kMaxFiniteIndex);
    }
    if (!map.is_constant()) map = OutputMap::Constant(map.offset());
  } else if (map.is_array()) {
    IXFORM_RETURN_IF_ERROR(OutputRange(map, {}, IndexInterval()).status());
    const IndexLayout& layout = map.array().internal_layout();
    bool varies = false;
    bool repeats = false;
    for (size_t d = 0; d < layout.shape.size(); ++d) {
      varies |= layout.strides[d] != 0;
      repeats |= layout.strides[d] == 0 && layout.shape[d] != 1;
    }
    if (!varies) {
      map = OutputMap::Constant(MulAdd(map.offset(), map.stride(), map.array()({})));
    } else if (repeats) {
      IndexLayout compact = layout;
      for (size_t d = 0; d < layout.shape.size(); ++d) {
        if (layout.strides[d] == 0) compact.shape[d] = 1;
      }
      map = OutputMap::Array(IndexArray(std::move(compact)), map.offset(), map.stride());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<IndexInterval> Image(IndexInterval interval, Index offset, Index stride) {
  Wide lower = offset + Wide{stride} * interval.inclusive_min();
  Wide upper = offset + Wide{stride} * interval.inclusive_max();
  bool has_lower = interval.has_lower_bound();
  bool has_upper = interval.has_upper_bound();
  if (stride < 0) {
    std::swap(lower, upper);
    std::swap(has_lower, has_upper);
  }
  if (interval.empty()) upper = lower - 1;
  if ((has_lower && !IsFinite(lower)) || (has_upper && !IsFinite(upper))) {
    return Overflow(offset, stride, interval);
  }
  return IndexInterval({}, has_lower ? static_cast<Index>(lower) : -kInfIndex,
                       (has_upper ? static_cast<Index>(upper) : kInfIndex) + 1);
}

absl::StatusOr<Dimension> Preimage(const Dimension& bounds, Index offset, Index stride) {
  const IndexInterval interval = bounds.interval;
  Dimension result{{}, bounds.implicit_lower, bounds.implicit_upper};
  Wide lower = Wide{interval.inclusive_min()} - offset;
  Wide upper = Wide{interval.inclusive_max()} - offset;
  bool has_lower = interval.has_lower_bound();
  bool has_upper = interval.has_upper_bound();
  if (stride < 0) {
    std::swap(lower, upper);
    std::swap(has_lower, has_upper);
    std::swap(result.implicit_lower, result.implicit_upper);
    // Any empty interval would do. This one is TensorStore's.
    if (interval.empty() && bounds.implicit_lower == bounds.implicit_upper) {
      lower += 1;
      upper += 1;
    }
  }
  if (stride != 1) {
    lower = CeilDiv<Wide>(lower, stride);
    upper = FloorDiv<Wide>(upper, stride);
  }
  if ((has_lower && !IsFinite(lower)) || (has_upper && !IsFinite(upper))) {
    return OutOfRange("the indices x for which ", offset, " + ", stride, " * x lies in ",
                      interval.ToString(), " overflow the index limits of ±", kMaxFiniteIndex);
  }
  result.interval = {{},
                     has_lower ? static_cast<Index>(lower) : -kInfIndex,
                     (has_upper ? static_cast<Index>(upper) : kInfIndex) + 1};
  return result;
}

absl::StatusOr<IndexInterval> OutputRange(const OutputMap& map, const IndexDomain& domain,
                                          IndexInterval enough) {
  if (map.is_constant()) return IndexInterval({}, map.offset(), map.offset() + 1);
  if (map.is_strided())
    return Image(domain[map.input_dimension()].interval, map.offset(), map.stride());
  const Summary& summary = map.array().internal_layout().sequence->summary;
  absl::StatusOr<IndexInterval> range =
      Image({{}, summary.min, summary.max + 1}, map.offset(), map.stride());
  if (range.ok() && enough.Contains(*range)) return range;
  return Image(map.array().FindRange(), map.offset(), map.stride());
}

absl::Status CheckOutputs(const OutputMap& map, const IndexDomain& domain,
                          const IndexDomain& target, int d) {
  const IndexInterval limits = target[d].limits();
  IXFORM_ASSIGN_OR_RETURN(const IndexInterval range, OutputRange(map, domain, limits));
  if (limits.Contains(range)) return absl::OkStatus();
  const Index index = range.inclusive_min() < limits.inclusive_min() ? range.inclusive_min()
                                                                     : range.inclusive_max();
  return OutOfRange(IsFinite(index) ? absl::StrCat("index ", index) : range.ToString(),
                    " is outside ", NameDimension(target, d), ", which spans ",
                    DescribeBounds(target[d]));
}

}  // namespace ixform::internal
