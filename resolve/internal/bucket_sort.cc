// The partitioner for index arrays in no order: a stable radix sort of the points by chunk.

#include <algorithm>
#include <bit>
#include <numeric>

#include "ixform/resolve/internal/partition.h"
#include "ixform/transform/internal/maps.h"

namespace ixform::internal {
namespace {

// Divides any number from 0 to 2^63 - 1 with one multiplication.
class Divider {
 public:
  explicit Divider(uint64_t divisor)
      : shift_(std::bit_width(divisor - 1)),
        factor_(static_cast<uint64_t>(((Unsigned{1} << (63 + shift_)) + divisor - 1) / divisor)) {}

  Index operator()(uint64_t number) const {
    return static_cast<Index>(static_cast<uint64_t>(Unsigned{number << 1} * factor_ >> 64) >>
                              shift_);
  }

 private:
  using Unsigned = unsigned __int128;
  int shift_;
  uint64_t factor_;
};

// Numbers the chunks of some outputs within the box that the points span. One suffices unless that
// box has more than 2^62 chunks.
struct Key {
  // What one output adds to the number: its chunk less `first`, which is below `range`.
  struct Digit {
    int output;
    IndexInterval span;
    Index first;
    Index range;
  };
  IndexBuffer values;  // For each point, if they are sorted in several passes.
  Index range = 1;
  RankVector<Digit> digits;

  int bits() const { return std::bit_width(static_cast<uint64_t>(range - 1)); }

  void AppendChunks(Index value, std::vector<Index>& chunks) const {
    const auto start = std::ssize(chunks);
    for (size_t i = digits.size(); i-- > 1; value /= digits[i].range)
      chunks.push_back(digits[i].first + value % digits[i].range);
    chunks.push_back(digits[0].first + value);
    std::reverse(chunks.begin() + start, chunks.end());
  }
};

std::vector<Key> ChooseKeys(const IndexTransform& transform, const ChunkGrid& grid,
                            const Component& component) {
  std::vector<Key> keys;
  for (const int out : component.outputs) {
    const GridAxis& axis = grid[out];
    const IndexInterval span =
        *OutputRange(transform.maps()[out], transform.domain(), axis.extent());
    const Index first = axis.ChunkOf(span.inclusive_min());
    const Index range = axis.ChunkOf(span.inclusive_max()) - first + 1;
    if (keys.empty() || !IsFinite(Wide{keys.back().range} * range)) keys.emplace_back();
    keys.back().range *= range;
    keys.back().digits.push_back({out, span, first, range});
  }
  return keys;
}

// Writes the key of each point.
template <typename Word>
void FillKey(const IndexTransform& transform, const ChunkGrid& grid, const Component& component,
             const Key& key, Word* values) {
  const RankVector<Index> shape = MaskedShape(transform.domain(), component.inputs);
  for (const Key::Digit& digit : key.digits) {
    const auto add_digit = [&, range = digit.range,
                            is_first = &digit == key.digits.data()](auto chunk_of) {
      ForEachOutput(
          transform.maps()[digit.output], transform.domain(), shape, [=](Index i, Index value) {
            values[i] = static_cast<Word>((is_first ? 0 : values[i] * range) + chunk_of(value));
          });
    };
    const GridAxis& axis = grid[digit.output];
    const Index start = axis.Bounds(digit.first).inclusive_min();
    if (axis.regular_size() != 0 && IsFinite(Wide{digit.span.inclusive_max()} - start)) {
      add_digit([start, divide = Divider(axis.regular_size())](Index value) {
        return divide(value - start);
      });
    } else {
      add_digit([&](Index value) { return axis.ChunkOf(value) - digit.first; });
    }
  }
}

// Calls use(i, find(i)) for each i below `size`. A batch is found before any of it is used: many
// virtual machines make each load wait until the addresses of all earlier stores are known.
void InBatches(Index size, auto find, auto use) {
  constexpr Index kBatch = 8;
  Index i = 0;
  for (; i + kBatch <= size; i += kBatch) {
    Index found[kBatch];
#pragma GCC unroll 8
    for (Index j = 0; j < kBatch; ++j) found[j] = find(i + j);
#pragma GCC unroll 8
    for (Index j = 0; j < kBatch; ++j) use(i + j, found[j]);
  }
  for (; i < size; ++i) use(i, find(i));
}

// One stable pass of a counting sort, which calls move(i, place) for each entry. It returns where
// the entries of each digit end.
std::vector<Index> Distribute(Index size, int bits, auto digit_of, auto move) {
  std::vector<Index> ends(Index{1} << bits);
  Index* const next = ends.data();
  InBatches(size, digit_of, [next](Index /*i*/, Index digit) { ++next[digit]; });
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), Index{0});
  InBatches(size, [=](Index i) { return next[digit_of(i)]++; }, move);
  return ends;
}

