#include "ixform/storage/zarr/reshape.h"

#include <algorithm>

#include "ixform/storage/element/convert_encoded.h"
#include "ixform/storage/zarr/consolidated.h"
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
  documents.array_version = {};
  // Also where a chunk size of 0 was forgiven.
  if (documents.version == 3) {
    documents.array["chunk_grid"] = GridToJson(ChunkGrid(std::move(axes)));
  } else {
    documents.array["chunks"] = array.first_object();
  }
  return ZarrArray::Make(array.place(), documents, array.context(), {array.options(), &claim});
}

// The rest of the document stays as it is spelt.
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

// Visits the objects that exist, so it costs nothing for those that were never written. `array`
// has a shape that holds them all.
absl::Status EraseOutside(const ZarrArray& array, IndexSpan shape, Claim& claim) {
  const RankVector<Index>& extent = array.metadata().shape;
  if (std::ranges::equal(shape, extent, std::greater_equal())) return absl::OkStatus();
  const ChunkGrid& grid = array.metadata().grid;
  const ChunkKeys keys = ChunkKeys::Of(array.metadata())[0];
  IXFORM_ASSIGN_OR_RETURN(const FoundChunks found, FindChunks(array.place(), keys));
  std::vector<std::string> outside;
  std::vector<std::string> across;
  for (const std::string& key : found.keys) {
    const RankVector<Index> object = *keys.Parse(key);
    bool is_outside = false;
    bool is_across = false;
    for (int d = 0; d < grid.rank(); ++d) {
      is_outside |= shape[d] == 0 || object[d] > grid[d].ChunkOf(shape[d] - 1);
      is_across |=
          !is_outside && shape[d] < extent[d] && grid[d].Bounds(object[d]).Contains(shape[d]);
    }
    if (is_outside || is_across) (is_outside ? outside : across).push_back(key);
  }
  // These come first, since they make the room that the others may need.
  IXFORM_RETURN_IF_ERROR(ForEachKey(claim, outside, array.context(), [&](const std::string& key) {
    return array.place().Delete(key);
  }));
  const ChunkGrid kept = grid.Clip(shape);
  return ForEachKey(claim, across, array.context(), [&](const std::string& key) {
    const RankVector<Index> object = *keys.Parse(key);
    return TrimObject(array.chunked_array(), *array.object_sink(), object,
                      kept.ClippedShape(object));
  });
}

RankVector<Index> Hull(IndexSpan a, IndexSpan b) {
  RankVector<Index> hull;
  for (size_t d = 0; d < a.size(); ++d) hull.push_back(std::max(a[d], b[d]));
  return hull;
}

bool IsTransactional(const ZarrArray& array) {
  return array.place().store->traits().is_transactional;
}

