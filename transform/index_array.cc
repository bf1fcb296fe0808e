#include "ixform/transform/index_array.h"

#include <algorithm>

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/scan.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::IndexLayout;
using internal::InvalidArgument;

// `budget` bounds the text at high rank, where even six entries an axis would be too many.
void AppendNested(const IndexArray& array, RankVector<Index>& position, int& budget,
                  std::string& out) {
  constexpr Index kEdge = 3;
  if (position.size() == array.shape().size()) {
    absl::StrAppend(&out, array(position));
    return;
  }
  const Index size = array.shape()[position.size()];
  out += '[';
  for (Index i = 0; i < size; ++i) {
    if (i > 0) out += ", ";
    if (--budget < 0) {
      out += "...";
      break;
    }
    if (i == kEdge && size > 3 * kEdge) {
      out += "..., ";
      i = size - kEdge;
    }
    position.push_back(i);
    AppendNested(array, position, budget, out);
    position.pop_back();
  }
  out += ']';
}

}  // namespace

IndexArray::IndexArray(IndexLayout layout)
    : layout_(std::make_shared<const IndexLayout>(std::move(layout))) {}

absl::StatusOr<IndexArray> IndexArray::FromContiguous(internal::IntegerBuffer buffer,
                                                      size_t count) {
  if (std::ranges::any_of(buffer.shape, [](Index size) { return size < 0; }) ||
      internal::Product(buffer.shape) != static_cast<Index>(count)) {
    return InvalidArgument(count, " indices do not fill shape ", internal::Tuple(buffer.shape));
  }
  const RankVector<Index> strides = internal::ContiguousStrides(buffer.shape, buffer.item_size);
  buffer.byte_strides = strides;
  return internal::CopyIndices(buffer);
}

absl::StatusOr<IndexArray> IndexArray::FromRanges(IndexSpan starts, IndexSpan stops) {
  if (starts.size() != stops.size()) {
    return InvalidArgument("ranges have ", starts.size(), " starts but ", stops.size(), " stops");
  }
  return internal::NoThrow([&]() -> absl::StatusOr<IndexArray> {
    internal::RunBuilder runs(1, starts.size());
    for (size_t i = 0; i < starts.size(); ++i) {
      if (stops[i] < starts[i]) {
        return InvalidArgument("range ", i, " stops at ", stops[i], ", before its start ",
                               starts[i]);
      }
      if (starts[i] < -kMaxFiniteIndex || stops[i] > kInfIndex ||
          stops[i] - starts[i] > kMaxFiniteIndex - runs.size()) {
        return internal::OutOfRange("range ", i, ", [", starts[i], ", ", stops[i],
                                    "), passes the index limits of ±", kMaxFiniteIndex);
      }
      runs.Append(starts[i], stops[i] - starts[i]);
    }
    return std::move(runs).Finish();
  });
}

const IndexLayout& IndexArray::internal_layout() const {
  if (layout_) return *layout_;
  static const auto* const zero =
      new IndexArray(internal::AdoptDense(internal::IndexBuffer(new Index[1]()), {}));
  return *zero->layout_;
}

IndexSpan IndexArray::shape() const { return internal_layout().shape; }

Index IndexArray::num_elements() const { return internal::SaturatingProduct(shape()); }

Index IndexArray::operator()(IndexSpan position) const {
  return internal::LineAt(internal_layout(), position, -1, 1)[0];
}

IndexInterval IndexArray::FindRange() const {
  if (num_elements() == 0) return {{}, 0, 0};
  const IndexLayout& layout = internal_layout();
  RankVector<Index> stored = layout.shape;
  for (int d = 0; d < rank(); ++d) {
    if (layout.strides[d] == 0) stored[d] = 1;
  }
  Index min = kMaxFiniteIndex;
  Index max = -kMaxFiniteIndex;
  const auto include = [&](Index a, Index b) {
    min = std::min({min, a, b});
    max = std::max({max, a, b});
  };
  internal::ForEachLineStart(stored, [&](IndexSpan start, int axis, Index size) {
    internal::Line line = internal::LineAt(layout, start, axis, size);
    if (layout.sequence->is_monotonic()) return include(line[0], line[size - 1]);
    if (line.is_dense() && axis >= 0 && layout.strides[axis] == 1) {
      internal::Summary summary;
      internal::Summarize(
          layout.sequence->values.get() + layout.offset + internal::Dot(start, layout.strides),
          size, summary);
      return include(summary.min, summary.max);
    }
    line.ForEachProgression([&](internal::Progression values) {
      include(values.first, internal::MulAdd(values.first, line.step(), values.count - 1));
    });
  });
  return {{}, min, max + 1};
}

absl::StatusOr<std::vector<Index>> IndexArray::ToVector() const {
  return internal::NoThrow([&]() -> absl::StatusOr<std::vector<Index>> {
    std::vector<Index> values(num_elements());
    internal::ForEachValue(internal_layout(), shape(),
                           [&](Index i, Index value) { values[i] = value; });
    return values;
  });
}

bool IndexArray::is_run_encoded() const { return !internal_layout().sequence->is_dense(); }

size_t IndexArray::stored_bytes() const {
  const internal::Sequence& sequence = *internal_layout().sequence;
  return sequence.is_dense() ? sequence.size * sizeof(Index)
                             : sequence.runs.capacity() * sizeof(internal::Run);
}

std::string IndexArray::ToString() const {
  std::string text;
  RankVector<Index> position;
  int budget = 100;
  AppendNested(*this, position, budget, text);
  return text;
}

RankVector<Index> IndexArray::Sample(IndexSpan shape) const {
  constexpr Index kSamples = 8;
  RankVector<Index> samples;
  RankVector<Index> position(shape.size());
  for (Index i = 0; i < kSamples && num_elements() > 0; ++i) {
    for (size_t d = 0; d < shape.size(); ++d) {
      position[d] = static_cast<Index>(internal::Wide{shape[d] - 1} * i / (kSamples - 1));
    }
    samples.push_back((*this)(position));
  }
  return samples;
}

bool operator==(const IndexArray& a, const IndexArray& b) {
  return a.shape() == b.shape() && internal::MappedValuesEqual(a, 0, 1, b, 0, 1);
}

}  // namespace ixform
