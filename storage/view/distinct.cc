#include "ixform/storage/view/distinct.h"

#include <algorithm>
#include <vector>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

struct DistinctOutput {
  Index count = 1;
  OutputMap pick;
  OutputMap place;
};

absl::StatusOr<DistinctOutput> ListDistinct(const IndexTransform& selection, int out) {
  const OutputMap& map = selection.maps()[out];
  const RankVector<Index> shape = MaskedShape(selection.domain(), InputMask(map));
  std::vector<Index> places(SaturatingProduct(shape));
  ForEachOutput(map, selection.domain(), shape, [&](Index i, Index value) { places[i] = value; });
  std::vector<Index> values = places;
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  for (Index& place : places) place = std::ranges::lower_bound(values, place) - values.begin();
  IXFORM_ASSIGN_OR_RETURN(IndexArray placed, IndexArray::From(places, shape));
  DistinctOutput distinct{std::ssize(values), OutputMap::Strided(out, values[0]),
                          OutputMap::Array(std::move(placed))};
  if (values.back() - values[0] == distinct.count - 1) return distinct;
  IXFORM_ASSIGN_OR_RETURN(const IndexArray picked, IndexArray::From(values));
  distinct.pick = OutputMap::Array(PlaceAxes(picked, out, selection.output_rank()));
  return distinct;
}

absl::StatusOr<DistinctOutput> FindDistinct(const IndexTransform& selection, int out) {
  const OutputMap& map = selection.maps()[out];
  if (map.is_constant()) return DistinctOutput{1, map, OutputMap::Constant(0)};
  if (map.is_array()) return ListDistinct(selection, out);
  const int input = map.input_dimension();
  const IndexInterval interval = selection.domain()[input].interval;
  const Index direction = map.stride() > 0 ? 1 : -1;
  const Index least = direction > 0 ? interval.inclusive_min() : interval.inclusive_max();
  return DistinctOutput{
      interval.size(),
      OutputMap::Strided(out, MulAdd(map.offset(), map.stride(), least), direction * map.stride()),
      OutputMap::Strided(input, -direction * least, direction)};
}

}  // namespace

absl::StatusOr<Distinct> Distinct::Of(const IndexTransform& selection) {
  RankVector<Index> shape;
  RankVector<OutputMap> picks;
  RankVector<OutputMap> places;
  for (int out = 0; out < selection.output_rank(); ++out) {
    IXFORM_ASSIGN_OR_RETURN(DistinctOutput output, FindDistinct(selection, out));
    shape.push_back(output.count);
    picks.push_back(std::move(output.pick));
    places.push_back(std::move(output.place));
  }
  IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::FromShape(shape));
  Distinct distinct;
  IXFORM_ASSIGN_OR_RETURN(distinct.picks, IndexTransform::Create(std::move(domain), picks));
  IXFORM_ASSIGN_OR_RETURN(distinct.places, IndexTransform::Create(selection.domain(), places));
  return distinct;
}

Index Distinct::CountAtMost(const IndexTransform& selection, const IndexDomain& bounds) {
  RankVector<Index> counts;
  for (int out = 0; out < selection.output_rank(); ++out) {
    const Index points =
        SaturatingProduct(MaskedShape(selection.domain(), InputMask(selection.maps()[out])));
    counts.push_back(std::min(points, bounds[out].interval.size()));
  }
  return SaturatingProduct(counts);
}

}  // namespace ixform::internal
