#include "ixform/transform/internal/numpy_indexing.h"

#include <algorithm>
#include <cstring>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Mode = Selection::Mode;

absl::Status IndexOutside(Index index, const IndexDomain& domain, int d) {
  return OutOfRange("index ", index, " is outside ", NameDimension(domain, d), ", which has size ",
                    domain[d].interval.size());
}

// Adds `size` to the negative values of an array that has both signs.
IndexArray WrapNegatives(const IndexArray& array, Index size) {
  const IndexLayout& layout = array.internal_layout();
  if (!array.is_run_encoded() || array.rank() != 1 || std::abs(Line(layout, 0).step()) != 1) {
    IndexBuffer values = AllocateIndices(array.num_elements());
    ForEachValue(layout, layout.shape,
                 [&](Index i, Index value) { values[i] = value < 0 ? value + size : value; });
    return AdoptDense(std::move(values), layout.shape);
  }
  Line line(layout, 0);
  const Index step = line.step();
  RunBuilder runs(step);
  line.ForEachProgression([&](Progression part) {
    const auto append = [&](Index first, Index count) {
      runs.Append(first < 0 ? first + size : first, count);
    };
    const Index same_sign =
        std::clamp<Index>(step > 0 ? -part.first : part.first + 1, 0, part.count);
    append(part.first, same_sign);
    append(part.first + step * same_sign, part.count - same_sign);
  });
  return std::move(runs).Finish();
}

int CountIndexed(const Term::Value& term) {
  if (const auto* mask = std::get_if<MaskTerm>(&term)) return static_cast<int>(mask->shape.size());
  return std::holds_alternative<Ellipsis>(term) || std::holds_alternative<NewAxis>(term) ? 0 : 1;
}

// Builds the new domain from left to right. The dimensions of broadcast arrays go in last, since
// their place depends on all the terms.
class Lowering {
 public:
  Lowering(const IndexDomain& domain, Mode mode)
      : old_(domain), mode_(mode), maps_(domain.rank()) {}

  absl::StatusOr<IndexTransform> Run(absl::Span<const Term> terms,
                                     const IndexTransform& transform) {
    IXFORM_RETURN_IF_ERROR(CheckTerms(terms));
    for (const Term& term : terms) {
      IXFORM_RETURN_IF_ERROR(
          std::visit([&](const auto& value) { return Add(value); }, term.internal_value()));
    }
    while (next_ < old_.rank()) IXFORM_RETURN_IF_ERROR(AddSlice(Slice()));
    if (mode_ != Mode::kOuter) IXFORM_RETURN_IF_ERROR(InsertBroadcastDimensions());
    if (dimensions_.size() > kMaxRank) {
      return OutOfRange("the result has rank ", dimensions_.size(), ", past the limit of ",
                        kMaxRank);
    }
    for (const PendingArray& pending : arrays_) IXFORM_RETURN_IF_ERROR(PlaceArray(pending));
    return Reindex(std::move(dimensions_), std::move(maps_), transform);
  }

 private:
  struct PendingArray {
    IndexArray values;
    int old_dimension;  // -1 for a mask of rank 0, which indexes none.
    int first_axis;
  };

  absl::Status CheckTerms(absl::Span<const Term> terms) {
    Index indexed = 0;
    int ellipses = 0;
    for (const Term& term : terms) {
      if (const auto* error = std::get_if<absl::Status>(&term.internal_value())) return *error;
      indexed += CountIndexed(term.internal_value());
      ellipses += std::holds_alternative<Ellipsis>(term.internal_value());
    }
    if (ellipses > 1) return OutOfRange("a selection can have only one ellipsis (...)");
    if (indexed > old_.rank()) {
      return OutOfRange("too many indices: ", indexed, " for ", old_.rank(), " dimensions");
    }
    ellipsis_rank_ = old_.rank() - static_cast<int>(indexed);
    for (int d = 0; d < old_.rank(); ++d) {
      if (!old_[d].interval.is_finite())
        return InvalidArgument(NameDimension(old_, d), " is unbounded");
    }
    int d = 0;
    for (const Term& term : terms) {
      const Term::Value& value = term.internal_value();
      const auto* mask = std::get_if<MaskTerm>(&value);
      for (size_t axis = 0; mask != nullptr && axis < mask->shape.size(); ++axis) {
        // NumPy lets an axis of no elements stand against any size.
        if (mask->shape[axis] == old_[d + axis].interval.size() || mask->shape[axis] == 0) continue;
        return OutOfRange("a mask of size ", mask->shape[axis], " does not match ",
                          NameDimension(old_, d + axis), ", which has size ",
                          old_[d + axis].interval.size());
      }
      d += std::holds_alternative<Ellipsis>(value) ? ellipsis_rank_ : CountIndexed(value);
    }
    return absl::OkStatus();
  }

