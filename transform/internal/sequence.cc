#include "ixform/transform/internal/sequence.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#include "ixform/transform/internal/scan.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Below this mean length, a search for the run costs more than the runs save.
constexpr Index kMinMeanRunLength = 8;

// Values are converted and summarised in blocks that stay in the first-level cache.
constexpr Index kBlockSize = 2048;

IndexArray WithShape(std::shared_ptr<const Sequence> sequence, IndexSpan shape) {
  IndexLayout layout{
      std::move(sequence), 0, {shape.begin(), shape.end()}, ContiguousStrides(shape)};
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) layout.strides[d] = 0;
  }
  return IndexArray(std::move(layout));
}

template <typename T>
absl::Status Widen(const std::byte* from, Index byte_stride, Index count, Index* to) {
  uint64_t all_bits = 0;
  for (Index i = 0; i < count; ++i) {
    T value;
    std::memcpy(&value, from + i * byte_stride, sizeof value);
    to[i] = static_cast<Index>(value);  // NOLINT(bugprone-signed-char-misuse): a number, not text
    all_bits |= static_cast<uint64_t>(to[i]);
  }
  if (std::is_unsigned_v<T> && all_bits >> 63 != 0) {
    return OutOfRange("index ", static_cast<uint64_t>(*std::min_element(to, to + count)),
                      " is outside the index limits of ±", kMaxFiniteIndex);
  }
  return absl::OkStatus();
}

// Calls visit(values, count) on successive blocks of the buffer as int64, until it returns false.
absl::Status ForEachBlock(const IntegerBuffer& in, auto&& visit) {
  const auto widen = in.item_size == 1   ? (in.is_signed ? Widen<int8_t> : Widen<uint8_t>)
                     : in.item_size == 2 ? (in.is_signed ? Widen<int16_t> : Widen<uint16_t>)
                     : in.item_size == 4 ? (in.is_signed ? Widen<int32_t> : Widen<uint32_t>)
                                         : (in.is_signed ? Widen<int64_t> : Widen<uint64_t>);
  Index block[kBlockSize];
  absl::Status status;
  bool more = true;
  ForEachLineStart(in.shape, [&](IndexSpan start, int axis, Index size) {
    const std::byte* line = static_cast<const std::byte*>(in.data) + Dot(start, in.byte_strides);
    const Index stride = axis < 0 ? 0 : in.byte_strides[axis];
    const bool usable = in.item_size == sizeof(Index) && in.is_signed && stride == sizeof(Index) &&
                        reinterpret_cast<uintptr_t>(line) % alignof(Index) == 0;
    for (Index i = 0; i < size && more; i += kBlockSize) {
      const Index count = std::min(kBlockSize, size - i);
      if (!usable) status = widen(line + i * stride, stride, count, block);
      more = status.ok() && visit(usable ? reinterpret_cast<const Index*>(line) + i : block, count);
    }
  });
  return status;
}

// Empty if the runs are too short, or a value is one that the dense pass will report.
std::optional<IndexArray> TryRuns(const IntegerBuffer& in, Index size) {
  const Index most_runs = size / (2 * kMinMeanRunLength);
  // After this many runs it goes by their mean length so far, so that scattered indices cost
  // little.
  constexpr Index kTrialRuns = 4096;
  std::optional<RunBuilder> runs;
  Index step = 1;
  const absl::Status status = ForEachBlock(in, [&](const Index* values, Index count) {
    if (!runs) {
      Index balance = 0;
      for (Index i = 1; i < std::min<Index>(count, 64); ++i)
        balance += values[i] < values[i - 1] ? -1 : 1;
      step = balance < 0 ? -1 : 1;
      runs.emplace(step);
    }
    for (Index i = 0; i < count;) {
      const Index length = MeasureRun(values + i, count - i, step);
      if (!IsFinite(values[i]) || !IsFinite(values[i + length - 1])) return false;
      if (static_cast<Index>(runs->num_runs()) > std::min(most_runs, kTrialRuns + runs->size() / 2))
        return false;
      runs->Append(values[i], length);
      i += length;
    }
    return true;
  });
  if (!status.ok() || !runs || runs->size() != size) return std::nullopt;
  return std::move(*runs).Finish(in.shape);
}

