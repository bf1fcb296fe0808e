// Stores that are written in Python. The package's _stores module has their other half.

#include <nanobind/stl/pair.h>

#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/context.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/context/locations.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/wave.h"
#include "ixform/transform/internal/status.h"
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
  if (error.matches(PyExc_TimeoutError)) code = absl::StatusCode::kDeadlineExceeded;
  if (error.matches(PyExc_NotImplementedError)) code = absl::StatusCode::kUnimplemented;
  return internal::Error(code, nb::str(error.type().attr("__name__")).c_str(), ": ",
                         nb::str(error.value()).c_str());
}

// The Python object behind a store, which any thread may call.
class Objects {
 public:
  explicit Objects(nb::object objects)
      : is_writable(nb::cast<bool>(objects.attr("is_writable"))),
        is_transactional(nb::cast<bool>(objects.attr("is_transactional"))),
        objects_(std::move(objects)) {}

  // Runs `use` with the GIL.
  absl::Status Call(absl::FunctionRef<absl::Status(nb::handle)> use) const {
    const internal::IoWait wait;
    const AcquireGil gil;
    if (PyErr_Occurred() != nullptr) return absl::CancelledError();
    try {
      return use(objects_);
    } catch (nb::python_error& error) {
      return ToStatus(error);
    }
  }

  const bool is_writable;
  const bool is_transactional;

 private:
  nb::object objects_;
};

// Keeps the threads of this process from updating one object at once. Python's stores have no way
// to keep other processes out.
absl::Status Exclusively(const std::string& object, absl::FunctionRef<absl::Status()> work) {
  struct Busy {
    std::mutex mutex;
    std::set<std::string> objects;
  };
  Busy& busy = internal::ProcessWide<Busy>();
  const auto claim = [&] {
    const std::scoped_lock lock(busy.mutex);
    return busy.objects.insert(object).second;
  };
  while (!claim()) IXFORM_RETURN_IF_ERROR(internal::Pause(std::chrono::milliseconds(1)));
  const absl::Cleanup release = [&] {
    const std::scoped_lock lock(busy.mutex);
    busy.objects.erase(object);
  };
  return work();
}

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
  // `prefix` is empty, or has a slash at its end.
  PythonStore(std::shared_ptr<const Objects> objects, std::string root, std::string prefix)
      : objects_(std::move(objects)), root_(std::move(root)), prefix_(std::move(prefix)) {}

  std::string location() const override {
    return std::string(absl::StripSuffix(absl::StrCat(root_, "/", prefix_), "/"));
  }

  Traits traits() const override {
    return {.requests_in_flight = kRequestsInFlight,
            .merge_gap = kMergeGap,
            .writable = objects_->is_writable,
            .is_transactional = objects_->is_transactional};
  }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    const std::string full_key = absl::StrCat(prefix_, key);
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
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(folder));
    std::vector<std::string> names;
    IXFORM_RETURN_IF_ERROR(objects_->Call([&](nb::handle objects) {
      names =
          nb::cast<std::vector<std::string>>(objects.attr("names")(absl::StrCat(prefix_, folder)));
      return absl::OkStatus();
    }));
    return names;
  }

  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    if (!objects_->is_writable) return Store::Update(key, needs_current, update);
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    const std::string full_key = absl::StrCat(prefix_, key);
    return Exclusively(absl::StrCat(root_, "/", full_key), [&]() -> absl::Status {
      std::unique_ptr<Handle> current;
      if (needs_current) {
        IXFORM_ASSIGN_OR_RETURN(current, Open(key, kWholeObject));
      }
      IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(current.get()));
      if (!contents && needs_current && !current) return absl::OkStatus();
      const std::string joined = contents ? absl::StrJoin(*contents, "") : "";
      return objects_->Call([&](nb::handle objects) {
        objects.attr("put")(full_key, contents ? nb::object(FromPath(joined)) : nb::none());
        return absl::OkStatus();
      });
    });
  }

 private:
  const std::shared_ptr<const Objects> objects_;
  const std::string root_;
  const std::string prefix_;
};

// A copy of `context` that opens `objects` at the URL `root`, and below it.
Context WithStore(Context context, const std::string& root, nb::object objects) {
  const auto shared = ShareWithThreads<const Objects>(std::move(objects));
  context.AddStore("store", [=](const std::string& url) -> absl::StatusOr<std::shared_ptr<Store>> {
    const internal::UrlPath path(url);
    if (path.origin() != root) return absl::NotFoundError(url + " is in another store");
    std::string prefix;
    for (size_t i = 0; i < path.size(); ++i) {
      const std::string name = path.Key(i, i + 1);
      if (!name.empty() && name != ".") prefix += name + "/";
    }
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(prefix));
    return std::make_shared<PythonStore>(shared, root, std::move(prefix));
  });
  return context;
}

}  // namespace

void BindStores(nb::module_& module) { module.def("with_store", WithStore); }

}  // namespace ixform::python
