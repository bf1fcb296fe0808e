// Reading ahead, in the background, and with statistics.

#include <functional>
#include <optional>
#include <stdexcept>

#include "ixform/storage/async.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/prefetch.h"
#include "ixform/storage/progress.h"
#include "ixform/storage/read_stats.h"
#include "python/bindings/support.h"
#include "python/bindings/values.h"

namespace ixform::python {
namespace {

nb::object ToResult(const absl::Status& status) {
  Check(status);
  return nb::none();
}

nb::object ToResult(const absl::StatusOr<Array>& array) {
  Check(array.status());
  return nb::cast(*array);
}

// A future, whatever its type. `fetch` returns its result or raises, once it has ended.
struct Operation {
  internal::FutureBase future;
  std::function<nb::object()> fetch;
};

template <class T>
Operation ToOperation(const Future<T>& future) {
  return {future, [future] { return ToResult(future.Wait()); }};
}

// `settle` is told whether the work was cancelled, and gets its exception or None. That does not
// count as asking for it.
void Watch(const Operation& operation, const nb::callable& settle) {
  operation.future.internal_watch(
      [settle = ShareWithThreads<nb::callable>(settle)](const absl::Status& status) {
        const AcquireGil gil;
        nb::object exception = nb::none();
        try {
          Check(status);
        } catch (const nb::python_error& error) {
          exception = nb::borrow(error.value());
        }
        try {
          (*settle)(absl::IsCancelled(status), exception);
        } catch (nb::python_error& error) {
          // On the main thread it may be Ctrl-C, which the call that led here then raises.
          if (internal::IsMainThread()) {
            error.restore();
          } else {
            error.discard_as_unraisable("the callback of an ixform future");
          }
        }
      });
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
}

void BindFutures(nb::module_& module) {
  nb::class_<Operation>(module, "Operation")
      .def("watch", Watch)
      .def("mark_as_heard", [](const Operation& self) { self.future.internal_mark_as_heard(); })
      .def("fetch", [](const Operation& self) { return self.fetch(); })
      .def("cancel",
           [](const Operation& self) {
             RunReleased([&] {
               self.future.Cancel();
               return absl::OkStatus();
             });
           })
      .def("wait", [](const Operation& self) {
        RunReleased([&] {
          self.future.WaitFor(std::chrono::nanoseconds::max());
          return absl::OkStatus();
        });
      });
  module.def("read_async", [](const View& view) { return ToOperation(ReadAsync(view)); });
  module.def("read_into_async", [](const View& view, nb::handle out) {
    const auto buffer = ShareWithThreads<ArrayBuffer>(out, /*writable=*/true);
    return ToOperation(ReadIntoAsync(view, buffer->As(view.dtype()), buffer));
  });
  module.def("write_async", [](const View& view, nb::handle given, const std::string& type_name) {
    const Values values(view, given, type_name);
    std::optional<Future<void>> future;
    RunReleased([&] {
      future = values.Visit([&](const auto& v) { return WriteAsync(view, v); });
      // The caller hears of an interruption at once, and so need not again.
      absl::Status status = InterruptScope::Check();
      if (!status.ok()) future->internal_mark_as_heard();
      return status;
    });
    return ToOperation(future.value());
  });
}

// Stopping waits for threads that may need the GIL.
struct ReadAhead {
  explicit ReadAhead(Index memory) : prefetcher(memory) {}
  ~ReadAhead() {
    if (prefetcher) {
      const ReleaseGil released;
      prefetcher.reset();
    }
  }

  std::optional<Prefetcher> prefetcher;
};

void BindPrefetcher(nb::module_& module) {
  nb::class_<ReadAhead>(module, "Prefetcher")
      .def(nb::init<Index>())
      .def("wants_more", [](ReadAhead& self) { return self.prefetcher.value().wants_more(); })
      .def("empty", [](ReadAhead& self) { return self.prefetcher.value().empty(); })
      .def("add",
           [](ReadAhead& self, std::vector<View> item, Index other_bytes) {
             self.prefetcher.value().Add(std::move(item), other_bytes);
           })
      .def("next",
           [](ReadAhead& self) { return Released([&] { return self.prefetcher.value().Next(); }); })
      .def("close", [](ReadAhead& self) {
        RunReleased([&] {
          self.prefetcher.reset();
          return absl::OkStatus();
        });
      });
}

struct StatsScope {
  std::optional<ReadStatsScope> scope{std::in_place};
};

struct HeldProgressScope {
  explicit HeldProgressScope(const nb::callable& given) : report(given) {
    scope.emplace([this](const Progress& now) {
      const AcquireGil gil;
      try {
        report(now.bytes_read, now.bytes_written);
      } catch (nb::python_error& error) {
        // RunReleased raises it, as it does a KeyboardInterrupt.
        error.restore();
        throw std::runtime_error("the function for progress failed");
      }
    });
  }

  nb::callable report;
  std::optional<ProgressScope> scope;
};

}  // namespace

void BindLoading(nb::module_& module) {
  nb::class_<Blocks>(module, "Blocks")
      .def_static("create",
                  [](const View& view, Index memory) {
                    return Released([&] { return Blocks::Create(view, {.memory = memory}); });
                  })
      .def("next", [](Blocks& self) -> nb::object {
        const std::optional<Block> block = self.Next();
        if (!block) return nb::none();
        return nb::make_tuple(ToTuple(block->origin), ToTuple(block->shape),
                              Released([&] { return self.Read(*block); }));
      });
  BindFutures(module);
  BindPrefetcher(module);
  nb::class_<HeldProgressScope>(module, "ProgressScope")
      .def(nb::init<const nb::callable&>())
      .def("close", [](HeldProgressScope& self) { self.scope.reset(); });
  module.def("count_bytes_to_read",
             [](const View& view) { return Released([&] { return CountBytesToRead(view); }); });
  BindExit(module);
  nb::class_<StatsScope>(module, "StatsScope").def(nb::init<>()).def("close", [](StatsScope& self) {
    const ReadStats stats = self.scope.value().stats();
    self.scope.reset();
    return ToTuple({stats.requests, stats.bytes_fetched, stats.chunks_decoded, stats.cache_hits});
  });
}

}  // namespace ixform::python
