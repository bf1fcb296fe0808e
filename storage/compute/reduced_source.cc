#include "ixform/storage/compute/reduced_source.h"

#include <algorithm>
#include <bit>

#include "ixform/storage/compute/reduce_tiles.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/storage/view/computed_source.h"
#include "ixform/storage/view/distinct.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/repeats.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Tells a plan which results depend on an element. No read passes through it.
class PlannedReduction final : public Sink {
 public:
  PlannedReduction(Placement target, RankVector<Index> factors)
      : Sink(std::move(target), std::move(factors)) {}

 private:
  absl::Status Consume(const Transfer& /*part*/, const std::byte* /*stored*/,
                       IndexSpan /*strides*/) override {
    return absl::InternalError("the route of a reduction is only for planning");
  }
};

// The dimensions along which results only repeat become one, whose two positions are the opposite
// corners of their box. Otherwise each reduction within another would multiply the plan's domain.
absl::StatusOr<Transfer> FoldRepeats(const Transfer& transfer) {
  const IndexDomain& domain = transfer.source.domain();
  uint32_t needed = 0;
  for (const OutputMap& map : transfer.source.maps()) needed |= InputMask(map);
  for (const OutputMap& map : transfer.memory.transform.maps()) {
    if (map.is_array()) needed |= InputMask(map);
  }
  if (SaturatingProduct(MaskedShape(domain, ~needed)) == 1) return transfer;
  RankVector<Dimension> dimensions = {{IndexInterval({}, 0, 2)}};
  RankVector<OutputMap> maps;
  for (int d = 0; d < domain.rank(); ++d) {
    const IndexInterval interval = domain[d].interval;
    if ((needed >> d & 1) != 0) {
      maps.push_back(OutputMap::Strided(static_cast<int>(dimensions.size())));
      dimensions.push_back({interval});
    } else if (interval.size() == 1) {
      maps.push_back(OutputMap::Constant(interval.inclusive_min()));
    } else {
      maps.push_back(OutputMap::Strided(0, interval.inclusive_min(), interval.size() - 1));
    }
  }
  Transfer folded = transfer;
  IXFORM_ASSIGN_OR_RETURN(folded.source, Reindex(dimensions, maps, transfer.source));
  IXFORM_ASSIGN_OR_RETURN(folded.memory.transform,
                          Reindex(dimensions, maps, transfer.memory.transform));
  return folded;
}

// Those of a transfer from 0 whose positions along `axis` are `count` from `first` on, also from 0.
absl::StatusOr<Transfer> TakeSlab(Transfer transfer, int axis, Index first, Index count) {
  RankVector<Dimension> dimensions = transfer.source.domain().dimensions();
  RankVector<OutputMap> maps = IndexTransform::Identity(transfer.source.domain()).maps();
  dimensions[axis].interval = {{}, 0, count};
  maps[axis] = OutputMap::Strided(axis, first);
  IXFORM_ASSIGN_OR_RETURN(transfer.source, Reindex(dimensions, maps, transfer.source));
  IXFORM_ASSIGN_OR_RETURN(transfer.memory.transform,
                          Reindex(dimensions, maps, transfer.memory.transform));
  return transfer;
}

// A transfer as jobs. Where it repeats or reorders results they go to `distinct` first.
struct LoweredTransfer {
  absl::Status DeliverRepeats() const {
    return distinct ? from_distinct.CopyFrom(distinct->ref()) : absl::OkStatus();
  }

  std::vector<ReductionJob> jobs;
  std::optional<Array> distinct;
  Transfer from_distinct;
};

absl::Status SortKeptDimensions(const View& input, Spread& spread) {
  if (std::ranges::none_of(input.transform().maps(), &OutputMap::is_array)) return absl::OkStatus();
  uint32_t kept = 0;
  for (size_t d = 0; d < spread.grain.axes.size(); ++d)
    kept |= uint32_t{spread.grain.axes[d].factor == 1} << d;
  IXFORM_ASSIGN_OR_RETURN(const View selected, input.Apply(spread.elements));
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform order, SortingOrder(selected.transform(), kept));
  IXFORM_ASSIGN_OR_RETURN(spread.elements,
                          Substitute(spread.elements.domain(), order.maps(), spread.elements));
  IndexTransform& target = spread.target.transform;
  IXFORM_ASSIGN_OR_RETURN(target, Substitute(target.domain(), order.maps(), target));
  return absl::OkStatus();
}

