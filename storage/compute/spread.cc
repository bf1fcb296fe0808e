#include "ixform/storage/compute/spread.h"

#include <algorithm>
#include <bit>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr Index kMostListedBlocks = Index{1} << 28;

// From a map to blocks, one to their elements. Along `own` there are `size` for each block, but
// only `length` in all.
absl::StatusOr<OutputMap> SpreadMap(const OutputMap& map, const IndexDomain& blocks, int own,
                                    Index factor, Index size, Index length) {
  RankVector<Index> shape = MaskedShape(blocks, InputMask(map));
  const Index count = SaturatingProduct(shape);
  if (factor == 1) return map;
  if (count == 1 || (map.is_strided() && map.input_dimension() == own && map.stride() == 1)) {
    const auto first =
        static_cast<Index>(Evaluate(map, blocks, RankVector<Index>(shape.size(), 0)));
    // Repeats of a block lie along other dimensions, or else the map would be an array.
    return OutputMap::Strided(own, first * factor);
  }
  if (count > kMostListedBlocks) {
    return TooLarge("a selection of ", count,
                    " blocks that are not neighbours is past the limit of ", kMostListedBlocks);
  }
  const Index shortfall = shape[own] * size - length;
  RunBuilder elements;
  ForEachOutput(map, blocks, shape, [&](Index i, Index block) {
    elements.Append(block * factor, i + 1 < count ? size : size - shortfall);
  });
  shape[own] = length;
  return OutputMap::Array(std::move(elements).Finish(shape));
}

// Lists the positions of the selected groups along d, and numbers those groups from 0.
absl::StatusOr<OutputMap> SpreadGroups(const std::vector<Index>& groups,
                                       const IndexTransform& rising, int d, Spread& spread) {
  const std::vector<Index> positions = FindGrouped(groups, rising.maps()[d], rising.domain());
  std::vector<Index> numbers(groups.size());
  ForEachOutput(rising.maps()[d], rising.domain(), MaskedShape(rising.domain(), uint32_t{1} << d),
                [&](Index i, Index group) { numbers[group] = i; });
  std::vector<Index> selected;
  selected.reserve(positions.size());
  for (const Index position : positions) selected.push_back(numbers[groups[position]]);
  spread.groups = std::make_shared<const std::vector<Index>>(std::move(selected));
  if (positions.back() - positions[0] == std::ssize(positions) - 1)
    return OutputMap::Strided(d, positions[0]);
  IXFORM_ASSIGN_OR_RETURN(const IndexArray listed, IndexArray::From(positions));
  return OutputMap::Array(PlaceAxes(listed, d, rising.input_rank()));
}

// Along each dimension either all the blocks are partial, or at most the last one is.
absl::StatusOr<Spread> SpreadLinedUp(const Gathering& gathering, const Transfer& lined_up,
                                     IndexSpan are_partial) {
  const IndexDomain& blocks = lined_up.source.domain();
  const int leading = blocks.rank() - static_cast<int>(gathering.shape.size());
  Spread spread{.grain = gathering.grain, .target = lined_up.memory};
  spread.grain.axes.insert(spread.grain.axes.begin(), leading, Grain::Axis());
  RankVector<Index> shape = blocks.shape();
  RankVector<Index> last = shape;
  for (Index& position : last) --position;
  RankVector<OutputMap> maps;
  for (int d = 0, own = leading; own < blocks.rank(); ++d, ++own) {
    const OutputMap& map = lined_up.source.maps()[d];
    if (gathering.grain.axes[d].is_grouped) {
      IXFORM_ASSIGN_OR_RETURN(maps.emplace_back(),
                              SpreadGroups(*gathering.groups, lined_up.source, d, spread));
      shape[own] = std::ssize(*spread.groups);
      continue;
    }
    const Index factor = gathering.grain.axes[d].factor;
    Index& size = spread.grain.axes[own].factor;
    if (are_partial[d] != 0) size = gathering.shape[d] % factor;
    const Index rest =
        gathering.shape[d] - static_cast<Index>(Evaluate(map, blocks, last)) * factor;
    shape[own] = SaturatingProduct({shape[own], size}) - (size - std::min(size, rest));
    IXFORM_ASSIGN_OR_RETURN(maps.emplace_back(),
                            SpreadMap(map, blocks, own, factor, size, shape[own]));
  }
  IXFORM_ASSIGN_OR_RETURN(IndexDomain elements, IndexDomain::FromShape(shape));
  IXFORM_ASSIGN_OR_RETURN(spread.elements,
                          IndexTransform::Create(std::move(elements), std::move(maps)));
  return spread;
}

}  // namespace

