#include "ixform/storage/chunked/raw_array.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/retry.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/store/file_stamp.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/read_scope.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr ByteRange kHeader{0, Index{16} << 10};

class DescribedEngine final : public ChunkedSource {
 public:
  DescribedEngine(std::shared_ptr<const ChunkedSource> engine, SourceInfo info,
                  std::shared_ptr<const void> version)
      : version_(std::move(version)), engine_(std::move(engine)) {
    info_ = std::move(info);
    array_ = engine_->chunked_array();
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index count) const override {
    return engine_->StartRead(count);
  }

 private:
  const std::shared_ptr<const void> version_;
  const std::shared_ptr<const ChunkedSource> engine_;
};

// It holds no descriptor between reads, and each read sees one version.
class RawSource final : public Source {
 public:
  RawSource(const SeenFile& file, const std::string& inner_path, FindRawArray find)
      : file_(file), identity_(file.identity() + inner_path), find_(std::move(find)) {}

  absl::Status Initialize(SourceInfo info, RawLayout layout) {
    info_ = std::move(info);
    IXFORM_ASSIGN_OR_RETURN(last_, Bind(file_.settled_version, std::move(layout)));
    info_.layout = ChunkLayout{last_->reader->slabs()};
    concurrency_ = last_->reader->concurrency();
    return absl::OkStatus();
  }

  const SourceInfo& info() const override { return info_; }
  int concurrency() const override { return concurrency_; }
  std::string identity() const override { return identity_; }
  bool internal_feeds_sinks() const override { return true; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    // A sink may add up what it is given, so it must be given nothing twice.
    const bool feeds_sink = std::ranges::any_of(
        transfers, [](const Transfer& each) { return each.memory.internal_sink != nullptr; });
    bool has_begun = false;
    const auto attempt = [&] {
      if (feeds_sink && has_begun) return Changed();
      const ReadScope scope;
      return file_.is_fetched_by_range ? ReadFromServer(transfers, has_begun)
                                       : ReadFromOneHandle(transfers, has_begun);
    };
    return At(Retry(attempt), info_.location);
  }

  absl::StatusOr<std::shared_ptr<const Source>> internal_current() const override {
    const ReadScope scope;
    SharedBound planned;
    IXFORM_RETURN_IF_ERROR(At(Open(kHeader, planned).status(), info_.location));
    const auto open =
        [this, planned](ByteRange first_read) -> absl::StatusOr<std::shared_ptr<const Handle>> {
      SharedBound bound;
      IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Handle> handle, Open(first_read, bound));
      if (bound->reader->layout() != planned->reader->layout()) return Changed();
      return handle;
    };
    return DescribeEngine(planned->reader->MakeEngine(open), info_, planned);
  }

 private:
  // The way to read one version.
  struct Bound {
    std::string version;
    std::unique_ptr<RawReader> reader;
  };
  using SharedBound = std::shared_ptr<const Bound>;

  static absl::Status Changed() { return absl::AbortedError("the file changed while it was read"); }

  static std::mutex& Mutex() {
    static auto* const mutex = new ForkSafeMutex;
    return *mutex;
  }

  SharedBound Last() const {
    const std::scoped_lock lock(Mutex());
    return last_;
  }

  absl::StatusOr<SharedBound> Bind(std::string version, RawLayout layout) const {
    IXFORM_ASSIGN_OR_RETURN(
        std::unique_ptr<RawReader> reader,
        RawReader::Create(std::move(layout), file_.store()->traits(), info_.access->context));
    return std::make_shared<const Bound>(std::move(version), std::move(reader));
  }

  // Sets `bound` to the way to read the handle.
  absl::StatusOr<std::shared_ptr<const Handle>> Open(ByteRange first_read,
                                                     SharedBound& bound) const {
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Handle> handle,
                            file_.store()->Open(file_.key(), first_read));
    if (!handle) return absl::NotFoundError("the file is gone");
    bound = Last();
    if (!bound->version.empty() && bound->version == handle->version()) return handle;
    IXFORM_ASSIGN_OR_RETURN(RawArray now, find_({file_, handle}));
    const bool has_only_more_rows = std::ranges::equal(
        IndexSpan(now.layout.shape).subspan(std::min<size_t>(now.layout.shape.size(), 1)),
        IndexSpan(bound->reader->layout().shape).subspan(std::min(info_.domain.rank(), 1)));
    const bool is_extensible = info_.dimensions.empty() || info_.dimensions[0].is_unlimited;
    IXFORM_RETURN_IF_ERROR(CheckStillTheSame(info_, now.info, is_extensible && has_only_more_rows));
    IXFORM_ASSIGN_OR_RETURN(bound, Bind(handle->settled_version(), std::move(now.layout)));
    SharedBound replaced = bound;
    const std::scoped_lock lock(Mutex());
    last_.swap(replaced);
    return handle;
  }

  absl::Status ReadFromOneHandle(absl::Span<const Transfer> transfers, bool& has_begun) const {
    SharedBound bound;
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Handle> handle, Open(kHeader, bound));
    has_begun = true;
    absl::Status status = bound->reader->Read(*handle, transfers);
    if (absl::IsCancelled(status) || HasHeld(*handle)) return status;
    // What was read stays right while a writer adds rows.
    SharedBound after;
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Handle> later, Open(kHeader, after));
    const RawLayout& then = bound->reader->layout();
    const RawLayout& now = after->reader->layout();
    const bool has_grown = !then.fortran_order && now.offset == then.offset &&
                           now.record_size == then.record_size &&
                           (later->size() > handle->size() || now.shape > then.shape);
    return status.ok() && has_grown ? status : Changed();
  }

  // Only a disk lets a file change under an open handle.
  bool HasHeld(const Handle& handle) const {
    if (!handle.internal_is_near() || handle.data() != nullptr) return true;
    if (handle.internal_descriptor() < 0) {
      return file_.store()->FindVersion(file_.key()).value_or("") == handle.version();
    }
    const FileStamp held = FileStamp::Of(handle.internal_descriptor()).value_or(FileStamp());
    if (held.ToString() == handle.version()) return true;
    // Losing its name to another file changes its times too, but none of its bytes.
    return held.inode != 0 &&
           FileStamp::Of(file_.location()).value_or(FileStamp()).inode != held.inode;
  }

  // Each slab opens the file with its own range, so that learning the version costs no round trip.
  absl::Status ReadFromServer(absl::Span<const Transfer> transfers, bool& has_begun) const {
    const SharedBound planned = Last();
    std::mutex mutex;
    std::optional<std::string> version;
    std::atomic<bool> is_stale = false;
    const auto open = [&](ByteRange first_read) -> absl::StatusOr<std::shared_ptr<const Handle>> {
      if (is_stale) return Changed();
      SharedBound bound;
      IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Handle> handle, Open(first_read, bound));
      const std::scoped_lock lock(mutex);
      if (bound->reader->layout() != planned->reader->layout() ||
          version.value_or(handle->version()) != handle->version()) {
        is_stale = true;
        return Changed();
      }
      version = handle->version();
      has_begun = true;
      return handle;
    };
    return planned->reader->Read(open, transfers);
  }

  const SeenFile file_;
  const std::string identity_;
  const FindRawArray find_;
  SourceInfo info_;
  int concurrency_ = 1;
  mutable SharedBound last_;  // Mutex() guards it.
};

