#include "ixform/storage/copy/copy_metadata.h"

#include <algorithm>
#include <numeric>

#include "ixform/storage/chunked/object_writer.h"
#include "ixform/storage/copy/missing_values.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/storage/zarr/compose.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A step thins a chunk out. It grows back to the source's size, or to this.
constexpr Index kEnoughBytes = Index{1} << 20;

// How many positions along each dimension of a view one cell of `grid` holds at most.
RankVector<Index> CellShapeInView(const IndexTransform& transform, const ChunkGrid& grid) {
  const RankVector<Index> cell = LargestChunk(grid);
  RankVector<Index> sizes(transform.input_rank(), 1);
  for (int out = 0; out < grid.rank(); ++out) {
    const OutputMap& map = transform.maps()[out];
    for (int d = 0; d < transform.input_rank(); ++d) {
      if (!map.DependsOn(d)) continue;
      const Wide step = map.is_strided() ? map.stride() : 1;
      sizes[d] = static_cast<Index>(CeilDiv<Wide>(cell[out], step < 0 ? -step : step));
    }
  }
  return sizes;
}

bool HasStep(const IndexTransform& transform) {
  return std::ranges::any_of(transform.maps(), [](const OutputMap& map) {
    return map.is_strided() && std::abs(map.stride()) > 1;
  });
}

// The source's chunks as the view sees them, or those that Create would choose.
absl::StatusOr<RankVector<Index>> InheritChunks(const View& view, const Context& context) {
  const RankVector<Index> shape = view.shape();
  if (!view.info().layout) {
    IXFORM_ASSIGN_OR_RETURN(const ZarrDocuments usual,
                            ComposeZarrDocuments(shape, view.dtype(), {}, context));
    IXFORM_ASSIGN_OR_RETURN(const ZarrMetadata metadata, ParseZarrMetadata(usual));
    return LargestChunk(metadata.grid);
  }
  const ChunkGrid& grid = view.info().layout->chunks;
  RankVector<Index> sizes = CellShapeInView(view.transform(), grid);
  for (int d = 0; d < view.rank(); ++d) sizes[d] = std::min(sizes[d], std::max<Index>(shape[d], 1));
  const Index enough = kEnoughBytes / view.dtype().item_size();
  // The strips of an image and the records of a file may be far too small for objects.
  const bool is_thin = view.info().is_contiguous && SaturatingProduct(sizes) < enough / 16;
  if (!HasStep(view.transform()) && !is_thin) return sizes;
  const Index wanted =
      is_thin ? enough : std::min(SaturatingProduct(LargestChunk(grid), 1), enough);
  for (bool grew = true; grew;) {
    grew = false;
    // The dimensions with a step first, and the others only once those are whole.
    for (const OutputMap& map : view.transform().maps()) {
      const int d = map.input_dimension();
      if (!map.is_strided() || std::abs(map.stride()) == 1 || sizes[d] >= shape[d]) continue;
      if (SaturatingProduct(sizes, 2) > wanted) return sizes;
      sizes[d] = std::min(2 * sizes[d], shape[d]);
      grew = true;
    }
  }
  for (int d = view.rank() - 1; d >= 0; --d) {
    const Index times = std::max<Index>(wanted / SaturatingProduct(sizes, 1), 1);
    sizes[d] = std::min(sizes[d] * times, std::max<Index>(shape[d], 1));
  }
  return sizes;
}

// Replaces the sizes of the dimensions that `by_label` names, and returns whether there are any.
absl::StatusOr<bool> SetByLabel(const std::map<std::string, Index>& by_label,
                                const std::vector<std::string>& names, IndexSpan shape,
                                RankVector<Index>& sizes) {
  bool is_named = false;
  for (size_t d = 0; d < std::min(names.size(), sizes.size()); ++d) {
    const auto found = by_label.find(names[d]);
    if (found == by_label.end()) continue;
    if (found->second < 1 && found->second != -1)
      return InvalidArgument("the size for \"", names[d], "\" is ", found->second);
    sizes[d] = found->second == -1 ? std::max<Index>(shape[d], 1) : found->second;
    is_named = true;
  }
  return is_named;
}

// For a view without one grid, such as a join. Its members' chunks serve where they have some.
absl::Status ChooseChunksInShards(const View& view, const Context& context,
                                  CreateOptions& options) {
  if (std::ssize(options.shards) != view.rank()) {
    return InvalidArgument("the shards have rank ", options.shards.size(),
                           ", but the array has rank ", view.rank());
  }
  IXFORM_ASSIGN_OR_RETURN(RankVector<Index> sizes, TypicalChunkShape(view, SplitUnit::kChunks));
  const auto is_contiguous = [](const Source* source) { return source->info().is_contiguous; };
  if (SaturatingProduct(sizes) == 1 ||
      std::ranges::any_of(AllSources(*view.source()), is_contiguous)) {
    IXFORM_ASSIGN_OR_RETURN(sizes, InheritChunks(view, context));
  }
  for (int d = 0; d < view.rank(); ++d)
    options.chunks.emplace_back(SizeToDivide(options.shards[d], sizes[d]));
  return absl::OkStatus();
}

