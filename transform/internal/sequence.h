// How an IndexArray is stored: a strided layout over a flat sequence, which is dense or in runs.

#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "ixform/transform/index.h"
#include "ixform/transform/index_array.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/bit_mask.h"

namespace ixform::internal {

// From `position` up to the next run's, the values are first, first + step, ...
struct Run {
  Index position;
  Index first;
};

// What one pass learns of a sequence. It is only conservative for a slice of it.
struct Summary {
  Index min = kMaxFiniteIndex;
  Index max = -kMaxFiniteIndex;
  bool rises = false;  // Some value is greater than the one before it.
  bool falls = false;
};

struct FreeIndices {
  size_t padding = 0;  // How far into its allocation the buffer starts.
  void operator()(const Index* values) const { delete[] (values - padding); }
};
using IndexBuffer = std::unique_ptr<Index[], FreeIndices>;

// Values that are given, or that are worked out when they are first asked for. It is thread-safe.
class DenseValues {
 public:
  DenseValues() = default;
  DenseValues(const DenseValues&) = delete;
  ~DenseValues() { delete made_.load(); }

  void Set(IndexBuffer values) { given_ = std::move(values); }
  void Defer(std::function<IndexBuffer()> make) { make_ = std::move(make); }

  bool empty() const { return !given_ && !make_; }

  // Null if it is empty. It may throw bad_alloc.
  const Index* get() const { return make_ ? Make() : given_.get(); }

 private:
  const Index* Make() const;

  IndexBuffer given_;
  std::function<IndexBuffer()> make_;
  mutable std::atomic<IndexBuffer*> made_ = nullptr;
};

struct Sequence {
  Index size = 0;
  DenseValues values;     // Empty if run-encoded.
  std::vector<Run> runs;  // Ends with a run of no values at `size`.
  Index step = 1;
  Summary summary;

  // If set, the values are the coordinates of its true elements along one axis.
  std::shared_ptr<const BitMask> mask;
  int mask_axis = 0;

  bool is_dense() const { return !values.empty(); }
  bool is_monotonic() const { return !summary.rises || !summary.falls; }

  // Tries `hint` and its neighbours first, since walks in either direction mostly go there.
  size_t FindRun(Index position, size_t hint) const {
    if (runs[hint].position <= position) {
      if (position < runs[hint + 1].position) return hint;
      if (position < runs[hint + 2].position) return hint + 1;
    } else if (runs[hint - 1].position <= position) {
      return hint - 1;
    }
    return std::ranges::upper_bound(runs, position, {}, &Run::position) - runs.begin() - 1;
  }
};

struct IndexLayout {
  std::shared_ptr<const Sequence> sequence;
  Index offset = 0;
  RankVector<Index> shape;
  RankVector<Index> strides;  // 0 along every axis of size 1.
};

// Whether the array is one coordinate of all of a mask's true elements, in their order.
inline bool IsWholeMask(const IndexLayout& layout) {
  const auto axis = std::ranges::find(layout.shape, layout.sequence->size);
  return layout.sequence->mask && axis != layout.shape.end() &&
         layout.strides[axis - layout.shape.begin()] == 1;
}

// `count` values: first, first + step, ...
struct Progression {
  Index first;
  Index count;
};

// Reads every `stride`-th value of a sequence. It remembers its last run, so threads cannot share
// one.
class Line {
 public:
  Line(const Sequence& sequence, Index offset, Index stride, Index size)
      : sequence_(&sequence),
        values_(sequence.values.get()),
        offset_(offset),
        stride_(stride),
        size_(size) {}
  Line(const IndexLayout& layout, int axis)
      : Line(*layout.sequence, layout.offset, layout.strides[axis], layout.shape[axis]) {}

  Index size() const { return size_; }
  bool is_dense() const { return values_ != nullptr; }

  // The step of each progression that has two values or more.
  Index step() const { return MulAdd(0, sequence_->step, stride_); }

  Index operator[](Index i) {
    const Index position = offset_ + i * stride_;
    return is_dense() ? values_[position] : ValueInRuns(position);
  }

  // The values from `i` to the end of their run.
  [[gnu::always_inline]] Progression From(Index i) {
    const Index first = (*this)[i];
    if (stride_ == 0) return {first, size_ - i};
    if (is_dense()) return {first, 1};
    const Index position = offset_ + i * stride_;
    const Index room = stride_ > 0 ? sequence_->runs[run_ + 1].position - 1 - position
                                   : sequence_->runs[run_].position - position;
    return {first, std::min(size_ - i, DivideByStep(room, stride_) + 1)};
  }

  void ForEachProgression(auto&& visit) {
    for (Index i = 0; i < size_;) {
      const Progression values = From(i);
      visit(values);
      i += values.count;
    }
  }

