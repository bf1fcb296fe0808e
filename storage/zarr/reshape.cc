#include "ixform/storage/zarr/reshape.h"

#include <algorithm>

#include "ixform/storage/zarr/object_text.h"
#include "ixform/storage/zarr/recovery.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The array as it would be with another shape. A rectilinear axis grows by repeating its last size.
absl::StatusOr<ZarrArray::Pointer> WithShape(const ZarrArray& array, IndexSpan shape,
                                             Claim& claim) {
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape).status());
  const ChunkGrid& grid = array.metadata().grid;
  RankVector<GridAxis> axes;
  for (int d = 0; d < grid.rank(); ++d) {
    GridAxis& axis = axes.emplace_back(grid[d]);
    if (axis.regular_size() != 0 || axis.extent().size() >= shape[d]) continue;
    std::vector<GridAxis::Run> runs = axis.runs();
    const Index size = runs.empty() ? array.first_object()[d] : runs.back().size;
    runs.push_back({size, CeilDiv(shape[d] - axis.extent().size(), size)});
    IXFORM_ASSIGN_OR_RETURN(axis, GridAxis::Rectilinear(runs));
  }
  ZarrDocuments documents = array.documents();
  documents.array["shape"] = shape;
  // Also where a chunk size of 0 was forgiven.
  if (documents.version == 3) {
    documents.array["chunk_grid"] = GridToJson(ChunkGrid(std::move(axes)));
  } else {
    documents.array["chunks"] = array.first_object();
  }
  return ZarrArray::Make(array.place(), documents, array.context(), {array.options(), &claim});
}

// Attributes take no claim, so the rest of the document may have changed meanwhile.
absl::Status StoreShape(const ZarrArray& before, const ZarrArray& after, Claim& claim) {
  IXFORM_RETURN_IF_ERROR(claim.Keep());
  const auto edit = [&](const std::optional<std::string>& text) -> absl::StatusOr<std::string> {
    if (!text) return absl::NotFoundError("the array is gone");
    ObjectText document(*text);
    for (const char* key : {"shape", "chunks", "chunk_grid"}) {
      const Json& value = Member(after.documents().array, key);
      if (value != Member(before.documents().array, key)) document.Set(key, DumpJson(value));
    }
    return document.ToString();
  };
  return before.place().Edit(before.documents().key(), edit);
}

// Writes the fill value to the part of an object that is outside `shape`.
absl::Status FillOutside(const ZarrArray& array, IndexSpan object, IndexSpan shape) {
  std::string_view text = array.metadata().fill;
  void* element = array.info().dtype.is_variable_length() ? static_cast<void*>(&text)
                                                          : const_cast<char*>(text.data());
  const ChunkGrid& grid = array.info().layout->objects();
  RankVector<Dimension> box;
  for (int d = 0; d < grid.rank(); ++d)
    box.push_back({Intersect(grid[d].Bounds(object[d]), grid[d].extent())});
  std::vector<Transfer> slabs;
  for (int d = 0; d < grid.rank(); ++d) {
    RankVector<Dimension> slab = box;
    slab[d].interval = Intersect(box[d].interval, IndexInterval(Unchecked(), shape[d], kInfIndex));
    const IndexDomain domain(Unchecked(), std::move(slab));
    if (domain.empty()) continue;
    slabs.push_back(
        {IndexTransform::Identity(domain),
         {static_cast<std::byte*>(element), {}, IndexTransform(Unchecked(), domain, {})}});
  }
  return slabs.empty() ? absl::OkStatus() : array.Write(slabs);
}

// Visits the objects that exist, so it costs nothing for those that were never written.
absl::Status EraseOutside(const ZarrArray& array, IndexSpan shape) {
  if (std::ranges::equal(shape, array.metadata().shape, std::greater_equal()))
    return absl::OkStatus();
  const ChunkGrid& grid = array.metadata().grid;
  const ChunkKeys keys = ChunkKeys::Of(array.metadata())[0];
  IXFORM_ASSIGN_OR_RETURN(const FoundChunks found, FindChunks(array.place(), keys));
  for (const std::string& key : found.keys) {
    const RankVector<Index> object = *keys.Parse(key);
    bool is_outside = false;
    for (int d = 0; d < grid.rank(); ++d)
      is_outside |= shape[d] == 0 || object[d] > grid[d].ChunkOf(shape[d] - 1);
    IXFORM_RETURN_IF_ERROR(is_outside ? array.DeleteObject(object)
                                      : FillOutside(array, object, shape));
  }
  return absl::OkStatus();
}

