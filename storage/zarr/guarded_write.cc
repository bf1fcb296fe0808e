// A replacement holds the claim from before it reads the old array until the new one is whole, and
// changes the metadata's generation. So a write that afterwards finds no such claim, and then the
// generation that it began with, did not overlap one.

#include <algorithm>
#include <atomic>

#include "ixform/storage/store/write_fence.h"
#include "ixform/storage/zarr/guarded_io.h"
#include "ixform/storage/zarr/recovery.h"
#include "ixform/storage/zarr/writers_lease.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<bool> IsClaimedForReplacement(const ZarrPlace& place) {
  IXFORM_ASSIGN_OR_RETURN(const std::optional<ClaimMark> mark, Claim::Peek(place));
  return mark && (mark->is_copy || mark->work.contains("replacement"));
}

class WriteGuard final : public ObjectSink, public WriteFence::Watcher {
 public:
  explicit WriteGuard(const ZarrArray& array)
      : array_(array),
        is_far_(array.chunked_array().traits.requests_in_flight > 0),
        lease_(*array.place().store) {}

  absl::Status Write(absl::Span<const Transfer> transfers) {
    IXFORM_RETURN_IF_ERROR(lease_.Renew([this] { return Begin(); }));
    if (start_->changed) IXFORM_RETURN_IF_ERROR(array_.CheckStillInside(current(), transfers));
    absl::Status written = WriteObjects(current().chunked_array(), *this, transfers);
    if (absl::IsCancelled(written)) return written;
    const absl::Status ended = End();
    return written.ok() ? ended : written;
  }

  absl::StatusOr<std::shared_ptr<const ChunkFormat>> FormatOf(IndexSpan object) const override {
    return current().object_sink()->FormatOf(object);
  }
  absl::StatusOr<bool> PrepareForPart() const override {
    return current().object_sink()->PrepareForPart();
  }

  absl::Status Replace(IndexSpan object, bool needs_current, Store::Updater update) const override {
    // A user's store knows of no fence, so the updater checks too.
    const auto checked = [&](const Handle* stored) -> absl::StatusOr<Store::Contents> {
      absl::StatusOr<Store::Contents> contents = update(stored);
      constexpr int kAlwaysForTheFirst = 8;
      const bool is_early = !is_far_ && count_++ < kAlwaysForTheFirst;
      IXFORM_RETURN_IF_ERROR(is_early ? LookWithoutWaiting() : CheckBeforeStoring());
      return contents;
    };
    WriteFence fence(*this);
    return fence.Outcome(current().object_sink()->Replace(object, needs_current, checked));
  }

  absl::Status CheckBeforeStoring() const override {
    return lease_.Holds() && !lease_.IsToBeRenewed() ? absl::OkStatus() : LookWithoutWaiting();
  }

  absl::Status CheckAfterStoring() const override {
    return !lease_.Holds() && IsReplaced() ? Overlapped() : absl::OkStatus();
  }

 private:
  // Another program's edit of the attributes takes the generation back to 0, and replaces nothing.
  bool IsReplaced() const {
    const absl::StatusOr<std::optional<Document>> found =
        array_.place().ReadAgain(array_.documents().key(), start_->array);
    if (!found.ok() || !*found) return false;
    const Document& now = **found;
    const int generation = now.version.generation;
    if (!now.value || (generation != 0 && generation != start_->array.generation)) return true;
    ZarrDocuments documents = array_.documents();
    documents.array = *now.value;
    const absl::StatusOr<ZarrMetadata> metadata = ParseZarrMetadata(documents);
    return metadata.ok() && !FindChangeOfChunks(array_.metadata(), *metadata).empty();
  }

  const ZarrArray& current() const { return start_->changed ? *start_->changed : array_; }

  absl::Status Begin() {
    bool is_claimed = false;
    absl::StatusOr<MetadataWatch::Latest> latest;
    IXFORM_RETURN_IF_ERROR(array_.place().Both([&](Index i) -> absl::Status {
      if (i == 1) {
        latest = array_.watch().Look();
      } else {
        IXFORM_ASSIGN_OR_RETURN(is_claimed, IsClaimedForReplacement(array_.place()));
      }
      return absl::OkStatus();
    }));
    // A running copy refuses, any other owner is waited for, and a dead one is succeeded.
    if (is_claimed) {
      IXFORM_RETURN_IF_ERROR(SettleAndRelease(array_.place(), array_.context()));
      latest = array_.watch().Look();
    }
    IXFORM_ASSIGN_OR_RETURN(start_, std::move(latest));
    return absl::OkStatus();
  }

  // It may hold the lock of an object that the claim's owner needs.
  absl::Status LookWithoutWaiting() const {
    return lease_.Renew([this]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(const bool is_claimed, IsClaimedForReplacement(array_.place()));
      return is_claimed ? Overlapped() : LookAtMetadata().status();
    });
  }

  absl::StatusOr<MetadataWatch::Latest> LookAtMetadata() const {
    absl::StatusOr<MetadataWatch::Latest> latest = array_.watch().Look();
    if (latest.ok() && (*latest)->Replaces(*start_)) return Overlapped();
    return latest;
  }

  absl::Status Overlapped() const {
    return absl::FailedPreconditionError("the array is being replaced, or has just been");
  }

  absl::Status End() const {
    const ZarrPlace& place = array_.place();
    const auto unsure = [&](const absl::Status& status) {
      return At(status, "the values may not be in ", place.Locate());
    };
    IXFORM_ASSIGN_OR_RETURN(const bool is_claimed, IsClaimedForReplacement(place));
    if (is_claimed)
      IXFORM_RETURN_IF_ERROR(unsure(SettleAndRelease(array_.place(), array_.context())));
    const absl::StatusOr<MetadataWatch::Latest> latest = LookAtMetadata();
    if (!latest.ok()) return unsure(latest.status());
    const RankVector<Index>& extent = current().metadata().shape;
    const ZarrArray& now = (*latest)->changed ? *(*latest)->changed : array_;
    if (std::ranges::equal(extent, now.metadata().shape, std::less_equal()))
      return absl::OkStatus();
    // A resize may have erased before these objects were stored, and a later one would show them.
    IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                            OwnPlace(place, Claim::Purpose::kChange, array_.context()));
    IXFORM_RETURN_IF_ERROR(claim->Record(Work{.extent = extent}.ToJson()));
    IXFORM_RETURN_IF_ERROR(Settle(*claim, array_.context()));
    return claim->Release();
  }

  const ZarrArray& array_;
  const bool is_far_;
  mutable WritersLease lease_;
  MetadataWatch::Latest start_;
  mutable std::atomic<Index> count_ = 0;
};

}  // namespace

absl::Status GuardedWrite(const ZarrArray& array, absl::Span<const Transfer> transfers) {
  return WriteGuard(array).Write(transfers);
}

}  // namespace ixform::internal