// `values`, if given, holds the job's input.
absl::Status AddToRuns(const ReductionJob& job, const View* values,
                       std::vector<ReductionRun>& runs) {
  IXFORM_ASSIGN_OR_RETURN(const View kept, KeepingRepeats(job.input));
  IXFORM_ASSIGN_OR_RETURN(const Tiling tiling,
                          Tiling::Create(kept, job.spread.grain, values != nullptr));
  for (ReductionRun& run : runs) {
    if (run.TryAdd(job, tiling, kept)) return absl::OkStatus();
  }
  runs.push_back({job.spread, tiling});
  runs.back().TryAdd(job, tiling, values != nullptr ? *values : kept);
  return absl::OkStatus();
}

class ReducedSource final : public ComputedSource {
 public:
  ReducedSource(SourceInfo info, const View& input, Recipe recipe, Reduction reduction,
                Gathering gathering)
      : ComputedSource(std::move(info), {input}, std::move(recipe), /*is_reduction=*/true),
        reduction_(std::move(reduction)),
        gathering_(std::move(gathering)) {}

  View WithMembers(std::vector<View> members) const override {
    return View(
        std::make_shared<ReducedSource>(info(), members[0], Recipe(), reduction_, gathering_));
  }

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    if (gathering_.groups) return RouteGroups(transfer);
    IXFORM_ASSIGN_OR_RETURN(const Transfer folded, FoldRepeats(transfer));
    IXFORM_ASSIGN_OR_RETURN(std::vector<Spread> spreads, SpreadOut(gathering_, folded));
    std::vector<MemberTransfer> routed;
    for (Spread& spread : spreads) {
      RankVector<Index> factors;
      for (const Grain::Axis& axis : spread.grain.axes) factors.push_back(axis.factor);
      Placement planned{
          .transform = IndexTransform::Identity(spread.elements.domain()),
          .internal_sink = std::make_shared<PlannedReduction>(spread.target, factors)};
      routed.push_back({0, {std::move(spread.elements), std::move(planned)}});
    }
    return routed;
  }

  Index StagedBytes(const Transfer& transfer) const override {
    // Staging would compute an inner reduction once for each way that leads to it.
    if (nesting().reductions > 1 && nesting().is_tangled()) return kMaxFiniteIndex;
    RankVector<Index> sizes = {std::min(SaturatingProduct(transfer.source.domain().shape()),
                                        Distinct::CountAtMost(transfer.source, info().domain))};
    if (gathering_.groups) sizes[0] = Distinct::CountAtMost(transfer.source, info().domain);
    for (const Grain::Axis& axis : gathering_.grain.axes) sizes.push_back(axis.factor);
    const Index whole = SaturatingProduct(gathering_.shape);
    // A count, which adds up a mask, is then staged only if the other statistics of its view are.
    const ComputedSource* below = members()[0].source()->internal_computed();
    const Index item_size = members()[0].dtype().item_size();
    const Index read = below != nullptr && below->program() != nullptr
                           ? SumItemSizes(below->members())
                           : item_size;
    return SaturatingProduct(
        {std::min(SaturatingProduct(sizes), whole), std::max(read, item_size)});
  }

  absl::StatusOr<Staged> Stage(const Transfer& transfer) const override {
    IXFORM_ASSIGN_OR_RETURN(LoweredTransfer lowered, Lower(transfer));
    Staged staged;
    std::vector<View> values;
    for (const ReductionJob& job : lowered.jobs) {
      IXFORM_ASSIGN_OR_RETURN(const Array array, AllocateResult(job.input));
      IXFORM_ASSIGN_OR_RETURN(View view, FromArray(array));
      values.push_back(std::move(view));
      staged.reads.push_back(
          {0,
           {job.spread.elements, DensePlacement(job.spread.elements.domain(), array.data(),
                                                array.dtype().item_size())}});
    }
    staged.finish = [lowered = std::move(lowered), values = std::move(values)]() -> absl::Status {
      for (size_t i = 0; i < values.size(); ++i) {
        std::vector<ReductionRun> alone;
        IXFORM_RETURN_IF_ERROR(AddToRuns(lowered.jobs[i], &values[i], alone));
        IXFORM_RETURN_IF_ERROR(alone[0].Run());
      }
      return lowered.DeliverRepeats();
    };
    return staged;
  }

  absl::Status ReadInBlocks(absl::Span<const Request> requests) const override {
    std::vector<LoweredTransfer> all;
    std::vector<ReductionRun> runs;
    int width = 1;
    for (const auto& [source, transfer] : requests) {
      // NOLINTNEXTLINE(*-static-cast-downcast): the requests are all for reductions.
      IXFORM_ASSIGN_OR_RETURN(all.emplace_back(),
                              static_cast<const ReducedSource*>(source)->Lower(transfer));
      for (const ReductionJob& job : all.back().jobs)
        IXFORM_RETURN_IF_ERROR(AddToRuns(job, nullptr, runs));
      width = std::max(width, source->concurrency());
    }
    for (const ReductionRun& run : runs) width = std::min(width, run.CountSideBySide());
    IXFORM_RETURN_IF_ERROR(
        ParallelFor(std::ssize(runs), width, [&](Index i) { return runs[i].Run(); }));
    for (const LoweredTransfer& lowered : all) IXFORM_RETURN_IF_ERROR(lowered.DeliverRepeats());
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Spread>> SpreadOnce(const Transfer& transfer,
                                                 LoweredTransfer& lowered) const {
    if (!gathering_.groups && IsPlainBox(transfer.source)) return SpreadOut(gathering_, transfer);
    IXFORM_ASSIGN_OR_RETURN(Distinct distinct, Distinct::Of(transfer.source));
    const IndexDomain& box = distinct.picks.domain();
    // Scattered points are far fewer than the product of their coordinates.
    if (!gathering_.groups &&
        SaturatingProduct(box.shape()) > SaturatingProduct(transfer.source.domain().shape()))
      return SpreadOut(gathering_, transfer);
    IXFORM_ASSIGN_OR_RETURN(const Array results, Array::Allocate(info().dtype, box.shape()));
    lowered.distinct = results;
    lowered.from_distinct = {std::move(distinct.places), transfer.memory};
    const Transfer rising{distinct.picks,
                          DensePlacement(box, results.data(), info().dtype.item_size())};
    IXFORM_ASSIGN_OR_RETURN(Spread spread, SpreadRising(gathering_, rising));
    if (gathering_.groups && SaturatingProduct(box.shape(), kBytesOfTotals) > WorkingMemory())
      return SpreadFewGroupsEach(rising, spread);
    return std::vector{std::move(spread)};
  }

  // A tile has totals for all the groups of its job, across at least a chunk.
  absl::StatusOr<std::vector<Spread>> SpreadFewGroupsEach(const Transfer& rising,
                                                          const Spread& whole) const {
    const int axis = grouped_axis();
    IXFORM_ASSIGN_OR_RETURN(const View input, members()[0].Apply(whole.elements));
    IXFORM_ASSIGN_OR_RETURN(const View kept, KeepingRepeats(input));
    IXFORM_ASSIGN_OR_RETURN(const Tiling tiling, Tiling::Create(kept, whole.grain));
    RankVector<Index> across = tiling.LargestBlock();
    across[axis] = 1;
    const Index most =
        std::max<Index>(WorkingMemory() / SaturatingProduct(across, kBytesOfTotals), 1);
    const Index groups = rising.source.domain()[axis].interval.size();
    std::vector<Spread> spreads;
    for (Index first = 0; first < groups; first += most) {
      IXFORM_ASSIGN_OR_RETURN(const Transfer slab,
                              TakeSlab(rising, axis, first, std::min(most, groups - first)));
      IXFORM_ASSIGN_OR_RETURN(spreads.emplace_back(), SpreadRising(gathering_, slab));
    }
    return spreads;
  }

  int grouped_axis() const {
    const RankVector<Grain::Axis>& axes = gathering_.grain.axes;
    return static_cast<int>(std::ranges::find_if(axes, &Grain::Axis::is_grouped) - axes.begin());
  }

  absl::StatusOr<LoweredTransfer> Lower(const Transfer& transfer) const {
    LoweredTransfer lowered;
    IXFORM_ASSIGN_OR_RETURN(std::vector<Spread> spreads, SpreadOnce(transfer, lowered));
    for (Spread& spread : spreads) {
      IXFORM_RETURN_IF_ERROR(SortKeptDimensions(members()[0], spread));
      IXFORM_ASSIGN_OR_RETURN(View input, members()[0].Apply(spread.elements));
      lowered.jobs.push_back({&reduction_, std::move(spread), std::move(input)});
    }
    return lowered;
  }

  // The positions of the selected groups are a last dimension. Of a group that is selected several
  // times, only one result is planned.
  absl::StatusOr<std::vector<MemberTransfer>> RouteGroups(const Transfer& transfer) const {
    const int grouped = grouped_axis();
    IXFORM_ASSIGN_OR_RETURN(const Transfer lined_up, LineUp(transfer));
    const IndexDomain& results = lined_up.source.domain();
    const OutputMap& picked = lined_up.source.maps()[grouped];
    std::vector<Index> positions = FindGrouped(*gathering_.groups, picked, results);
    IXFORM_ASSIGN_OR_RETURN(const IndexArray listed, IndexArray::From(positions));
    IndexTransform others = lined_up.source;
    others.internal_maps()[grouped] = OutputMap::Constant(0);
    // One position stands for all those along which only the group varies.
    uint32_t followed = 0;
    for (const OutputMap& map : others.maps()) followed |= InputMask(map);
    RankVector<Dimension> dimensions;
    for (const Index size : MaskedShape(results, followed))
      dimensions.push_back({IndexInterval({}, 0, size)});
    dimensions.push_back({IndexInterval({}, 0, listed.num_elements())});
    IndexTransform places = IndexTransform::Identity(results);
    IXFORM_ASSIGN_OR_RETURN(IndexTransform elements, Reindex(dimensions, places.maps(), others));
    elements.internal_maps()[grouped] =
        OutputMap::Array(PlaceAxes(listed, results.rank(), results.rank() + 1));
    IXFORM_ASSIGN_OR_RETURN(elements, IndexTransform::Create(elements.domain(), elements.maps()));
    if (const uint32_t own = InputMask(picked); std::has_single_bit(own) && (own & followed) == 0) {
      std::vector<Index> result_of(gathering_.groups->size());
      ForEachOutput(picked, results, MaskedShape(results, own),
                    [&](Index i, Index group) { result_of[group] = i; });
      for (Index& position : positions) position = result_of[(*gathering_.groups)[position]];
      IXFORM_ASSIGN_OR_RETURN(const IndexArray placed, IndexArray::From(positions));
      places.internal_maps()[std::countr_zero(own)] =
          OutputMap::Array(PlaceAxes(placed, results.rank(), results.rank() + 1));
    }
    Placement planned = lined_up.memory;
    IXFORM_ASSIGN_OR_RETURN(planned.transform,
                            Reindex(dimensions, places.maps(), planned.transform));
    return std::vector<MemberTransfer>{{0, {std::move(elements), std::move(planned)}}};
  }

  const Reduction reduction_;
  const Gathering gathering_;
};

}  // namespace

absl::StatusOr<View> MakeReducedSource(const View& input, SourceInfo info, Recipe recipe,
                                       Reduction reduction, Gathering gathering) {
  return ComputedSource::Checked(std::make_shared<ReducedSource>(
      std::move(info), input, std::move(recipe), std::move(reduction), std::move(gathering)));
}

}  // namespace ixform::internal