RankVector<Index> Hull(IndexSpan a, IndexSpan b) {
  RankVector<Index> hull;
  for (size_t d = 0; d < a.size(); ++d) hull.push_back(std::max(a[d], b[d]));
  return hull;
}

bool IsTransactional(const ZarrArray& array) {
  return array.place().store->traits().is_transactional;
}

}  // namespace

absl::StatusOr<Json> ResizeArray(const ZarrArray& array, Claim& claim, IndexSpan shape) {
  const RankVector<Index> extent = Hull(array.metadata().shape, shape);
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer resized, WithShape(array, shape, claim));
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer both, WithShape(array, extent, claim));
  IXFORM_RETURN_IF_ERROR(claim.Record(Work{.extent = extent}.ToJson()));
  // Such a store takes no change to a chunk outside the stored shape.
  const bool erases_first = IsTransactional(array);
  if (erases_first) IXFORM_RETURN_IF_ERROR(EraseOutside(*both, shape));
  IXFORM_RETURN_IF_ERROR(StoreShape(array, *resized, claim));
  if (!erases_first) IXFORM_RETURN_IF_ERROR(EraseOutside(*both, shape));
  return resized->documents().array;
}

absl::StatusOr<Json> AppendToArray(const ZarrArray& array, Claim& claim,
                                   const ConstArrayRef& values, int axis) {
  RankVector<Index> shape = array.metadata().shape;
  const Index start = shape[axis];
  if (values.shape.size() == shape.size()) shape[axis] = values.shape[axis];
  if (values.shape != shape) {
    return InvalidArgument("values of shape ", Tuple(values.shape),
                           " cannot be appended along dimension ", axis, " of shape ",
                           Tuple(array.metadata().shape));
  }
  if (shape[axis] < 0 || shape[axis] > kMaxFiniteIndex - start)
    return InvalidArgument("dimension ", axis, " cannot grow by ", shape[axis]);
  shape[axis] += start;
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer grown, WithShape(array, shape, claim));
  std::vector<Term> terms(axis, Slice());
  terms.emplace_back(Slice(start, shape[axis]));
  IXFORM_ASSIGN_OR_RETURN(const View tail, View(grown).Select(Selection().Then(
                                               Selection::Mode::kNumPy, std::move(terms))));
  IXFORM_RETURN_IF_ERROR(claim.Record(Work{.extent = shape}.ToJson()));
  const bool grows_first = IsTransactional(array);
  if (grows_first) IXFORM_RETURN_IF_ERROR(StoreShape(array, *grown, claim));
  IXFORM_RETURN_IF_ERROR(tail.Write(values));
  if (!grows_first) IXFORM_RETURN_IF_ERROR(StoreShape(array, *grown, claim));
  return grown->documents().array;
}

absl::Status EraseBeyondShape(Claim& claim, IndexSpan extent, const Context& context) {
  for (ZarrDocuments documents : {ZarrDocuments{3}, ZarrDocuments{2}}) {
    IXFORM_ASSIGN_OR_RETURN(std::optional<Json> stored, claim.place().ReadJson(documents.key()));
    if (!stored) continue;
    // Another program may have put something else here.
    if (Member(*stored, "shape").size() != extent.size()) break;
    documents.array = *std::move(stored);
    IXFORM_ASSIGN_OR_RETURN(
        const ZarrArray::Pointer array,
        ZarrArray::Make(claim.place(), documents, context, {{.writable = true}}));
    const RankVector<Index>& shape = array->metadata().shape;
    IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer both,
                            WithShape(*array, Hull(shape, extent), claim));
    return EraseOutside(*both, shape);
  }
  return absl::OkStatus();
}

}  // namespace ixform::internal
