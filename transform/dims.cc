// Running a chain, and the literal operations that add, remove or reorder dimensions.

#include "ixform/transform/dims.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ixform/transform/internal/dims_state.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/numpy_indexing.h"

namespace ixform {
namespace {

using internal::DimsState;
using internal::Entry;
using internal::InvalidArgument;

// The new domain, and how each old dimension is computed from it.
struct Rewrite {
  explicit Rewrite(DimsState& state)
      : state(state), old(state.transform.domain()), maps(old.rank()) {}

  int rank() const { return static_cast<int>(dimensions.size()); }

  void Keep(int d) {
    maps[d] = OutputMap::Strided(rank());
    dimensions.push_back(old[d]);
  }
  void KeepUnchosen() {
    for (int d = 0; d < old.rank(); ++d) {
      if (!absl::c_linear_search(state.chosen, d)) Keep(d);
    }
  }
  void AddChosen(Dimension dimension) {
    chosen.push_back(rank());
    dimensions.push_back(std::move(dimension));
  }

  // Checks the indices that now stand for the dimensions that were chosen.
  absl::Status Finish() {
    IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::Create(std::move(dimensions)));
    const bool empty = internal::IsExplicitlyEmpty(domain);
    for (int d = 0; d < old.rank(); ++d) {
      if (maps[d].is_strided()) continue;
      IXFORM_RETURN_IF_ERROR(internal::Normalize(maps[d], empty));
      if (!empty) IXFORM_RETURN_IF_ERROR(internal::CheckOutputs(maps[d], domain, old, d));
    }
    IXFORM_ASSIGN_OR_RETURN(state.transform,
                            internal::Substitute(std::move(domain), maps, state.transform));
    state.chosen = chosen;
    return absl::OkStatus();
  }

  DimsState& state;
  const IndexDomain& old;
  RankVector<OutputMap> maps;
  RankVector<Dimension> dimensions;
  RankVector<int> chosen;
};

IndexDomain UnlabelledDomain(size_t rank) { return {{}, RankVector<Dimension>(rank)}; }

absl::Status InsertDimensions(DimsState& state, absl::Span<const DimensionId> ids) {
  Rewrite rewrite(state);
  const IndexDomain result = UnlabelledDomain(rewrite.old.rank() + ids.size());
  IXFORM_ASSIGN_OR_RETURN(rewrite.chosen, result.FindAll(ids));
  for (int d = 0, kept = 0; d < result.rank(); ++d) {
    if (absl::c_linear_search(rewrite.chosen, d)) {
      rewrite.dimensions.push_back({IndexInterval({}, 0, 1), true, true});
    } else {
      rewrite.Keep(kept++);
    }
  }
  return rewrite.Finish();
}

absl::Status Move(DimsState& state, const std::vector<int>& positions) {
  IXFORM_RETURN_IF_ERROR(state.CheckCount(positions.size(), "positions"));
  const int count = static_cast<int>(state.chosen.size());
  const int rank = state.transform.input_rank();
  if (positions.size() == 1 && count > 0 &&
      (positions[0] > rank - count || positions[0] < count - 1 - rank)) {
    return internal::OutOfRange(count, " dimensions do not fit at position ", positions[0], " of ",
                                rank);
  }
  std::vector<DimensionId> ids;
  ids.reserve(count);
  for (int i = 0; i < count; ++i) {
    ids.emplace_back(positions.size() > 1 ? positions[i]
                                          : positions[0] + i - (positions[0] < 0 ? count - 1 : 0));
  }
  IXFORM_ASSIGN_OR_RETURN(RankVector<int> targets, state.transform.domain().FindAll(ids));
  RankVector<int> order(rank, -1);
  for (int i = 0; i < count; ++i) order[targets[i]] = state.chosen[i];
  for (int d = 0; d < rank; ++d) {
    if (!absl::c_linear_search(state.chosen, d)) *absl::c_find(order, -1) = d;
  }
  IXFORM_ASSIGN_OR_RETURN(state.transform, internal::Permute(state.transform, order));
  state.chosen = std::move(targets);
  return absl::OkStatus();
}

absl::StatusOr<RankVector<int>> DimensionsIn(std::optional<int> start, std::optional<int> stop,
                                             int step, int rank) {
  if (step == 0) return InvalidArgument("the step of a range of dimensions is 0");
  for (std::optional<int>* bound : {&start, &stop}) {
    if (!*bound) continue;
    if (**bound < -rank || **bound > rank)
      return internal::OutOfRange("the range of dimensions reaches ", **bound, " of ", rank);
    if (**bound < 0) **bound += rank;
  }
  RankVector<int> chosen;
  if (step > 0) {
    for (Index d = start.value_or(0); d < stop.value_or(rank); d += step) chosen.push_back(d);
  } else {
    for (Index d = std::min(start.value_or(rank), rank - 1); d > stop.value_or(-1); d += step)
      chosen.push_back(d);
  }
  return chosen;
}

absl::Status PickPoints(DimsState& state, const std::vector<IndexArray>& arrays) {
  IXFORM_RETURN_IF_ERROR(state.CheckCount(arrays.size(), "index arrays"));
  RankVector<Index> shape;
  for (const IndexArray& array : arrays)
    IXFORM_RETURN_IF_ERROR(internal::Broadcast(shape, array.shape()));
  Rewrite rewrite(state);
  for (const Index size : shape) rewrite.AddChosen({IndexInterval({}, 0, size)});
  rewrite.KeepUnchosen();
  for (size_t i = 0; i < state.chosen.size(); ++i) {
    const IndexArray& array = Entry(arrays, i);
    const int first_axis = static_cast<int>(shape.size()) - array.rank();
    rewrite.maps[state.chosen[i]] =
        OutputMap::Array(internal::PlaceAxes(array, first_axis, rewrite.rank()));
  }
  return rewrite.Finish();
}

// `coordinates` has, in C order over `shape`, one entry for each chosen dimension.
absl::Status PickListed(DimsState& state, IndexSpan coordinates, IndexSpan shape) {
  std::vector<IndexArray> arrays;
  for (size_t i = 0; i < state.chosen.size(); ++i) {
    std::vector<Index> along;
    for (size_t at = i; at < coordinates.size(); at += state.chosen.size())
      along.push_back(coordinates[at]);
    IXFORM_ASSIGN_OR_RETURN(arrays.emplace_back(), IndexArray::From(along, shape));
  }
  return PickPoints(state, arrays);
}

}  // namespace