  // An integer counts as an array term here, as it does in NumPy.
  void NoteArrayTerm() {
    if (first_array_place_ < 0) first_array_place_ = static_cast<int>(dimensions_.size());
    arrays_are_apart_ |= gap_after_array_;
  }
  void NoteOtherTerm() { gap_after_array_ = first_array_place_ >= 0; }

  absl::Status Add(const absl::Status& error) { return error; }

  absl::Status Add(Index index) {
    NoteArrayTerm();
    const IndexInterval interval = old_[next_].interval;
    if (index < -interval.size() || index >= interval.size())
      return IndexOutside(index, old_, next_);
    maps_[next_++] = OutputMap::Constant(
        index + (index < 0 ? interval.exclusive_max() : interval.inclusive_min()));
    return absl::OkStatus();
  }

  absl::Status Add(const Slice& slice) {
    NoteOtherTerm();
    return AddSlice(slice);
  }

  absl::Status Add(Ellipsis) {
    NoteOtherTerm();
    for (int i = 0; i < ellipsis_rank_; ++i) IXFORM_RETURN_IF_ERROR(AddSlice(Slice()));
    return absl::OkStatus();
  }

  absl::Status Add(NewAxis) {
    NoteOtherTerm();
    dimensions_.push_back({IndexInterval({}, 0, 1)});
    return absl::OkStatus();
  }

  absl::Status Add(const IndexArray& array) {
    if (array.rank() == 0) return Add(array({}));
    AddArray(array, next_, /*adds_dimensions=*/true);
    LabelOuterDimension(array.rank() == 1);
    ++next_;
    return absl::OkStatus();
  }

  absl::Status Add(const MaskTerm& mask) {
    if (mask.shape.empty()) AddArray(mask.coordinates[0], -1, /*adds_dimensions=*/true);
    for (size_t axis = 0; axis < mask.shape.size(); ++axis) {
      AddArray(mask.coordinates[axis], next_, /*adds_dimensions=*/axis == 0);
      LabelOuterDimension(mask.shape.size() == 1);
      ++next_;
    }
    return absl::OkStatus();
  }

  absl::Status AddSlice(const Slice& slice) {
    if (slice.step == 0)
      return InvalidArgument("the step for ", NameDimension(old_, next_), " is zero");
    const Index size = old_[next_].interval.size();
    const bool forward = slice.step > 0;
    const Index lowest = forward ? 0 : -1;
    const Index highest = lowest + size;
    const auto clamp = [&](Index bound) {
      return std::clamp(bound < 0 ? bound + size : bound, lowest, highest);
    };
    const Index start = slice.start ? clamp(*slice.start) : forward ? lowest : highest;
    const Index stop = slice.stop ? clamp(*slice.stop) : forward ? highest : lowest;
    const Index count = std::max<Index>(0, CeilDiv(stop - start, slice.step));
    IXFORM_ASSIGN_OR_RETURN(const IndexInterval interval, IndexInterval::Sized(0, count));
    // A step that is never taken must not overflow a later composition.
    maps_[next_] = OutputMap::Strided(
        static_cast<int>(dimensions_.size()),
        old_[next_].interval.inclusive_min() + (count > 0 ? start : 0), count > 1 ? slice.step : 1);
    dimensions_.push_back({interval, false, false, old_[next_++].label});
    return absl::OkStatus();
  }

  void AddArray(const IndexArray& array, int old_dimension, bool adds_dimensions) {
    NoteArrayTerm();
    if (mode_ == Mode::kOuter && adds_dimensions) {
      for (const Index size : array.shape()) dimensions_.push_back({IndexInterval({}, 0, size)});
    }
    arrays_.push_back({array, old_dimension, static_cast<int>(dimensions_.size()) - array.rank()});
  }

