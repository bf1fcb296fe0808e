// Copies a view to a new array, one block of whole target objects at a time.

#include <algorithm>

#include "ixform/storage/context/context_state.h"
#include "ixform/storage/context/locations.h"
#include "ixform/storage/create.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/storage/zarr/compose.h"
#include "ixform/transform/internal/maps.h"

namespace ixform {
namespace internal {
namespace {

// How many positions along each dimension of a view one cell of `grid` holds, or 0 if it varies.
RankVector<Index> CellShapeInView(const IndexTransform& transform, const ChunkGrid& grid) {
  RankVector<Index> sizes(transform.input_rank(), 0);
  for (int out = 0; out < grid.rank(); ++out) {
    const OutputMap& map = transform.maps()[out];
    for (int d = 0; d < transform.input_rank(); ++d) {
      if (!map.DependsOn(d)) continue;
      const Wide step = map.is_strided() ? map.stride() : 1;
      sizes[d] =
          static_cast<Index>(CeilDiv<Wide>(grid[out].Bounds(0).size(), step < 0 ? -step : step));
    }
  }
  return sizes;
}

CreateOptions Inherit(CreateOptions options, const View& view, const Context& context) {
  const SourceInfo& info = view.info();
  if (options.fill_value.is_null()) options.fill_value = info.fill_value;
  if (options.codecs.is_null()) options.codecs = InheritCodecs(info, options.zarr_format, context);
  if (options.attributes.is_null()) {
    options.attributes = info.attributes;
    // These describe the source's dimensions. The view's labels take their place.
    for (const char* key : {"_ARRAY_DIMENSIONS", "_nczarr_array"}) options.attributes.erase(key);
  }
  if (options.labels.empty()) {
    for (const Dimension& dimension : view.domain().dimensions())
      options.labels.push_back(dimension.label);
  }
  if (!options.chunks.empty() || !info.layout) return options;
  const RankVector<Index> chunks = CellShapeInView(view.transform(), info.layout->chunks);
  const RankVector<Index> objects = CellShapeInView(view.transform(), info.layout->objects());
  const bool keeps_shards =
      info.layout->shards && options.shards.empty() && options.zarr_format == 3;
  for (int d = 0; d < view.rank(); ++d) {
    const Index length = std::max<Index>(view.shape()[d], 1);
    const Index size = std::clamp<Index>(chunks[d], 1, length);
    options.chunks.emplace_back(size);
    if (keeps_shards)
      options.shards.emplace_back(size * CeilDiv(std::clamp(objects[d], size, length), size));
  }
  return options;
}

Index LargestSize(const GridAxis& axis) {
  Index largest = axis.regular_size();
  for (const GridAxis::Run& run : axis.runs()) largest = std::max(largest, run.size);
  return largest;
}

// How many target objects a block has along each dimension. It grows first where a source chunk
// is cut most often, since each cut means decoding that chunk once more.
RankVector<Index> ChooseBlock(const ChunkGrid& target, IndexSpan shape, IndexSpan source_chunk,
                              Index most_elements) {
  const int rank = target.rank();
  RankVector<Index> counts(rank, 1);
  RankVector<Index> sizes(rank);
  for (int d = 0; d < rank; ++d) sizes[d] = std::min(LargestSize(target[d]), shape[d]);
  for (uint32_t full = 0;;) {
    int best = -1;
    const auto cuts = [&](int d) {
      return static_cast<double>(source_chunk[d]) / static_cast<double>(sizes[d]);
    };
    for (int d = rank - 1; d >= 0; --d) {
      if (sizes[d] < shape[d] && (full >> d & 1) == 0 && (best < 0 || cuts(d) > cuts(best)))
        best = d;
    }
    if (best < 0) return counts;
    const Index object = LargestSize(target[best]);
    const Index room = most_elements / (SaturatingProduct(sizes) / sizes[best]) / object;
    const Index grown = std::min(2 * counts[best], room);
    if (grown < 2 * counts[best]) full |= uint32_t{1} << best;
    counts[best] = std::max(counts[best], grown);
    sizes[best] = std::min(counts[best] * object, shape[best]);
  }
}

absl::Status CopyBlocks(const View& from, const View& to, const RankVector<Index>& per_block,
                        const CopyOptions& options) {
  const ChunkGrid& grid = to.info().layout->objects();
  const RankVector<Index> shape = to.shape();
  const Index total = SaturatingProduct(shape, to.dtype().item_size());
  RankVector<Index> blocks;
  for (int d = 0; d < grid.rank(); ++d)
    blocks.push_back(grid[d].ChunkOf(shape[d] - 1) / per_block[d] + 1);
  RankVector<Index> block(grid.rank(), 0);
  Index done = 0;
  do {
    std::vector<Term> slices;
    for (int d = 0; d < grid.rank(); ++d) {
      const Index first = block[d] * per_block[d];
      const Index last = std::min(first + per_block[d] - 1, grid[d].ChunkOf(shape[d] - 1));
      slices.emplace_back(
          Slice(grid[d].Bounds(first).inclusive_min(), grid[d].Bounds(last).exclusive_max()));
    }
    const Selection selection = Selection().Then(Selection::Mode::kNumPy, std::move(slices));
    IXFORM_ASSIGN_OR_RETURN(const View source, from.Select(selection));
    IXFORM_ASSIGN_OR_RETURN(const View target, to.Select(selection));
    IXFORM_ASSIGN_OR_RETURN(const Array values, source.Read());
    IXFORM_RETURN_IF_ERROR(target.Write(values.ref()));
    done += values.num_elements() * to.dtype().item_size();
    if (options.progress) options.progress(done, total);
  } while (Advance(absl::MakeSpan(block), blocks));
  return absl::OkStatus();
}

absl::StatusOr<View> CopyView(const View& source, std::string_view location,
                              const CopyOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const View from, source.Select(Ellipsis()));
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(from));
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                          OpenStore(location, context, options.target.sync));
  const ZarrPlace place{std::move(store)};
  const RankVector<Index> shape = from.shape();
  const Index item_size = from.dtype().item_size();
  if (from.info().location == place.Locate() ||
      std::ranges::any_of(leaves.all(), [&](const auto& leaf) {
        return leaf.source->info().location == place.Locate();
      })) {
    return InvalidArgument(place.Locate(), " cannot be copied onto itself");
  }

