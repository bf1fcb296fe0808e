#include "ixform/storage/tiff/tiff_file.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/store/wave.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

std::string NewCacheKey() {
  static std::atomic<Index> made = 0;
  return absl::StrCat("tiff ", made++, " ");
}

// Opens a remote file for each range, so that no round trip comes before the first.
class AssumedHandle final : public Handle {
 public:
  AssumedHandle(File file, std::shared_ptr<const Chain> chain,
                std::shared_ptr<std::atomic<bool>> is_confirmed)
      : file_(std::move(file)), chain_(std::move(chain)), is_confirmed_(std::move(is_confirmed)) {}

  Index size() const override { return chain_->size; }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    constexpr Index kLongestRequest = Index{8} << 20;
    const Store::Traits traits = file_.store()->traits();
    const std::vector<Fetch> wave = PlanWave(requests, traits.merge_gap, kLongestRequest);
    return ParallelFor(std::ssize(wave), traits.requests_in_flight, [&](Index i) -> absl::Status {
      const IoWait wait;
      IXFORM_ASSIGN_OR_RETURN(const OpenedFile now, file_.Open(wave[i].range));
      if (!chain_->IsOf(*now.handle))
        return absl::AbortedError("the file changed while it was being read");
      *is_confirmed_ = true;
      return now.handle->Read(wave[i].parts);
    });
  }

 private:
  const File file_;
  const std::shared_ptr<const Chain> chain_;
  const std::shared_ptr<std::atomic<bool>> is_confirmed_;
};

// Reads whole blocks, all that are missing in one call, and keeps them with the shard indices.
class KeepingHandle final : public Handle {
 public:
  KeepingHandle(std::shared_ptr<const Handle> file, const Context& context, std::string cache_key)
      : file_(std::move(file)),
        cache_(context.internal_state().indices),
        cache_key_(std::move(cache_key)) {}

  Index size() const override { return file_->size(); }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    constexpr Index kBlockBytes = Index{16} << 10;
    std::map<Index, ChunkCache::Chunk> blocks;
    std::vector<ReadRequest> missing;
    for (const auto& [offset, into] : requests) {
      const Index end = offset + std::ssize(into);
      for (Index at = offset / kBlockBytes * kBlockBytes; at < end; at += kBlockBytes) {
        ChunkCache::Chunk& block = blocks[at];
        if (!block) block = cache_->Find(absl::StrCat(cache_key_, at));
        if (block) continue;
        const auto room = std::make_shared<std::string>(std::min(kBlockBytes, size() - at), '\0');
        missing.push_back({at, AsMutableBytes(*room)});
        block = room;
      }
    }
    if (!missing.empty()) IXFORM_RETURN_IF_ERROR(file_->Read(missing));
    for (const ReadRequest& fetched : missing)
      cache_->Put(absl::StrCat(cache_key_, fetched.offset), blocks[fetched.offset]);
    for (ReadRequest request : requests) {
      while (!request.into.empty()) {
        const Index at = request.offset / kBlockBytes * kBlockBytes;
        request = FillFrom(AsBytes(*blocks[at]), at, request);
      }
    }
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<const Handle> file_;
  const std::shared_ptr<ChunkCache> cache_;
  const std::string cache_key_;
};

// Each directory names only the next, at a round trip each. But where pages have one size their
// directories are evenly spaced, so the next `count` can be asked for together.
absl::Status FetchAhead(const Handle& file, Index first, Index step, Index count) {
  constexpr Index kBytesEach = 512;
  std::string room(count * kBytesEach, '\0');
  std::vector<ReadRequest> requests;
  for (Index i = 0, at = first; i < count && at + kBytesEach <= file.size(); ++i, at += step)
    requests.push_back({at, AsMutableBytes(room).subspan(i * kBytesEach, kBytesEach)});
  return file.Read(requests);
}

}  // namespace

Chain::Chain(const Header& header, const Handle& file)
    : header(header),
      size(file.size()),
      version(file.settled_version()),
      cache_key(NewCacheKey()),
      is_in_memory(file.data() != nullptr),
      offsets_{header.first_directory},
      seen_{header.first_directory} {}

std::optional<Index> Chain::Known(Index page) {
  const std::scoped_lock lock(mutex_);
  if (page < std::ssize(offsets_)) return offsets_[page];
  return offsets_.back() == 0 ? std::optional<Index>(0) : std::nullopt;
}

absl::StatusOr<Index> Chain::FindPage(const Handle& file, Index page) {
  if (!Known(page)) IXFORM_RETURN_IF_ERROR(extending_.Hold([&] { return Extend(file, page); }));
  return Known(page).value_or(0);
}