Dims Dims::Range(OptionalWhole<int> start, OptionalWhole<int> stop, Whole<int> step) {
  Dims dims;
  dims.range_ = Stretch{start, stop, step};
  return dims;
}

Dims Dims::Then(Operation operation) const {
  Dims longer = *this;
  longer.operations_.push_back(std::move(operation));
  return longer;
}

absl::StatusOr<IndexTransform> Dims::Apply(IndexTransform transform) const {
  DimsState state{std::move(transform), {}};
  if (adds_new_) {
    IXFORM_RETURN_IF_ERROR(InsertDimensions(state, ids_));
  } else if (range_) {
    IXFORM_ASSIGN_OR_RETURN(state.chosen, DimensionsIn(range_->start, range_->stop, range_->step,
                                                       state.transform.input_rank()));
  } else {
    IXFORM_ASSIGN_OR_RETURN(state.chosen, state.transform.domain().FindAll(ids_));
  }
  for (const Operation& operation : operations_) IXFORM_RETURN_IF_ERROR(operation(state));
  return std::move(state.transform);
}

Dims Dims::AddNew() const {
  if (range_ || adds_new_ || !operations_.empty()) {
    return Then([](DimsState&) {
      return InvalidArgument("adding dimensions must come first, after a list of their positions");
    });
  }
  Dims adding = *this;
  adding.adds_new_ = true;
  return adding;
}

Dims Dims::At(Integers indices) const {
  return Then([indices = std::move(indices)](DimsState& state) {
    IXFORM_RETURN_IF_ERROR(state.CheckCount(indices.size(), "indices"));
    Rewrite rewrite(state);
    rewrite.KeepUnchosen();
    for (size_t i = 0; i < state.chosen.size(); ++i) {
      rewrite.maps[state.chosen[i]] = OutputMap::Constant(Entry(indices, i));
    }
    return rewrite.Finish();
  });
}

