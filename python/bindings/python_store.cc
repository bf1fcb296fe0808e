#include "python/bindings/python_store.h"

#include <nanobind/stl/pair.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ixform/storage/base/named_lock.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/file.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/wave.h"
#include "ixform/storage/store/write_fence.h"
#include "ixform/transform/status_macros.h"
#include "python/bindings/gil.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using internal::AsBytes;

constexpr int kRequestsInFlight = 32;
constexpr Index kMergeGap = Index{64} << 10;
constexpr Index kLongestRange = Index{16} << 20;

Bytes BytesOf(const nb::bytes& bytes) { return AsBytes({bytes.c_str(), bytes.size()}); }

absl::Status ToStatus(nb::python_error& error) {
  if (!error.matches(PyExc_Exception) && internal::IsMainThread()) {
    // Such as the KeyboardInterrupt that the main thread gets, which is to be raised as it is.
    error.restore();
    return absl::CancelledError();
  }
  absl::StatusCode code = absl::StatusCode::kUnknown;
  if (error.matches(PyExc_PermissionError)) code = absl::StatusCode::kPermissionDenied;
  if (error.matches(PyExc_InterruptedError)) code = absl::StatusCode::kCancelled;
  if (error.matches(PyExc_TimeoutError)) code = absl::StatusCode::kDeadlineExceeded;
  if (error.matches(PyExc_NotImplementedError)) code = absl::StatusCode::kUnimplemented;
  return {code, absl::StrCat(nb::str(error.type().attr("__name__")).c_str(), ": ",
                             RedactUrlsIn(nb::str(error.value()).c_str()))};
}

// The package's StoreCalls, which any thread may call.
class Objects {
 public:
  explicit Objects(nb::object calls)
      : is_in_memory(!calls.attr("memory").is_none()),
        has_other_writers(nb::cast<bool>(calls.attr("has_other_writers"))),
        lock_name(nb::cast<std::string>(calls.attr("backing").attr("lock_name"))),
        traits{.requests_in_flight = is_in_memory ? 0 : kRequestsInFlight,
               .merge_gap = kMergeGap,
               .writable = nb::cast<bool>(calls.attr("is_writable")),
               .is_transactional = nb::cast<bool>(calls.attr("is_transactional")),
               .is_private = nb::cast<bool>(calls.attr("backing").attr("is_private")),
               .is_in_directory = !calls.attr("backing").attr("directory").is_none()},
        calls_(std::move(calls)) {}

  // Runs `use` with the GIL.
  absl::Status Call(absl::FunctionRef<absl::Status(nb::handle)> use) const {
    std::optional<internal::IoWait> wait;
    if (!is_in_memory) wait.emplace();
    const AcquireGil gil;
    // An operation that Ctrl-C has ended still has to tidy up.
    std::optional<nb::error_scope> pending;
    if (PyErr_Occurred() != nullptr) pending.emplace();
    try {
      return use(calls_);
    } catch (nb::python_error& error) {
      return ToStatus(error);
    }
  }

  const bool is_in_memory;
  const bool has_other_writers;
  const std::string lock_name;
  const Store::Traits traits;

 private:
  nb::object calls_;
};

// An object in the dictionary of a store in memory, which is read where it is.
class BorrowedHandle : public internal::MemoryHandle {
 public:
  explicit BorrowedHandle(std::shared_ptr<const ArrayBuffer> buffer)
      : MemoryHandle(BytesIn(buffer->AsBytes())), buffer_(std::move(buffer)) {}

 private:
  static Bytes BytesIn(const ArrayRef& array) {
    return {array.data, static_cast<size_t>(array.shape[0])};
  }

  const std::shared_ptr<const ArrayBuffer> buffer_;
};

absl::Status Changed() { return absl::AbortedError("the object changed while it was being read"); }

// Python's stores know no versions. The evidence that ranges belong together is that the size, and
// what was read first, such as a shard's index, still stand afterwards.
class PartialHandle : public Handle {
 public:
  PartialHandle(std::shared_ptr<const Objects> objects, std::string key, Index size, Index offset,
                std::string first)
      : objects_(std::move(objects)),
        key_(std::move(key)),
        size_(size),
        offset_(offset),
        first_(std::move(first)) {}