absl::StatusOr<Index> Chain::CountPages(const Handle& file) {
  IXFORM_RETURN_IF_ERROR(FindPage(file, kMaxFiniteIndex).status());
  const std::scoped_lock lock(mutex_);
  return std::ssize(offsets_) - 1;
}

absl::Status Chain::Extend(const Handle& file, Index page) {
  constexpr Index kMostAhead = 256;
  Index step = 0;
  Index even = 0;     // How many steps in a row have had that length.
  Index fetched = 0;  // How many directories ahead have been asked for.
  // Only the holder of `extending_` changes the offsets, so it may look at them freely.
  while (std::ssize(offsets_) <= page && offsets_.back() != 0) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    const Index count = std::ssize(offsets_);
    if (count > kMaxPages) return DataLoss("its pages are past the limit of ", kMaxPages);
    IXFORM_ASSIGN_OR_RETURN(const Directory last, Directory::Read(file, header, offsets_.back()));
    if (seen_.contains(last.next))
      return DataLoss("its directories make a loop, back to the one at byte ", last.next);
    {
      const std::scoped_lock lock(mutex_);
      offsets_.push_back(last.next);
      seen_.insert(last.next);
    }
    even = last.next - last.offset == step ? even + 1 : 0;
    fetched = even == 0 ? 0 : fetched - 1;
    step = last.next - last.offset;
    if (even > 0 && step > 0 && fetched <= 0 && !file.internal_is_near()) {
      fetched = std::min({8 * even, kMostAhead, page - count + 1});
      IXFORM_RETURN_IF_ERROR(FetchAhead(file, last.next, step, fetched));
    }
  }
  return absl::OkStatus();
}

TiffFile::TiffFile(File file, Context context, std::shared_ptr<Chain> chain,
                   std::shared_ptr<const Handle> handle)
    : file_(std::move(file)),
      context_(std::move(context)),
      chain_(std::move(chain)),
      pixels_(std::move(handle)),
      metadata_(pixels_) {
  if (file_.store()->traits().requests_in_flight > 0 && pixels_->data() == nullptr)
    metadata_ = std::make_shared<KeepingHandle>(pixels_, context_, chain_->cache_key);
}

absl::StatusOr<TiffFile> TiffFile::Of(const OpenedFile& file, const Context& context,
                                      std::shared_ptr<Chain> known) {
  if (!known || !known->IsOf(*file.handle)) {
    IXFORM_ASSIGN_OR_RETURN(const Header header, Header::Read(*file.handle));
    known = std::make_shared<Chain>(header, *file.handle);
  }
  return TiffFile(static_cast<const File&>(file), context, std::move(known), file.handle);
}

TiffFile TiffFile::Assume(const File& file, const Context& context, std::shared_ptr<Chain> known) {
  auto is_confirmed = std::make_shared<std::atomic<bool>>(false);
  auto handle = std::make_shared<AssumedHandle>(file, known, is_confirmed);
  TiffFile assumed(file, context, std::move(known), std::move(handle));
  assumed.is_confirmed_ = std::move(is_confirmed);
  return assumed;
}

absl::Status TiffFile::Confirm() const {
  if (!is_confirmed_ || *is_confirmed_) return absl::OkStatus();
  std::byte first{};
  return pixels_->Read({{0, {&first, 1}}});
}

absl::StatusOr<Page> TiffFile::ReadPageAt(Index offset) const {
  IXFORM_ASSIGN_OR_RETURN(Directory directory, Directory::Read(metadata(), chain_->header, offset));
  return Page::Of(metadata(), std::move(directory));
}

absl::StatusOr<Index> TiffFile::LocatePage(Index page) const {
  IXFORM_ASSIGN_OR_RETURN(const Index offset, chain_->FindPage(metadata(), page));
  if (offset != 0) return offset;
  IXFORM_ASSIGN_OR_RETURN(const Index count, CountPages());
  return DataLoss("page ", page, " is missing: the file has only ", count);
}

absl::StatusOr<Page> TiffFile::ReadPage(Index page) const {
  IXFORM_ASSIGN_OR_RETURN(const Index offset, LocatePage(page));
  return ReadPageAt(offset);
}

absl::StatusOr<bool> TiffFile::HasPage(Index page) const {
  IXFORM_ASSIGN_OR_RETURN(const Index offset, chain_->FindPage(metadata(), page));
  return offset != 0;
}

absl::StatusOr<TiffFile> TiffFile::OpenBeside(const std::string& name,
                                              std::shared_ptr<Chain> known) const {
  IXFORM_ASSIGN_OR_RETURN(const File beside, file_.Beside(name, context_));
  IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened, beside.Open(kFirstBytes));
  return At(Of(opened, context_, std::move(known)), beside.location());
}

}  // namespace ixform::internal::tiff