Dims Dims::Transpose() const {
  return Then([](DimsState& state) {
    if (state.chosen.size() != state.transform.domain().dimensions().size()) {
      return InvalidArgument("a transpose names ", state.chosen.size(), " of ",
                             state.transform.input_rank(), " dimensions");
    }
    return Move(state, {0});
  });
}

Dims Dims::MoveTo(Positions positions) const {
  return Then(
      [positions = std::move(positions)](DimsState& state) { return Move(state, positions); });
}

Dims Dims::Diagonal() const {
  return Then([](DimsState& state) {
    Rewrite rewrite(state);
    Dimension diagonal{IndexInterval(), true, true};
    for (const int d : state.chosen) {
      diagonal.interval = Intersect(diagonal.interval, rewrite.old[d].interval);
      diagonal.implicit_lower &= rewrite.old[d].implicit_lower;
      diagonal.implicit_upper &= rewrite.old[d].implicit_upper;
      rewrite.maps[d] = OutputMap::Strided(0);
    }
    rewrite.AddChosen(std::move(diagonal));
    rewrite.KeepUnchosen();
    return rewrite.Finish();
  });
}

Dims Dims::Oindex(std::vector<IndexArray> arrays) const {
  return Then([arrays = std::move(arrays)](DimsState& state) {
    IXFORM_RETURN_IF_ERROR(state.CheckCount(arrays.size(), "index arrays"));
    Rewrite rewrite(state);
    RankVector<int> first_axes(state.chosen.size());
    for (int d = 0; d < rewrite.old.rank(); ++d) {
      const size_t i = absl::c_find(state.chosen, d) - state.chosen.begin();
      if (i == state.chosen.size()) {
        rewrite.Keep(d);
        continue;
      }
      first_axes[i] = rewrite.rank();
      for (const Index size : Entry(arrays, i).shape())
        rewrite.dimensions.push_back({IndexInterval({}, 0, size)});
    }
    for (size_t i = 0; i < state.chosen.size(); ++i) {
      const IndexArray& array = Entry(arrays, i);
      rewrite.maps[state.chosen[i]] =
          OutputMap::Array(internal::PlaceAxes(array, first_axes[i], rewrite.rank()));
      for (int axis = 0; axis < array.rank(); ++axis)
        rewrite.chosen.push_back(first_axes[i] + axis);
    }
    return rewrite.Finish();
  });
}

Dims Dims::Vindex(std::vector<IndexArray> arrays) const {
  return Then([arrays = std::move(arrays)](DimsState& state) { return PickPoints(state, arrays); });
}

Dims Dims::Points(IndexArray points) const {
  return Then([points = std::move(points)](DimsState& state) {
    const IndexSpan shape = points.shape();
    if (shape.empty() || shape.back() != std::ssize(state.chosen)) {
      return InvalidArgument("points of shape ", internal::Tuple(shape), " do not have ",
                             state.chosen.size(), " coordinates each");
    }
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> coordinates, points.ToVector());
    return PickListed(state, coordinates, shape.first(shape.size() - 1));
  });
}

Dims Dims::Mask(const std::vector<bool>& values) const {
  const absl::InlinedVector<bool, 1> flags(values.begin(), values.end());
  return Mask(flags, {std::ssize(flags)});
}

Dims Dims::Mask(absl::Span<const bool> values, IndexSpan shape) const {
  const bool is_full = IndexDomain::FromShape(shape).ok() && !shape.empty() &&
                       internal::Product(shape) == std::ssize(values);
  std::vector<Index> coordinates;
  RankVector<Index> position(shape.size(), 0);
  for (size_t i = 0; is_full && i < values.size(); ++i) {
    if (values[i]) coordinates.insert(coordinates.end(), position.begin(), position.end());
    internal::Advance(absl::MakeSpan(position), shape);
  }
  return Then([is_full, rank = std::ssize(shape),
               coordinates = std::move(coordinates)](DimsState& state) {
    if (!is_full) return InvalidArgument("the values of the mask do not fill its shape");
    if (rank != std::ssize(state.chosen))
      return InvalidArgument("a mask of rank ", rank, " for ", state.chosen.size(), " dimensions");
    const int first = std::ranges::min(state.chosen);
    IXFORM_RETURN_IF_ERROR(PickListed(state, coordinates, {std::ssize(coordinates) / rank}));
    return Move(state, {first});
  });
}

}  // namespace ixform