absl::StatusOr<IndexArray> CopyDense(const IntegerBuffer& in, Index size) {
  IndexBuffer copy = AllocateIndices(size);
  Summary summary;
  Index done = 0;
  IXFORM_RETURN_IF_ERROR(ForEachBlock(in, [&](const Index* values, Index count) {
    std::copy_n(values, count, &copy[done]);
    const Index overlap = done > 0 ? 1 : 0;
    Summarize(&copy[done - overlap], count + overlap, summary);
    done += count;
    return true;
  }));
  for (const Index extreme : {summary.min, summary.max}) {
    if (!IsFinite(extreme)) {
      return OutOfRange("index ", extreme, " is outside the index limits of ±", kMaxFiniteIndex);
    }
  }
  return AdoptDense(std::move(copy), in.shape, summary);
}

RankVector<Index> UnitStrides(const BitMask& mask, size_t axis) {
  RankVector<Index> strides(mask.shape().size(), 0);
  strides[axis] = 1;
  return strides;
}

IndexBuffer ListCoordinates(const BitMask& mask, size_t axis) {
  IndexBuffer values = AllocateIndices(mask.count());
  mask.ListOffsets(0, UnitStrides(mask, axis), values.get());
  return values;
}

}  // namespace

const Index* DenseValues::Make() const {
  IndexBuffer* made = made_;
  if (made == nullptr) {
    // A lock would have to survive a fork, so threads that come together each make their own.
    auto mine = std::make_unique<IndexBuffer>(make_());
    if (made_.compare_exchange_strong(made, mine.get())) made = mine.release();
  }
  return made->get();
}

void PreferHugePages(void* memory, Index bytes) {
  if (bytes < kWorthHugePages) return;
#ifdef MADV_HUGEPAGE
  const size_t to_page = -reinterpret_cast<uintptr_t>(memory) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<char*>(memory) + to_page, bytes - to_page, MADV_HUGEPAGE);
#endif
}

IndexBuffer AllocateIndices(Index count) {
  constexpr size_t kEachPage = kHugePage / sizeof(Index);
  if (count < kWorthHugePages / Index{sizeof(Index)}) return IndexBuffer(new Index[count]);
  // Whole huge pages, since the small pages at ragged ends would cost more faults than the rest.
  const size_t rounded = ((count - 1) / kEachPage + 1) * kEachPage;
  auto* memory = new Index[rounded + kEachPage];
  const size_t padding = -reinterpret_cast<uintptr_t>(memory) % kHugePage / sizeof(Index);
  PreferHugePages(memory + padding, static_cast<Index>(rounded * sizeof(Index)));
  return {memory + padding, FreeIndices{padding}};
}

RunBuilder::RunBuilder(Index step, size_t expected_runs) : sequence_(std::make_shared<Sequence>()) {
  sequence_->step = step;
  sequence_->runs.reserve(expected_runs + 1);
}

IndexArray RunBuilder::Finish(IndexSpan shape) && {
  const bool too_short = size() < kMinMeanRunLength * static_cast<Index>(num_runs());
  sequence_->runs.push_back({size(), 0});
  if (size() == 0 || too_short) {
    IndexBuffer values = AllocateIndices(size());
    Line(*sequence_, 0, 1, size()).ForEach(0, [&](Index i, Index value) { values[i] = value; });
    return AdoptDense(std::move(values), shape, sequence_->summary);
  }
  sequence_->runs.shrink_to_fit();
  return WithShape(std::move(sequence_), shape);
}

IndexArray AdoptDense(IndexBuffer values, IndexSpan shape, const Summary& summary) {
  auto sequence = std::make_shared<Sequence>();
  sequence->size = SaturatingProduct(shape);
  sequence->values.Set(std::move(values));
  sequence->summary = summary;
  return WithShape(std::move(sequence), shape);
}

IndexArray AdoptDense(IndexBuffer values, IndexSpan shape) {
  Summary summary;
  Summarize(values.get(), SaturatingProduct(shape), summary);
  return AdoptDense(std::move(values), shape, summary);
}

IndexArray DeferCoordinates(const std::shared_ptr<const BitMask>& mask, int axis) {
  auto sequence = std::make_shared<Sequence>();
  sequence->size = mask->count();
  sequence->values.Defer([mask, axis] { return ListCoordinates(*mask, axis); });
  sequence->summary = {0, mask->shape()[axis] - 1, /*rises=*/true, /*falls=*/axis > 0};
  sequence->mask = mask;
  sequence->mask_axis = axis;
  return WithShape(std::move(sequence), {mask->count()});
}