// The table of counts is never much larger than the entries, nor than the first-level cache.
int DigitBits(Index size) { return std::min<int>(std::bit_width(static_cast<uint64_t>(size)), 12); }

// Sorts words that are already in the order of their bits below `low`, and agree from `high` up.
// The result goes to `spare` if `to_spare`. The highest digit goes first, so that the later passes
// stay in the cache.
template <typename Word>
void Sort(Word* words, Word* spare, Index size, int low, int high, bool to_spare) {
  constexpr Index kFew = 24;
  constexpr Index kCached = 1 << 13;
  constexpr int kMostStreamBits = 8;  // More places to write to at once would thrash the cache.
  if (size <= kFew || low == high) {
    Word* to = to_spare ? spare : words;
    for (Index i = 0; i < size; ++i) {
      const Word word = words[i];
      Index place = i;
      for (; place > 0 && to[place - 1] > word; --place) to[place] = to[place - 1];
      to[place] = word;
    }
    return;
  }
  const int bits = std::min(high - low, size > kCached ? kMostStreamBits : DigitBits(size));
  const int shift = high - bits;
  const std::vector<Index> ends = Distribute(
      size, bits,
      [=](Index i) { return static_cast<Index>(words[i] >> shift) & ((Index{1} << bits) - 1); },
      [=](Index i, Index place) { spare[place] = words[i]; });
  Index done = 0;
  const auto finish = [&](Index end, int unsorted_below) {
    Sort(spare + done, words + done, end - done, low, unsorted_below, !to_spare);
    done = end;
  };
  // Neighbouring buckets that are all small are finished in one sweep.
  for (Index begin = 0; const Index end : ends) {
    if (end - begin > kFew) {
      finish(begin, low);
      finish(end, shift);
    }
    begin = end;
  }
  finish(size, low);
}

// Sorts `keys` in place and stably, and returns where each one was.
IndexBuffer SortKeys(Index* keys, int bits, Index size) {
  const int low = std::bit_width(static_cast<uint64_t>(size));
  IndexBuffer order = AllocateIndices(size);
  const auto sort_as = [&]<typename Word>(Word* words, Word* spare) {
    for (Index i = 0; i < size; ++i) words[i] = Word{keys[i]} << low | i;
    Sort(words, spare, size, low, low + bits, false);
    for (Index i = 0; i < size; ++i) {
      order[i] = static_cast<Index>(words[i]) & ((Index{1} << low) - 1);
      keys[i] = static_cast<Index>(words[i] >> low);
    }
  };
  if (low + bits < 64) {
    sort_as(keys, order.get());
  } else {
    std::vector<Wide> words(2 * size);
    sort_as(words.data(), words.data() + size);
  }
  return order;
}

// Returns the points in order, and leaves the first key in that order.
IndexBuffer SortByKeys(std::vector<Key>& keys, Index size) {
  if (keys.size() == 1) return SortKeys(keys[0].values.get(), keys[0].bits(), size);
  IndexBuffer order = AllocateIndices(size);
  std::iota(order.get(), order.get() + size, 0);
  IndexBuffer sorted = AllocateIndices(size);
  for (size_t k = keys.size(); k-- > 0;) {
    for (Index i = 0; i < size; ++i) sorted[i] = keys[k].values[order[i]];
    IndexBuffer moved = SortKeys(sorted.get(), keys[k].bits(), size);
    for (Index i = 0; i < size; ++i) moved[i] = order[moved[i]];
    order = std::move(moved);
  }
  keys[0].values = std::move(sorted);
  return order;
}

void Reserve(std::vector<Index>& values, Index count) {
  values.reserve(count);
  PreferHugePages(values.data(), count * Index{sizeof(Index)});
}