  // A quarter of the memory is for the chunks in flight, and the rest for the block.
  Context writing = context;
  writing.set_bytes_in_flight(options.memory / 4);
  IXFORM_ASSIGN_OR_RETURN(
      const ZarrDocuments documents,
      ComposeZarrDocuments(shape, from.dtype(), Inherit(options.target, from, context), context));
  IXFORM_ASSIGN_OR_RETURN(const View to,
                          CheckNewZarr(place, documents, writing, ZarrAccess::kWriteUnpublished));
  const ChunkGrid& grid = to.info().layout->objects();
  RankVector<Index> object;
  for (int d = 0; d < grid.rank(); ++d) object.push_back(std::min(LargestSize(grid[d]), shape[d]));
  const Index object_bytes = SaturatingProduct(object, item_size);
  // One object is held as elements, and as encoded chunks. An unsharded one is laid out in between.
  const Index least = SaturatingProduct({object_bytes, to.info().layout->shards ? 2 : 3});
  if (least > options.memory) {
    return InvalidArgument("the memory of ", options.memory,
                           " bytes is too small: a target chunk or shard of shape ", Tuple(object),
                           " needs ", least);
  }

  IXFORM_RETURN_IF_ERROR(ClearZarrPlace(place, context, options.target.overwrite));
  IXFORM_RETURN_IF_ERROR(Put(*place.store, place.Key(kUnfinishedKey), ""));
  if (!from.domain().empty()) {
    RankVector<Index> source_chunk(shape.size(), 1);
    if (const auto& [first, transfers] = leaves.all()[0]; first->info().layout) {
      source_chunk = CellShapeInView(transfers[0].source, first->info().layout->chunks);
    }
    const Index block_bytes =
        std::min(options.memory / 4 * 3, options.memory - (least - object_bytes));
    IXFORM_RETURN_IF_ERROR(CopyBlocks(
        from, to, ChooseBlock(grid, shape, source_chunk, block_bytes / item_size), options));
  }
  IXFORM_RETURN_IF_ERROR(PublishZarr(place, documents));
  IXFORM_RETURN_IF_ERROR(Put(*place.store, place.Key(kUnfinishedKey), std::nullopt));
  return OpenZarrArray(place, documents, context, ZarrAccess::kWrite);
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> Copy(const View& source, std::string_view location, const CopyOptions& options,
                          const Context& context) {
  return internal::NoThrow([&] { return internal::CopyView(source, location, options, context); });
}

}  // namespace ixform