// What has changed that bears on the values, or an empty string.
std::string_view FindChange(const SourceInfo& then, const SourceInfo& now, bool may_grow) {
  if (now.dtype != then.dtype) return "type";
  if (may_grow ? !std::ranges::equal(now.domain.shape(), then.domain.shape(), std::greater_equal())
               : now.domain.shape() != then.domain.shape()) {
    return "shape";
  }
  for (size_t d = 0; d < std::min(then.dimensions.size(), now.dimensions.size()); ++d) {
    const std::string& name = then.dimensions[d].name;
    if (!name.empty() && name != now.dimensions[d].name) return "dimensions";
  }
  return FindChangeOfMeaning(then.attributes, now.attributes, now.dtype);
}

}  // namespace

SeenFile::SeenFile(const OpenedFile& opened)
    : File(opened),
      version(opened.handle->version()),
      settled_version(opened.handle->settled_version()),
      is_fetched_by_range(store()->traits().requests_in_flight > 0 && !version.empty() &&
                          opened.handle->data() == nullptr) {}

absl::StatusOr<View> OpenRawArray(const SeenFile& file, const std::string& inner_path,
                                  RawArray array, FindRawArray find,
                                  std::shared_ptr<const Access> access) {
  array.info.location = LocateInside(file.location(), inner_path);
  array.info.version = file.version;
  array.info.access = std::move(access);
  array.info.is_contiguous = true;
  array.info.notes.emplace_back(
      "it has no chunks, so those shown are the slabs that it is read in");
  auto source = std::make_shared<RawSource>(file, inner_path, std::move(find));
  IXFORM_RETURN_IF_ERROR(source->Initialize(std::move(array.info), std::move(array.layout)));
  return View(std::move(source));
}

std::shared_ptr<const Source> DescribeEngine(std::shared_ptr<const ChunkedSource> engine,
                                             SourceInfo info, std::shared_ptr<const void> version) {
  return std::make_shared<DescribedEngine>(std::move(engine), std::move(info), std::move(version));
}

absl::Status CheckStillTheSame(const SourceInfo& then, const SourceInfo& now, bool may_grow) {
  const std::string_view change = FindChange(then, now, may_grow);
  if (change.empty()) return absl::OkStatus();
  return DataLoss("it has been replaced since it was opened, with a change of its ", change,
                  "; open it again");
}

}  // namespace ixform::internal