absl::Status ChooseGrid(const View& view, const CopyOptions& given,
                        const std::vector<std::string>& names, const Context& context,
                        CreateOptions& options) {
  const bool has_labels = !given.chunks_by_label.empty() || !given.shards_by_label.empty();
  if (has_labels && (!options.chunks.empty() || !options.shards.empty()))
    return InvalidArgument("give both chunks and shards by label, or neither");
  const std::optional<ChunkLayout>& layout = view.info().layout;
  if (!options.chunks.empty()) return absl::OkStatus();
  if (!layout && !options.shards.empty()) return ChooseChunksInShards(view, context, options);
  if (!layout && !has_labels) return absl::OkStatus();
  const RankVector<Index> shape = view.shape();
  IXFORM_ASSIGN_OR_RETURN(RankVector<Index> chunks, InheritChunks(view, context));
  IXFORM_RETURN_IF_ERROR(SetByLabel(given.chunks_by_label, names, shape, chunks).status());
  options.chunks.assign(chunks.begin(), chunks.end());
  if (!options.shards.empty()) return absl::OkStatus();

  const bool keeps_shards = layout && layout->shards && options.zarr_format == 3;
  RankVector<Index> shards =
      keeps_shards ? CellShapeInView(view.transform(), *layout->shards) : chunks;
  RankVector<Index> whole;
  for (int d = 0; d < view.rank(); ++d) {
    whole.push_back(chunks[d] * CeilDiv(std::max<Index>(shape[d], 1), chunks[d]));
    shards[d] = std::min(chunks[d] * CeilDiv(shards[d], chunks[d]), whole[d]);
  }
  IXFORM_ASSIGN_OR_RETURN(const bool is_named,
                          SetByLabel(given.shards_by_label, names, whole, shards));
  if (keeps_shards || is_named) options.shards.assign(shards.begin(), shards.end());
  return absl::OkStatus();
}

// A view that is converted or joined is stored as the first array behind it is.
SourceInfo WhoseCodecsToKeep(const View& view) {
  if (view.info().codecs.empty()) return view.info();
  for (const Source* source : AllSources(*view.source())) {
    if (!source->members().empty() || source->info().codecs != view.info().codecs) continue;
    SourceInfo behind = source->info();
    behind.dtype = view.dtype();
    return behind;
  }
  return view.info();
}

void SetDimensionNames(const std::vector<std::string>& names, ZarrDocuments& documents) {
  if (documents.version == 2) {
    documents.attributes["_ARRAY_DIMENSIONS"] = names;
    return;
  }
  for (const std::string& name : names)
    documents.array["dimension_names"].push_back(name.empty() ? Json() : Json(name));
}

// Given attributes replace the source's, but not those without which its numbers would mean other
// values. A null removes one of those.
absl::Status InheritAttributes(const View& source, bool has_names, CreateOptions& options) {
  Attributes inherited = source.attributes();
  const bool keeps_it_unasked = options.zarr_format == 2 && has_names;
  if (!keeps_it_unasked && HasOnlyUnaskedFill(source.info())) inherited.Erase(Encoding::kFillName);
  Json& attributes = options.attributes;
  if (attributes.is_null()) {
    attributes = inherited.ToJson();
    return absl::OkStatus();
  }
  if (!attributes.is_object()) return InvalidArgument("the attributes are not an object");
  for (const Attribute& kept : MeaningIn(inherited)) {
    if (!attributes.contains(kept.name)) attributes[kept.name] = kept.value;
    if (attributes[kept.name].is_null()) attributes.erase(kept.name);
  }
  return absl::OkStatus();
}

}  // namespace

Index SizeToDivide(const ChunkSizes& shards, Index most) {
  const Index* regular = std::get_if<Index>(&shards);
  Index whole = regular != nullptr ? *regular : 0;
  if (regular == nullptr) {
    for (const Index size : std::get<std::vector<Index>>(shards))
      whole = std::gcd(whole, std::max<Index>(size, 0));
  }
  if (whole <= 0) return most;
  Index size = std::min(most, whole);
  while (whole % size != 0) --size;
  return size < most / 8 ? whole : size;
}

absl::StatusOr<ZarrDocuments> ComposeCopy(const View& source, const CopyOptions& given,
                                          const Context& context) {
  CreateOptions options = given.target;
  const bool inherits_names = options.labels.empty();
  const std::vector<std::string> names = inherits_names ? source.dimension_names() : options.labels;
  // xarray opens no array without names.
  const bool has_names = names.empty() || std::ranges::count(names, "") < std::ssize(names);
  if (options.codecs.is_null()) {
    IXFORM_ASSIGN_OR_RETURN(
        InheritedCodecs inherited,
        ChooseCopyCodecs(WhoseCodecsToKeep(source), options.zarr_format, context));
    options.codecs = std::move(inherited.codecs);
    if (given.warn && !inherited.warning.empty()) given.warn(inherited.warning);
  }
  IXFORM_RETURN_IF_ERROR(InheritAttributes(source, has_names, options));
  InheritFillValue(source, has_names, options);
  IXFORM_RETURN_IF_ERROR(ChooseGrid(source, given, names, context, options));
  IXFORM_ASSIGN_OR_RETURN(ZarrDocuments documents,
                          ComposeZarrDocuments(source.shape(), source.dtype(), options, context));
  if (inherits_names && has_names) SetDimensionNames(names, documents);
  if (given.nested_keys && documents.version == 2) documents.array["dimension_separator"] = "/";
  return documents;
}

}  // namespace ixform::internal