std::vector<IndexArray> MaskCoordinates(const std::shared_ptr<const BitMask>& mask) {
  constexpr Index kLeastCount = 1024;
  constexpr Index kSparsest = 128;
  const IndexSpan shape = mask->shape();
  const Index count = mask->count();
  if (shape.empty() || count == 0) {
    RunBuilder zeros;
    zeros.Append(0, count);
    return std::vector(std::max<size_t>(shape.size(), 1), std::move(zeros).Finish());
  }
  const bool is_dense = count >= std::max(kLeastCount, mask->size() / kSparsest);
  // A run costs something in each coordinate, and every row ends one.
  const bool has_runs = shape.size() == 1 ? count >= kMinMeanRunLength * mask->CountRuns()
                                          : count >= 3 * kMinMeanRunLength *
                                                         (mask->CountRuns() + count / shape.back());
  std::vector<IndexArray> arrays;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (has_runs) {
      RunBuilder runs(axis + 1 == std::ssize(shape) ? 1 : 0);
      // Runs along one dimension are planned as they are.
      if (is_dense && shape.size() > 1) runs.SetMask(mask, axis);
      mask->ForEachRun(0, UnitStrides(*mask, axis),
                       [&runs](Index first, Index length) { runs.Append(first, length); });
      arrays.push_back(std::move(runs).Finish());
    } else if (is_dense) {
      arrays.push_back(DeferCoordinates(mask, axis));
    } else {
      arrays.push_back(AdoptDense(ListCoordinates(*mask, axis), {count}));
    }
  }
  return arrays;
}

absl::StatusOr<IndexArray> CopyIndices(const IntegerBuffer& buffer) {
  if (buffer.shape.size() > kMaxRank) {
    return OutOfRange("an index array of rank ", buffer.shape.size(), " is past the limit of ",
                      kMaxRank);
  }
  return NoThrow([&]() -> absl::StatusOr<IndexArray> {
    // Axes that the caller broadcast are stored once.
    RankVector<Index> stored(buffer.shape.begin(), buffer.shape.end());
    for (size_t d = 0; d < stored.size(); ++d) {
      if (buffer.byte_strides[d] == 0) stored[d] = std::min<Index>(stored[d], 1);
    }
    IntegerBuffer in = buffer;
    in.shape = stored;
    const Index size = SaturatingProduct(stored);
    std::optional<IndexArray> array = TryRuns(in, size);
    if (!array) {
      IXFORM_ASSIGN_OR_RETURN(array, CopyDense(in, size));
    }
    if (in.shape == buffer.shape) return *std::move(array);
    IndexLayout layout = array->internal_layout();
    layout.shape.assign(buffer.shape.begin(), buffer.shape.end());
    return IndexArray(std::move(layout));
  });
}

bool MappedValuesEqual(const IndexArray& a, Index a_offset, Index a_stride, const IndexArray& b,
                       Index b_offset, Index b_stride) {
  RankVector<Index> shape(a.rank());
  for (int d = 0; d < a.rank(); ++d) shape[d] = a.shape()[d] == 1 ? b.shape()[d] : a.shape()[d];
  IndexLayout a_layout = a.internal_layout();
  IndexLayout b_layout = b.internal_layout();
  // Runs make a line cheap at any length, so the lines go along the longest axis.
  if (!shape.empty() && a.is_run_encoded() && b.is_run_encoded()) {
    const size_t longest = std::ranges::max_element(shape) - shape.begin();
    for (RankVector<Index>* list : {&shape, &a_layout.strides, &b_layout.strides})
      std::swap((*list)[longest], list->back());
  }
  bool equal = true;
  ForEachLineStart(shape, [&](IndexSpan start, int axis, Index size) {
    Line x = LineAt(a_layout, start, axis, size);
    Line y = LineAt(b_layout, start, axis, size);
    const bool same_step = Wide{a_stride} * x.step() == Wide{b_stride} * y.step();
    for (Index i = 0; i < size && equal;) {
      const Progression p = x.From(i);
      const Progression q = y.From(i);
      const Index count = std::min(p.count, q.count);
      equal = a_offset + Wide{a_stride} * p.first == b_offset + Wide{b_stride} * q.first &&
              (count == 1 || same_step);
      i += count;
    }
  });
  return equal;
}

IndexArray PlaceAxes(const IndexArray& array, int first_axis, int rank) {
  const IndexLayout& old = array.internal_layout();
  IndexLayout layout{old.sequence, old.offset, RankVector<Index>(rank, 1),
                     RankVector<Index>(rank, 0)};
  std::ranges::copy(old.shape, layout.shape.begin() + first_axis);
  std::ranges::copy(old.strides, layout.strides.begin() + first_axis);
  return IndexArray(std::move(layout));
}

}  // namespace ixform::internal
