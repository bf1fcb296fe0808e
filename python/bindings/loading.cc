// Reading ahead, in the background, and with statistics.

#include <optional>

#include "ixform/storage/async.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/prefetch.h"
#include "ixform/storage/read_stats.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

nb::object ToResult(const absl::Status& status) {
  Check(status);
  return nb::none();
}

nb::object ToResult(const absl::StatusOr<Array>& array) {
  Check(array.status());
  return FromCoreArray(*array);
}

// A future, whatever its type.
struct Operation {
  internal::FutureBase future;
};

// `settle` is told whether the work was cancelled, and gets a function that returns or raises.
template <class T>
Operation Watch(const Future<T>& future, const nb::callable& settle) {
  future.OnReady([settle = ShareWithThreads<nb::callable>(settle)](const auto& result) {
    bool was_cancelled = false;
    if constexpr (std::is_void_v<T>) {
      was_cancelled = absl::IsCancelled(result);
    } else {
      was_cancelled = absl::IsCancelled(result.status());
    }
    const AcquireGil gil;
    try {
      (*settle)(was_cancelled, nb::cpp_function([result] { return ToResult(result); }));
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("the callback of an ixform future");
    }
  });
  return {future};
}

void BindFutures(nb::module_& module) {
  nb::class_<Operation>(module, "Operation")
      .def("cancel",
           [](const Operation& self) {
             const ReleaseGil released;
             self.future.Cancel();
           })
      .def("wait", [](const Operation& self) {
        RunReleased([&] {
          self.future.WaitFor(std::chrono::nanoseconds::max());
          return absl::OkStatus();
        });
      });
  module.def("read_async", [](const View& view, const nb::callable& settle) {
    return Watch(ReadAsync(view), settle);
  });
  module.def("read_into_async", [](const View& view, nb::handle out, const nb::callable& settle) {
    const auto buffer = ShareWithThreads<ArrayBuffer>(out, /*writable=*/true);
    return Watch(ReadIntoAsync(view, buffer->As(view.dtype()), buffer), settle);
  });
  module.def("write_async", [](const View& view, nb::handle values, const nb::callable& settle) {
    // Strings come as a view of an array in memory.
    if (view.dtype().is_variable_length())
      return Watch(WriteAsync(view, nb::cast<const View&>(values).info().memory.value()), settle);
    const ArrayBuffer buffer(values, /*writable=*/false);
    return Watch(WriteAsync(view, buffer.As(view.dtype())), settle);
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
      .def("add", [](ReadAhead& self,
                     std::vector<View> item) { self.prefetcher.value().Add(std::move(item)); })
      .def("next",
           [](ReadAhead& self) {
             nb::list results;
             for (const Array& array : Released([&] { return self.prefetcher.value().Next(); }))
               results.append(FromCoreArray(array));
             return results;
           })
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

}  // namespace

void BindLoading(nb::module_& module) {
  nb::class_<Blocks>(module, "Blocks")
      .def_static("create",
                  [](const View& view, Index memory) {
                    return Unwrap(Blocks::Create(view, {.memory = memory}));
                  })
      .def("next", [](Blocks& self) -> nb::object {
        const std::optional<Block> block = self.Next();
        if (!block) return nb::none();
        return nb::make_tuple(ToTuple(block->origin), ToTuple(block->shape));
      });
  BindFutures(module);
  BindPrefetcher(module);
  nb::class_<StatsScope>(module, "StatsScope").def(nb::init<>()).def("close", [](StatsScope& self) {
    const ReadStats stats = self.scope.value().stats();
    self.scope.reset();
    return ToTuple({stats.requests, stats.bytes_fetched, stats.chunks_decoded, stats.cache_hits});
  });
}

}  // namespace ixform::python
