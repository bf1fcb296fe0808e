// Creating and copying.

#include "ixform/storage/create.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

CreateOptions ToCreateOptions(const nb::dict& given) {
  const auto json = [&](const char* name) {
    return FromJsonText(nb::cast<std::string>(given[name]));
  };
  return {.chunks = nb::cast<std::vector<ChunkSizes>>(given["chunks"]),
          .shards = nb::cast<std::vector<ChunkSizes>>(given["shards"]),
          .zarr_format = nb::cast<int>(given["zarr_format"]),
          .fill_value = json("fill_value"),
          .codecs = json("codecs"),
          .attributes = json("attributes"),
          .labels = nb::cast<std::vector<std::string>>(given["labels"]),
          .overwrite = nb::cast<bool>(given["overwrite"]),
          .sync = nb::cast<bool>(given["sync"])};
}

}  // namespace

void BindWriting(nb::module_& module) {
  module.def("create", [](const nb::bytes& location, const std::vector<Index>& shape,
                          const std::string& dtype, const nb::dict& given, const Context& context) {
    return Released(
        [&, path = ToPath(location), type = Unwrap(DataType::Parse(dtype)),
         options = ToCreateOptions(given)] { return Create(path, shape, type, options, context); });
  });
  module.def("copy", [](const View& view, const nb::bytes& location, const nb::dict& given,
                        Index memory, nb::handle progress, const Context& context) {
    CopyOptions options{ToCreateOptions(given), memory};
    options.progress = [progress](Index done, Index total) {
      const nb::gil_scoped_acquire acquire;
      try {
        progress(done, total);
      } catch (nb::python_error& error) {
        // It stays set while this stops the copy, and is raised once that has returned.
        error.restore();
        throw std::runtime_error("stopped");
      }
    };
    return Released([&, path = ToPath(location)] { return Copy(view, path, options, context); });
  });
}

}  // namespace ixform::python
