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
  IndexBuffer values;
  Index range = 1;
};

std::vector<Key> ComputeKeys(const IndexTransform& transform, const ChunkGrid& grid,
                             const Component& component) {
  const RankVector<Index> shape = MaskedShape(transform.domain(), component.inputs);
  std::vector<Key> keys;
  for (const int out : component.outputs) {
    const OutputMap& map = transform.maps()[out];
    const GridAxis& axis = grid[out];
    const IndexInterval span = *OutputRange(map, transform.domain(), axis.extent());
    const Index first = axis.ChunkOf(span.inclusive_min());
    const Index range = axis.ChunkOf(span.inclusive_max()) - first + 1;
    if (range == 1) continue;
    if (keys.empty() || !IsFinite(Wide{keys.back().range} * range)) {
      keys.push_back({std::make_unique<Index[]>(component.size)});
    }
    keys.back().range *= range;
    const auto add_digit = [&, values = keys.back().values.get()](auto chunk_of) {
      ForEachOutput(map, transform.domain(), shape,
                    [=](Index i, Index value) { values[i] = values[i] * range + chunk_of(value); });
    };
    const Index start = axis.Bounds(first).inclusive_min();
    if (axis.regular_size() != 0 && IsFinite(Wide{span.inclusive_max()} - start)) {
      add_digit([start, divide = Divider(axis.regular_size())](Index value) {
        return divide(value - start);
      });
    } else {
      add_digit([&](Index value) { return axis.ChunkOf(value) - first; });
    }
  }
  return keys;
}

// Sorts `order` stably by one digit of the keys, and returns where each digit's points end.
// A null `order` is the identity. `keys` is in the order of `order`, and is kept so if `carry`.
std::vector<Index> SortByDigit(Index size, int shift, int bits, bool carry, IndexBuffer& keys,
                               IndexBuffer& order) {
  const Index mask = (Index{1} << bits) - 1;
  const Index* key = keys.get();
  const Index* old_order = order.get();
  std::vector<Index> next(mask + 1);
  for (Index i = 0; i < size; ++i) ++next[key[i] >> shift & mask];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), Index{0});
  IndexBuffer sorted = AllocateIndices(size);
  IndexBuffer sorted_keys = carry ? AllocateIndices(size) : nullptr;
  for (Index i = 0; i < size; ++i) {
    const Index place = next[key[i] >> shift & mask]++;
    sorted[place] = old_order != nullptr ? old_order[i] : i;
    if (carry) sorted_keys[place] = key[i];
  }
  order = std::move(sorted);
  if (carry) keys = std::move(sorted_keys);
  return next;
}

void SortPoints(std::vector<Key> keys, Component& component) {
  const Index size = component.size;
  // The table of counts is never much larger than the points, nor than the cache.
  const int most_bits = std::clamp<int>(std::bit_width(static_cast<uint64_t>(size)), 4, 12);
  const auto bits_of = [](const Key& key) -> int {
    return std::bit_width(static_cast<uint64_t>(key.range - 1));
  };
  IndexBuffer order;
  if (keys.empty()) keys.push_back({std::make_unique<Index[]>(size)});
  if (keys.size() == 1 && bits_of(keys[0]) <= most_bits) {
    for (const Index end : SortByDigit(size, 0, bits_of(keys[0]), false, keys[0].values, order)) {
      if (end > (component.cell_ends.empty() ? 0 : component.cell_ends.back()))
        component.cell_ends.push_back(end);
    }
  } else {
    IndexBuffer sorted_key;
    for (size_t k = keys.size(); k-- > 0;) {
      sorted_key = keys.size() == 1 ? std::move(keys[k].values) : AllocateIndices(size);
      for (Index i = 0; i < size && keys.size() > 1; ++i)
        sorted_key[i] = keys[k].values[order ? order[i] : i];
      const int bits = CeilDiv(bits_of(keys[k]), CeilDiv(bits_of(keys[k]), most_bits));
      for (int shift = 0; shift < bits_of(keys[k]); shift += bits)
        SortByDigit(size, shift, bits, true, sorted_key, order);
    }
    for (Index i = 1; i <= size; ++i) {
      const auto differs = [&](const Key& key) {
        return key.values[order[i]] != key.values[order[i - 1]];
      };
      if (i == size || sorted_key[i] != sorted_key[i - 1] ||
          std::any_of(keys.begin() + 1, keys.end(), differs)) {
        component.cell_ends.push_back(i);
      }
    }
  }
  component.order = AdoptDense(std::move(order), {size}, {0, size - 1, true, true});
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
    if (i + 1 == parts.size() || parts[i + 1].chunk != parts[i].chunk)
      component.cell_ends.push_back(order.size());
  }
  component.order = std::move(order).Finish();
}

}  // namespace

void SortByChunk(const IndexTransform& transform, const ChunkGrid& grid, Component& component) {
  const OutputMap& map = transform.maps()[component.outputs[0]];
  if (component.outputs.size() == 1 && std::has_single_bit(component.inputs) &&
      map.array().is_run_encoded()) {
    SortRuns(map, grid[component.outputs[0]], component);
  } else {
    SortPoints(ComputeKeys(transform, grid, component), component);
  }
}

}  // namespace ixform::internal