  Index size() const override { return size_; }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    std::vector<ReadRequest> missing;
    for (const ReadRequest& request : requests) {
      missing.push_back(internal::FillFrom(AsBytes(first_), offset_, request));
    }
    const std::vector<internal::Fetch> wave = internal::PlanWave(missing, kMergeGap, kLongestRange);
    if (wave.empty()) return absl::OkStatus();
    return objects_->Call([&](nb::handle objects) {
      IXFORM_RETURN_IF_ERROR(Run(objects, wave));
      return Recheck(objects);
    });
  }

 private:
  absl::Status Run(nb::handle objects, const std::vector<internal::Fetch>& wave) const {
    nb::list ranges;
    for (const internal::Fetch& fetch : wave) {
      ranges.append(nb::make_tuple(fetch.range.offset, fetch.range.size));
    }
    const nb::object replies = objects.attr("read")(key_, ranges);
    for (size_t i = 0; i < wave.size(); ++i) {
      const auto reply = nb::cast<std::optional<nb::bytes>>(replies[i]);
      CountRequest(reply ? std::ssize(*reply) : 0);
      if (!reply || std::ssize(*reply) != wave[i].range.size) return Changed();
      for (const ReadRequest& part : wave[i].parts) {
        internal::FillFrom(BytesOf(*reply), wave[i].range.offset, part);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Recheck(nb::handle objects) const {
    // The end is where an index has its checksum.
    constexpr Index kMostEvidence = Index{4} << 10;
    const Index size = std::min(std::ssize(first_), kMostEvidence);
    const Index skipped = std::ssize(first_) - size;
    const auto now = nb::cast<std::optional<std::pair<nb::bytes, Index>>>(
        objects.attr("recheck")(key_, offset_ + skipped, size));
    CountRequest(size);
    CountRequest(0);
    const bool stands =
        now && now->second == size_ && BytesOf(now->first) == AsBytes(first_).subspan(skipped);
    return stands ? absl::OkStatus() : Changed();
  }

  const std::shared_ptr<const Objects> objects_;
  const std::string key_;
  const Index size_;
  const Index offset_;
  const std::string first_;
};

class PythonStore : public Store {
 public:
  // `files` is null unless the objects are files of this machine.
  PythonStore(std::shared_ptr<const Objects> objects, std::string url, std::shared_ptr<Store> files)
      : objects_(std::move(objects)), url_(std::move(url)), files_(std::move(files)) {}

  std::string location() const override { return url_; }
  Traits traits() const override { return objects_->traits; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override {
    const std::string full_key(key);
    if (objects_->is_in_memory) return Borrow(full_key);
    std::optional<Index> wanted;
    if (first_read != kWholeObject) wanted = first_read.size = std::max<Index>(first_read.size, 1);
    std::optional<std::string> first;
    Index size = 0;
    IXFORM_RETURN_IF_ERROR(objects_->Call([&](nb::handle objects) {
      const nb::object found = objects.attr("open")(full_key, first_read.offset, wanted);
      if (!found.is_none()) {
        first = ToPath(nb::cast<nb::bytes>(found[0]));
        size = nb::cast<Index>(found[1]);
      }
      return absl::OkStatus();
    }));
    CountRequest(first ? std::ssize(*first) : 0);
    if (!first) return nullptr;
    if (std::ssize(*first) == size)
      return std::make_unique<internal::MemoryHandle>(*std::move(first));
    CountRequest(0);
    const ByteRange held = internal::Resolve(first_read, size);
    if (held.size != std::ssize(*first)) return Changed();
    return std::make_unique<PartialHandle>(objects_, full_key, size, held.offset,
                                           *std::move(first));
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    std::vector<std::string> names;
    IXFORM_RETURN_IF_ERROR(objects_->Call([&](nb::handle objects) {
      names = nb::cast<std::vector<std::string>>(objects.attr("names")(std::string(folder)));
      return absl::OkStatus();
    }));
    return names;
  }

  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    if (!traits().writable) return Store::Update(key, needs_current, update);
    if (needs_current) return Exclusively(key, [&] { return Change(key, update); });
    IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(nullptr));
    return Exclusively(key, [&] { return Commit(key, contents, /*may_be_new=*/true); });
  }

  absl::Status CheckExclusion(std::string_view /*folder*/) override {
    if (!objects_->has_other_writers) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "zarr's remote stores have no conditional writes, so changing a part of an object could "
        "erase another writer's change; write whole chunks or shards, use an s3:// or gs:// URL, "
        "or set sole_writer in the context if no other process writes there");
  }

 private:
  absl::StatusOr<std::unique_ptr<Handle>> Borrow(const std::string& key) const {
    std::unique_ptr<Handle> handle;
    IXFORM_RETURN_IF_ERROR(objects_->Call([&](nb::handle objects) {
      const nb::object found = objects.attr("look_up")(key);
      if (found.is_none()) return absl::OkStatus();
      handle = std::make_unique<BorrowedHandle>(
          ShareWithThreads<const ArrayBuffer>(found, /*writable=*/false));
      return absl::OkStatus();
    }));
    return handle;
  }

  absl::Status Exclusively(std::string_view key, absl::FunctionRef<absl::Status()> work) const {
    if (!files_) {
      const std::string& root = objects_->lock_name;
      return internal::HoldName(absl::StrCat(root, root.ends_with('/') ? "" : "/", key), work);
    }
    // An update of the directory holds the lock that other processes heed. By failing, it leaves
    // the file as `work` has made it.
    std::optional<absl::Status> outcome;
    const absl::Status status =
        files_->Update(key, /*needs_current=*/true, [&](const Handle*) -> absl::StatusOr<Contents> {
          outcome = work();
          return absl::AlreadyExistsError("the store has written it");
        });
    return outcome.value_or(status);
  }

  absl::Status Change(std::string_view key, Updater update) const {
    IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> current, Open(key, kWholeObject));
    IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(current.get()));
    // A zip file would get a second entry for the same bytes.
    const bool is_same =
        contents ? current && contents->size() == 1 &&
                       AsBytes(contents->front()) == Bytes(current->data(), current->size())
                 : !current;
    return is_same ? absl::OkStatus() : Commit(key, contents, /*may_be_new=*/!current);
  }

  absl::Status Commit(std::string_view key, const Contents& contents, bool may_be_new) const {
    IXFORM_RETURN_IF_ERROR(internal::WriteFence::Check());
    IXFORM_RETURN_IF_ERROR(Put(key, contents));
    const bool is_stray =
        may_be_new && !objects_->has_other_writers && internal::WriteFence::IsOutlived();
    return is_stray ? Put(key, std::nullopt) : absl::OkStatus();
  }

  absl::Status Put(std::string_view key, const Contents& contents) const {
    const std::string joined =
        contents && contents->size() != 1 ? absl::StrJoin(*contents, "") : "";
    return objects_->Call([&](nb::handle objects) {
      nb::object bytes = nb::none();
      if (contents) bytes = FromPath(contents->size() == 1 ? contents->front() : joined);
      objects.attr("put")(std::string(key), bytes);
      return absl::OkStatus();
    });
  }

  const std::shared_ptr<const Objects> objects_;
  const std::string url_;
  const std::shared_ptr<Store> files_;
};

}  // namespace

std::shared_ptr<Store> MakePythonStore(const std::string& url, const nb::object& calls) {
  std::shared_ptr<Store> files;
  if (const nb::object directory = calls.attr("backing").attr("directory"); !directory.is_none()) {
    const auto path = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(directory));
    files = Unwrap(OpenFileStore(ToPath(path), /*sync=*/false));
  }
  return std::make_shared<PythonStore>(ShareWithThreads<const Objects>(calls), url,
                                       std::move(files));
}

}  // namespace ixform::python