// The processor cannot follow hundreds of streams, so each asks for its own next cache line.
void Put(Index* values, Index size, Index place, Index value) {
  constexpr Index kEachLine = 8;
  __builtin_prefetch(values + std::min(place + kEachLine, size), /*rw=*/1);
  values[place] = value;
}

// Sorts in one pass, by a key that has few values.
IndexBuffer CountPoints(const IndexTransform& transform, const ChunkGrid& grid, const Key& key,
                        Component& component) {
  const Index size = component.size;
  const auto storage = std::make_unique_for_overwrite<uint16_t[]>(size);
  FillKey(transform, grid, component, key, storage.get());
  const uint16_t* keys = storage.get();
  IndexBuffer order = AllocateIndices(size);
  const std::vector<Index> ends = Distribute(
      size, key.bits(), [keys](Index i) { return keys[i]; },
      [points = order.get(), size](Index i, Index place) { Put(points, size, place, i); });
  for (Index value = 0; value < key.range; ++value) {
    if (ends[value] == (value == 0 ? 0 : ends[value - 1])) continue;
    component.cell_ends.push_back(ends[value]);
    key.AppendChunks(value, component.cell_chunks);
  }
  return order;
}

IndexBuffer SortPoints(const IndexTransform& transform, const ChunkGrid& grid,
                       std::vector<Key>& keys, Component& component) {
  const Index size = component.size;
  for (Key& key : keys) {
    key.values = AllocateIndices(size);
    FillKey(transform, grid, component, key, key.values.get());
  }
  const Key& first = keys[0];
  const auto others = absl::MakeConstSpan(keys).subspan(1);
  IndexBuffer order = SortByKeys(keys, size);
  const Index most = others.empty() ? std::min(size, first.range) : size;
  Reserve(component.cell_ends, most);
  Reserve(component.cell_chunks, most * std::ssize(component.outputs));
  for (Index i = 0; i < size; ++i) {
    const auto differs = [&](const Key& key) {
      return key.values[order[i]] != key.values[order[i + 1]];
    };
    if (i + 1 < size && first.values[i] == first.values[i + 1] &&
        std::ranges::none_of(others, differs))
      continue;
    component.cell_ends.push_back(i + 1);
    first.AppendChunks(first.values[i], component.cell_chunks);
    for (const Key& key : others) key.AppendChunks(key.values[order[i]], component.cell_chunks);
  }
  return order;
}

// Runs in no order are cut at chunk boundaries and sorted whole, so they are never expanded.
void SortRuns(const OutputMap& map, const GridAxis& axis, Component& component) {
  struct Part {
    Index chunk;
    Index point;
    Index count;
  };
  std::vector<Part> parts;
  Line line(map.array().internal_layout(), std::countr_zero(component.inputs));
  const Index step = MulAdd(0, map.stride(), line.step());
  for (Index point = 0; point < component.size; point += parts.back().count) {
    const Progression run = line.From(point);
    const Index value = MulAdd(map.offset(), map.stride(), run.first);
    const Index chunk = axis.ChunkOf(value);
    parts.push_back({chunk, point, CountInside(value, step, run.count, axis.Bounds(chunk))});
  }
  // Stable, so that the last of several writes to one element wins.
  std::ranges::stable_sort(parts, {}, &Part::chunk);
  RunBuilder order(1, parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    order.Append(parts[i].point, parts[i].count);
    if (i + 1 < parts.size() && parts[i + 1].chunk == parts[i].chunk) continue;
    component.cell_ends.push_back(order.size());
    component.cell_chunks.push_back(parts[i].chunk);
  }
  component.order = std::move(order).Finish();
}

}  // namespace

void SortByChunk(const IndexTransform& transform, const ChunkGrid& grid, Component& component) {
  const OutputMap& map = transform.maps()[component.outputs[0]];
  if (component.outputs.size() == 1 && std::has_single_bit(component.inputs) &&
      map.array().is_run_encoded()) {
    SortRuns(map, grid[component.outputs[0]], component);
    return;
  }
  std::vector<Key> keys = ChooseKeys(transform, grid, component);
  IndexBuffer order = keys.size() == 1 && keys[0].bits() <= DigitBits(component.size)
                          ? CountPoints(transform, grid, keys[0], component)
                          : SortPoints(transform, grid, keys, component);
  component.order =
      AdoptDense(std::move(order), {component.size}, {0, component.size - 1, true, true});
}

}  // namespace ixform::internal
