#include "ixform/resolve/split.h"

#include <algorithm>

#include "ixform/resolve/internal/cuts.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

Index internal::NextCut(const IndexTransform& transform, const ChunkGrid& grid,
                        const std::vector<Component>& components, int d, Index position) {
  for (const Component& component : components) {
    if (!component.is_ordered || component.inputs != uint32_t{1} << d) continue;
    CellCursor cursor(transform, grid, component);
    Index chunk[kMaxRank];
    cursor.Seek(position - 1, chunk);
    return cursor.end();
  }
  return transform.domain()[d].interval.size();
}

absl::StatusOr<BlockSizes> internal::ChooseCuts(IndexSpan shape, Index count,
                                                absl::FunctionRef<Index(int, Index)> next_cut) {
  if (count < 1) return InvalidArgument("cannot split into ", count, " blocks");
  return NoThrow([&]() -> absl::StatusOr<BlockSizes> {
    const bool empty = Product(shape) == 0;
    BlockSizes sizes(shape.size());
    for (int d = 0; d < static_cast<int>(shape.size()); ++d) {
      Index done = 0;
      do {
        // The next of `count` equal steps. Those that the last cut overshot are skipped.
        const Wide step = empty ? count : CeilDiv<Wide>(Wide{done + 1} * count, shape[d]);
        const auto wanted = static_cast<Index>(step * shape[d] / count);
        const Index cut = wanted >= shape[d] ? shape[d] : next_cut(d, wanted);
        sizes[d].push_back(cut - done);
        done = cut;
      } while (done < shape[d]);
      const auto made = static_cast<Index>(sizes[d].size());
      count = std::max<Index>(1, static_cast<Index>((Wide{count} + made / 2) / made));
    }
    return sizes;
  });
}

absl::StatusOr<BlockSizes> Split(const IndexTransform& transform, const ChunkGrid& grid,
                                 Whole<Index> count) {
  IXFORM_RETURN_IF_ERROR(internal::CheckOnGrid(transform, grid));
  const std::vector<internal::Component> components = internal::FindComponents(transform);
  return internal::ChooseCuts(transform.domain().shape(), count, [&](int d, Index position) {
    return internal::NextCut(transform, grid, components, d, position);
  });
}

}  // namespace ixform
