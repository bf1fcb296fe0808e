// Creating, changing metadata, and the buffered writer.

#include "ixform/storage/create.h"
#include "ixform/storage/writer.h"
#include "python/bindings/gil.h"
#include "python/bindings/support.h"

namespace ixform::python {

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

namespace {

void BindWriter(nb::module_& module) {
  nb::class_<Writer>(module, "Writer")
      .def_static("create", [](const View& view,
                               Index memory) { return Unwrap(Writer::Create(view, memory)); })
      .def("view", [](const Writer& self) { return self.view(); })
      .def("close", [](Writer& self) { RunReleased([&] { return self.Close(); }); })
      .def("abandon", [](Writer& self) {
        RunReleased([&] {
          self.Abandon();
          return absl::OkStatus();
        });
      });
}

}  // namespace

void BindWriting(nb::module_& module) {
  module.def("create", [](const nb::bytes& location, const std::vector<Index>& shape,
                          const std::string& dtype, const nb::dict& given, const Context& context) {
    return Released(
        [&, path = ToPath(location), type = Unwrap(DataType::Parse(dtype)),
         options = ToCreateOptions(given)] { return Create(path, shape, type, options, context); });
  });
  module.def("append", [](const View& view, const View& values, const DimensionName& axis) {
    return Released([&, id = ToIds({axis})[0]]() -> absl::StatusOr<View> {
      // An array in memory needs no second copy.
      if (const auto& memory = values.info().memory) return view.Append(*memory, id);
      absl::StatusOr<Array> read = values.Read();
      if (!read.ok()) return read.status();
      return view.Append(read->ref(), id);
    });
  });
  module.def("update_attributes", [](const View& view, const std::string& changes) {
    return Released([&, parsed = FromJsonText(changes)] { return view.UpdateAttributes(parsed); });
  });
  BindWriter(module);
}

}  // namespace ixform::python