  void LabelOuterDimension(bool one_for_one) {
    if (mode_ == Mode::kOuter && one_for_one) dimensions_.back().label = old_[next_].label;
  }

  absl::Status InsertBroadcastDimensions() {
    RankVector<Index> shape;
    for (const PendingArray& array : arrays_)
      IXFORM_RETURN_IF_ERROR(Broadcast(shape, array.values.shape()));
    if (shape.empty()) return absl::OkStatus();
    const int rank = static_cast<int>(shape.size());
    const int place = mode_ == Mode::kVectorized || arrays_are_apart_ ? 0 : first_array_place_;
    for (int i = 0; i < rank; ++i) {
      dimensions_.insert(dimensions_.begin() + place + i, {IndexInterval({}, 0, shape[i])});
    }
    if (arrays_.size() == 1 && rank == 1 && arrays_[0].old_dimension >= 0) {
      dimensions_[place].label = old_[arrays_[0].old_dimension].label;
    }
    for (OutputMap& map : maps_) {
      if (map.is_strided() && map.input_dimension() >= place) {
        map = OutputMap::Strided(map.input_dimension() + rank, map.offset(), map.stride());
      }
    }
    for (PendingArray& array : arrays_) array.first_axis = place + rank - array.values.rank();
    // NumPy does not check indices that broadcasting drops.
    if (Product(shape) == 0) arrays_.clear();
    return absl::OkStatus();
  }

  absl::Status PlaceArray(const PendingArray& pending) {
    const int d = pending.old_dimension;
    if (d < 0 || pending.values.num_elements() == 0) return absl::OkStatus();
    const IndexInterval interval = old_[d].interval;
    const Index size = interval.size();
    IXFORM_ASSIGN_OR_RETURN(const IndexInterval range, OutputRange(OutputMap::Array(pending.values),
                                                                   {}, IndexInterval({}, 0, size)));
    if (range.inclusive_min() < -size) return IndexOutside(range.inclusive_min(), old_, d);
    if (range.inclusive_max() >= size) return IndexOutside(range.inclusive_max(), old_, d);
    const bool all_negative = range.inclusive_max() < 0;
    const bool mixed = range.inclusive_min() < 0 && !all_negative;
    maps_[d] =
        OutputMap::Array(PlaceAxes(mixed ? WrapNegatives(pending.values, size) : pending.values,
                                   pending.first_axis, static_cast<int>(dimensions_.size())),
                         all_negative ? interval.exclusive_max() : interval.inclusive_min());
    return absl::OkStatus();
  }

  const IndexDomain& old_;
  const Mode mode_;
  RankVector<OutputMap> maps_;
  RankVector<Dimension> dimensions_;
  RankVector<PendingArray> arrays_;
  int next_ = 0;  // The old dimension that the next term indexes.
  int ellipsis_rank_ = 0;
  int first_array_place_ = -1;
  bool gap_after_array_ = false;
  bool arrays_are_apart_ = false;
};

}  // namespace

absl::StatusOr<IndexTransform> ApplyTerms(const IndexTransform& transform, Mode mode,
                                          absl::Span<const Term> terms) {
  return NoThrow([&] { return Lowering(transform.domain(), mode).Run(terms, transform); });
}

absl::Status Broadcast(RankVector<Index>& shape, IndexSpan other) {
  RankVector<Index> wide = shape;
  if (wide.size() < other.size()) wide.insert(wide.begin(), other.size() - wide.size(), 1);
  for (size_t i = 0; i < other.size(); ++i) {
    Index& size = wide[wide.size() - other.size() + i];
    if (size == 1) size = other[i];
    if (other[i] != 1 && other[i] != size) {
      return OutOfRange("index arrays of shapes ", Tuple(shape), " and ", Tuple(other),
                        " do not broadcast together");
    }
  }
  shape = std::move(wide);
  return absl::OkStatus();
}

Term MaskFromBytes(const std::byte* bytes, IndexSpan shape) {
  auto coordinates = NoThrow([&]() -> absl::StatusOr<std::vector<IndexArray>> {
    return MaskCoordinates(std::make_shared<const BitMask>(bytes, shape));
  });
  if (!coordinates.ok()) return {Unchecked(), coordinates.status()};
  return {Unchecked(), MaskTerm{{shape.begin(), shape.end()}, *std::move(coordinates)}};
}

}  // namespace ixform::internal