  // Calls visit(first_i + i, value) for each value.
  void ForEach(Index first_i, auto&& visit) {
    if (is_dense()) {
      const Index* values = values_ + offset_;
      const Index stride = stride_;
      for (Index i = 0, n = size_; i < n; ++i) visit(first_i + i, values[i * stride]);
      return;
    }
    ForEachProgression([&, step = step()](Progression values) {
      for (Index i = 0; i < values.count; ++i) visit(first_i++, MulAdd(values.first, step, i));
    });
  }

 private:
  Index ValueInRuns(Index position) {
    run_ = sequence_->FindRun(position, run_);
    const Run& run = sequence_->runs[run_];
    return run.first + (position - run.position) * sequence_->step;
  }

  const Sequence* sequence_;
  const Index* values_;
  Index offset_;
  Index stride_;
  Index size_;
  size_t run_ = 0;
};

// Splits `shape` into lines along its last axis that is longer than 1, and calls
// visit(start of the line, that axis or -1, its length) for each, in C order.
void ForEachLineStart(IndexSpan shape, auto&& visit) {
  if (std::ranges::find(shape, 0) != shape.end()) return;
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  RankVector<Index> start(std::max(axis, 0), 0);
  do {
    visit(IndexSpan(start), axis, axis < 0 ? 1 : shape[axis]);
  } while (Advance(absl::MakeSpan(start), shape));
}

inline Line LineAt(const IndexLayout& layout, IndexSpan start, int axis, Index size) {
  return {*layout.sequence, layout.offset + Dot(start, layout.strides),
          axis < 0 ? 0 : layout.strides[axis], size};
}

// Calls visit(i, value) for the array broadcast to `shape`, in C order.
void ForEachValue(const IndexLayout& layout, IndexSpan shape, auto&& visit) {
  Index i = 0;
  ForEachLineStart(shape, [&](IndexSpan start, int axis, Index size) {
    LineAt(layout, start, axis, size).ForEach(i, visit);
    i += size;
  });
}

// Collects runs of one step. The values must be finite, and their number must fit an Index.
class RunBuilder {
 public:
  explicit RunBuilder(Index step = 1, size_t expected_runs = 0);

  [[gnu::always_inline]] void Append(Index first, Index count) {
    if (count == 0) return;
    Sequence& out = *sequence_;
    const Index last = MulAdd(first, out.step, count - 1);
    if (out.size == 0 || first - last_ != out.step) out.runs.push_back({out.size, first});
    Summary& summary = out.summary;
    summary.rises |= last > first || (out.size > 0 && first > last_);
    summary.falls |= last < first || (out.size > 0 && first < last_);
    summary.min = std::min({summary.min, first, last});
    summary.max = std::max({summary.max, first, last});
    out.size += count;
    last_ = last;
  }

  Index size() const { return sequence_->size; }
  size_t num_runs() const { return sequence_->runs.size(); }

  // Says what the values are. See Sequence.
  void SetMask(std::shared_ptr<const BitMask> mask, int axis) {
    sequence_->mask = std::move(mask);
    sequence_->mask_axis = axis;
  }

  // Runs too short to pay for themselves are expanded.
  IndexArray Finish(IndexSpan shape) &&;
  IndexArray Finish() && { return std::move(*this).Finish({size()}); }

 private:
  std::shared_ptr<Sequence> sequence_;
  Index last_ = 0;
};

inline constexpr Index kHugePage = Index{2} << 20;
inline constexpr Index kWorthHugePages = 2 * kHugePage;

// Asks for huge pages if the memory is large enough to gain by them.
void PreferHugePages(void* memory, Index bytes);

IndexBuffer AllocateIndices(Index count);

// Takes over finite values, in C order.
IndexArray AdoptDense(IndexBuffer values, IndexSpan shape);
IndexArray AdoptDense(IndexBuffer values, IndexSpan shape, const Summary& summary);

// The coordinates of a mask's true elements, one array for each of its axes, or one of zeros for
// rank 0. Those of a dense mask point to it, and take no memory until their values are asked for.
std::vector<IndexArray> MaskCoordinates(const std::shared_ptr<const BitMask>& mask);

// One such array that points to the mask, which must have a true element.
IndexArray DeferCoordinates(const std::shared_ptr<const BitMask>& mask, int axis);

// Checks, summarises and stores the values in one pass.
absl::StatusOr<IndexArray> CopyIndices(const IntegerBuffer& buffer);

// Whether offset + stride * value is the same for both arrays at each position of their
// broadcast shape.
bool MappedValuesEqual(const IndexArray& a, Index a_offset, Index a_stride, const IndexArray& b,
                       Index b_offset, Index b_stride);

// The array with its axes moved to `first_axis` of `rank` axes, the others having size 1.
IndexArray PlaceAxes(const IndexArray& array, int first_axis, int rank);

}  // namespace ixform::internal