// Writes what a resize adds to `before` as missing, where the fill value would stand for a value,
// as it does in xarray's arrays. Changing that instead would change the chunks that are absent.
absl::Status MarkAddedAsMissing(const ZarrArray& before, const ZarrArray::Pointer& both,
                                IndexSpan shape) {
  constexpr Index kMostMarkedChunks = Index{1} << 22;
  const SourceInfo& info = before.info();
  const absl::StatusOr<StoredForm> form = StoredForm::Of(info.dtype, info.attributes);
  if (!form.ok()) return absl::OkStatus();
  const auto missing =
      FindMissingUnlike(*form, reinterpret_cast<const std::byte*>(before.metadata().fill.data()));
  if (!missing) return absl::OkStatus();
  std::vector<Term> box;
  for (const Index size : shape) box.emplace_back(Slice(0, size));
  for (size_t d = 0; d < shape.size(); ++d) {
    const Index kept = std::min(before.metadata().shape[d], shape[d]);
    box[d] = Slice(kept, shape[d]);
    IXFORM_ASSIGN_OR_RETURN(const View added,
                            View(both).Select(Selection().Then(Selection::Mode::kNumPy, box)));
    box[d] = Slice(0, kept);
    RankVector<Index> chunks = added.shape();
    for (size_t i = 0; i < chunks.size(); ++i)
      chunks[i] = CeilDiv(chunks[i], before.first_object()[i]);
    if (SaturatingProduct(chunks) > kMostMarkedChunks) {
      return InvalidArgument("the fill value of ", info.location, " is not its missing value, so ",
                             "more than ", kMostMarkedChunks, " new chunks would have to be ",
                             "written; copy it with the missing value as its fill_value first");
    }
    IXFORM_RETURN_IF_ERROR(added.Write(ConstArrayRef{info.dtype, missing->data(), {}, {}}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ResizeArray(const ZarrArray& array, Claim& claim, IndexSpan shape) {
  const RankVector<Index> extent = Hull(array.metadata().shape, shape);
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer resized, WithShape(array, shape, claim));
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer both, WithShape(array, extent, claim));
  IXFORM_RETURN_IF_ERROR(claim.Record(Work{.extent = extent}.ToJson()));
  // Such a store takes no change to a chunk outside the stored shape.
  if (IsTransactional(array)) {
    IXFORM_RETURN_IF_ERROR(EraseOutside(*both, shape, claim));
    IXFORM_RETURN_IF_ERROR(StoreShape(array, *resized, claim));
    absl::Status marked = MarkAddedAsMissing(array, resized, shape);
    if (!marked.ok())
      Uninterrupted([&] { return StoreShape(*resized, array, claim); }).IgnoreError();
    return marked;
  }
  if (absl::Status marked = MarkAddedAsMissing(array, both, shape); !marked.ok()) {
    // If this fails too, the next writer erases what is left.
    GiveUpWork(claim, array.context()).IgnoreError();
    return marked;
  }
  IXFORM_RETURN_IF_ERROR(StoreShape(array, *resized, claim));
  // Other programs believe consolidated metadata, so it must not name values that are erased.
  IXFORM_RETURN_IF_ERROR(At(RefreshConsolidated(array.place(), Scope::kNode, array.context()),
                            array.info().location, " has its new shape, but"));
  return EraseOutside(*both, shape, claim);
}

Growth::Growth(ZarrArray::Pointer before, ZarrArray::Pointer grown, Claim& claim, int axis)
    : before_(std::move(before)), grown_(std::move(grown)), claim_(&claim), axis_(axis) {}

absl::StatusOr<Growth> Growth::Plan(const ZarrArray& array, Claim& claim, IndexSpan added,
                                    int axis) {
  RankVector<Index> shape = array.metadata().shape;
  const Index start = shape[axis];
  if (added.size() == shape.size()) shape[axis] = added[axis];
  if (added != IndexSpan(shape)) {
    return InvalidArgument("values of shape ", Tuple(added), " cannot be appended along dimension ",
                           axis, " of shape ", Tuple(array.metadata().shape));
  }
  if (shape[axis] < 0 || shape[axis] > kMaxFiniteIndex - start)
    return InvalidArgument("dimension ", axis, " cannot grow by ", shape[axis]);
  shape[axis] += start;
  IXFORM_ASSIGN_OR_RETURN(ZarrArray::Pointer grown, WithShape(array, shape, claim));
  return Growth(array.shared_from_this(), std::move(grown), claim, axis);
}

absl::StatusOr<View> Growth::Begin(int levels) {
  const RankVector<Index>& shape = grown_->metadata().shape;
  IXFORM_RETURN_IF_ERROR(claim_->Record(Work{.extent = shape, .levels_to_group = levels}.ToJson()));
  if (IsTransactional(*before_)) IXFORM_RETURN_IF_ERROR(StoreShape(*before_, *grown_, *claim_));
  std::vector<Term> terms(axis_, Slice());
  terms.emplace_back(Slice(before_->metadata().shape[axis_], shape[axis_]));
  return View(grown_).Select(Selection().Then(Selection::Mode::kNumPy, std::move(terms)));
}

absl::Status Growth::Commit() {
  is_committing_ = true;
  return IsTransactional(*before_) ? absl::OkStatus() : StoreShape(*before_, *grown_, *claim_);
}

absl::Status Growth::GiveUp() {
  return Uninterrupted([&]() -> absl::Status {
    if (IsTransactional(*before_)) {
      absl::Status status;
      if (grown_->has_stored()) status = EraseOutside(*grown_, before_->metadata().shape, *claim_);
      status.Update(StoreShape(*grown_, *before_, *claim_));
      return status.ok() ? claim_->Release() : status;
    }
    if (!grown_->has_stored() && !is_committing_) return claim_->Release();
    return GiveUpWork(*claim_, before_->context());
  });
}

absl::Status GrowTo(const ZarrArray& array, Claim& claim, IndexSpan shape) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer grown,
                          WithShape(array, Hull(array.metadata().shape, shape), claim));
  return StoreShape(array, *grown, claim);
}

absl::StatusOr<ZarrArray::Pointer> FindClaimedArray(const Claim& claim, size_t rank,
                                                    const Context& context) {
  for (ZarrDocuments documents : {ZarrDocuments{3}, ZarrDocuments{2}}) {
    IXFORM_ASSIGN_OR_RETURN(std::optional<Json> stored, claim.place().ReadJson(documents.key()));
    if (!stored) continue;
    // Another program may have put something else here.
    if (!stored->contains("shape") || Member(*stored, "shape").size() != rank) break;
    documents.array = *std::move(stored);
    return ZarrArray::Make(claim.place(), documents, context, {{.writable = true}});
  }
  return nullptr;
}

absl::Status EraseBeyondShape(Claim& claim, IndexSpan extent, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer array,
                          FindClaimedArray(claim, extent.size(), context));
  if (!array) return absl::OkStatus();
  const RankVector<Index>& shape = array->metadata().shape;
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer both,
                          WithShape(*array, Hull(shape, extent), claim));
  return EraseOutside(*both, shape, claim);
}

}  // namespace ixform::internal
