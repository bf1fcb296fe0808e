#include "ixform/storage/zarr/metadata_watch.h"

#include <algorithm>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/zarr/array.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Only a resize changes a grid, by adding chunks to a rectilinear axis.
bool AgreeWhereTheyOverlap(const ChunkGrid& a, const ChunkGrid& b) {
  for (int d = 0; d < a.rank(); ++d) {
    if (a[d].regular_size() != b[d].regular_size()) return false;
    const std::vector<GridAxis::Run> ours = a[d].runs();
    const std::vector<GridAxis::Run> theirs = b[d].runs();
    const size_t shared = std::min(ours.size(), theirs.size());
    for (size_t i = 0; i < shared; ++i) {
      if (ours[i].size != theirs[i].size) return false;
      if (i + 1 < shared && ours[i].count != theirs[i].count) return false;
    }
  }
  return true;
}

}  // namespace

std::string_view FindChangeOfChunks(const ZarrMetadata& a, const ZarrMetadata& b) {
  if (a.dtype != b.dtype) return "type";
  if (a.shape.size() != b.shape.size()) return "rank";
  if (!AgreeWhereTheyOverlap(a.grid, b.grid) || a.keys_start_with_c != b.keys_start_with_c ||
      (a.shape.size() > 1 && a.separator != b.separator && a.separator_is_declared &&
       b.separator_is_declared)) {
    return "chunks";
  }
  return SameJson(a.codecs, b.codecs) ? "" : "chunks or codecs";
}

std::string_view FindChange(const ZarrArray& before, const ZarrArray& after) {
  const ZarrMetadata& a = before.metadata();
  const ZarrMetadata& b = after.metadata();
  if (const std::string_view change = FindChangeOfChunks(a, b); !change.empty()) return change;
  if (a.fill != b.fill) return "fill value";
  if (!a.labels.empty() && a.labels != b.labels) return "dimension names";
  return FindChangeOfMeaning(before.info().attributes, after.info().attributes, a.dtype);
}

MetadataWatch::MetadataWatch(const ZarrArray& array)
    : array_(array),
      last_(std::make_shared<LatestMetadata>(
          LatestMetadata{array.documents().array_version, array.documents().attributes_version})) {}

MetadataWatch::Latest MetadataWatch::last() const {
  const std::scoped_lock lock(mutex_);
  return last_;
}

absl::StatusOr<MetadataWatch::Latest> MetadataWatch::Look() const {
  Latest known = last();
  const ZarrPlace& place = array_.place();
  const ZarrDocuments& before = (known->changed ? *known->changed : array_).documents();
  std::optional<Document> array;
  std::optional<Document> attributes;
  // The array's own document comes last, so that its generation vouches for the whole look.
  const auto read = [&](Index i) -> absl::Status {
    if (i == 1) {
      IXFORM_ASSIGN_OR_RETURN(array, place.ReadAgain(before.key(), known->array));
      return absl::OkStatus();
    }
    absl::StatusOr<std::optional<Document>> found = place.ReadAgain(".zattrs", known->attributes);
    // A bucket that may not be listed answers 403 for a missing key.
    if (absl::IsPermissionDenied(found.status()) && before.attributes.empty())
      return absl::OkStatus();
    IXFORM_ASSIGN_OR_RETURN(attributes, std::move(found));
    return absl::OkStatus();
  };
  IXFORM_RETURN_IF_ERROR(before.version == 2 ? place.Both(read) : read(1));
  if (!array && !attributes) return known;
  if (array && !array->value) {
    return absl::NotFoundError(
        absl::StrCat(place.Locate(), ": the array is gone, or is being replaced"));
  }

  ZarrDocuments now = before;
  now.array_version = array ? array->version : known->array;
  now.attributes_version = attributes ? attributes->version : known->attributes;
  if (array) now.array = *std::move(array->value);
  if (attributes) now.attributes = attributes->value.value_or(Json());
  auto latest = std::make_shared<LatestMetadata>(
      LatestMetadata{now.array_version, now.attributes_version, known->changed});
  if (!SameJson(now.array, before.array) || !SameJson(now.attributes, before.attributes)) {
    IXFORM_ASSIGN_OR_RETURN(latest->changed, Reopen(now));
  }
  if (known->array.is_known && now.array_version.name != known->array.name)
    ForgetChunks(array_.context(), place.Identify());
  known = latest;
  const std::scoped_lock lock(mutex_);
  // The one before is destroyed outside the lock.
  last_.swap(known);
  return latest;
}

absl::StatusOr<ZarrArray::Pointer> MetadataWatch::Reopen(const ZarrDocuments& documents) const {
  const ZarrPlace& place = array_.place();
  IXFORM_ASSIGN_OR_RETURN(
      ZarrArray::Pointer array,
      At(ZarrArray::Make(place, documents, array_.context(), {array_.options()}),
         "the array has been replaced"));
  const std::string_view change = FindChange(array_, *array);
  if (change.empty()) return array;
  const bool was_listed =
      array_.options().consolidated && !array_.documents().array_version.is_known;
  return absl::FailedPreconditionError(absl::StrCat(
      place.Locate(), " has been replaced or changed, and differs in its ", change,
      was_listed
          ? " from the consolidated metadata; consolidate the group again, or open it without"
          : "; open it again"));
}

}  // namespace ixform::internal
