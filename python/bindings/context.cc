// The context that the package uses.

#include "ixform/storage/full_context.h"
#include "python/bindings/support.h"

namespace ixform::python {

void BindContext(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def_static("create", [](int threads, Index cache_bytes, Index bytes_in_flight,
                               int requests_in_flight, int timeout) {
        Context context = FullContext(
            {.requests_in_flight = requests_in_flight, .timeout = std::chrono::seconds(timeout)});
        if (threads > 0) context.set_threads(threads);
        context.set_cache_bytes(cache_bytes);
        context.set_bytes_in_flight(bytes_in_flight);
        return context;
      });
}

}  // namespace ixform::python