absl::StatusOr<Transfer> LineUp(Transfer transfer) {
  const IndexDomain domain = transfer.source.domain();
  const RankVector<OutputMap>& outputs = transfer.source.maps();
  RankVector<int> own_inputs;
  for (const OutputMap& map : outputs) {
    const int input = std::countr_zero(InputMask(map));
    const auto follows = [&](const OutputMap& other) { return other.DependsOn(input); };
    const bool is_own =
        std::has_single_bit(InputMask(map)) && std::ranges::count_if(outputs, follows) == 1;
    own_inputs.push_back(is_own ? input : -1);
  }
  RankVector<Dimension> dimensions;
  RankVector<OutputMap> maps(domain.rank());
  const auto add = [&](int input, bool reversed) {
    const IndexInterval interval = domain[input].interval;
    maps[input] = OutputMap::Strided(static_cast<int>(dimensions.size()),
                                     reversed ? interval.inclusive_max() : interval.inclusive_min(),
                                     reversed ? -1 : 1);
    dimensions.push_back({IndexInterval({}, 0, interval.size())});
  };
  for (int input = 0; input < domain.rank(); ++input) {
    maps[input] = OutputMap::Constant(domain[input].interval.inclusive_min());
    if (domain[input].interval.size() > 1 && std::ranges::count(own_inputs, input) == 0)
      add(input, false);
  }
  for (size_t out = 0; out < outputs.size(); ++out) {
    if (own_inputs[out] >= 0) {
      add(own_inputs[out], outputs[out].stride() < 0);
    } else {
      dimensions.push_back({IndexInterval({}, 0, 1)});
    }
  }
  IXFORM_ASSIGN_OR_RETURN(transfer.source, Reindex(dimensions, maps, transfer.source));
  IXFORM_ASSIGN_OR_RETURN(transfer.memory.transform,
                          Reindex(dimensions, maps, transfer.memory.transform));
  return transfer;
}

bool IsPlainBox(const IndexTransform& selection) {
  uint32_t followed = 0;
  for (const OutputMap& map : selection.maps()) {
    if (map.is_array() || (followed & InputMask(map)) != 0) return false;
    followed |= InputMask(map);
  }
  return SaturatingProduct(MaskedShape(selection.domain(), ~followed)) == 1;
}

std::vector<Index> FindGrouped(const std::vector<Index>& groups, const OutputMap& map,
                               const IndexDomain& domain) {
  std::vector<bool> is_selected(groups.size());
  ForEachOutput(map, domain, MaskedShape(domain, InputMask(map)),
                [&](Index /*i*/, Index group) { is_selected[group] = true; });
  std::vector<Index> positions;
  for (Index i = 0; i < std::ssize(groups); ++i) {
    if (is_selected[groups[i]]) positions.push_back(i);
  }
  return positions;
}

absl::StatusOr<Spread> SpreadRising(const Gathering& gathering, const Transfer& transfer) {
  return SpreadLinedUp(gathering, transfer, RankVector<Index>(gathering.shape.size(), 0));
}

absl::StatusOr<std::vector<Spread>> SpreadOut(const Gathering& gathering,
                                              const Transfer& transfer) {
  std::vector<Spread> spreads;
  if (IsPlainBox(transfer.source)) {
    IXFORM_ASSIGN_OR_RETURN(const Transfer rising, LineUp(transfer));
    IXFORM_ASSIGN_OR_RETURN(spreads.emplace_back(), SpreadRising(gathering, rising));
    return spreads;
  }
  // This grid sets each partial block apart from the whole ones.
  RankVector<Index> whole_blocks;
  for (size_t d = 0; d < gathering.shape.size(); ++d)
    whole_blocks.push_back(gathering.shape[d] / gathering.grain.axes[d].factor);
  IXFORM_ASSIGN_OR_RETURN(ChunkGrid edges, ChunkGrid::Regular(whole_blocks));
  IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, std::move(edges)));
  for (const Piece& piece : plan) {
    Transfer part = transfer;
    piece.internal_narrow(part.source);
    piece.internal_narrow(part.memory.transform);
    IXFORM_ASSIGN_OR_RETURN(part, LineUp(std::move(part)));
    IXFORM_ASSIGN_OR_RETURN(spreads.emplace_back(), SpreadLinedUp(gathering, part, piece.chunk()));
  }
  return spreads;
}

}  // namespace ixform::internal
