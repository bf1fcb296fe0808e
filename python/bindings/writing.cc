// Creating, changing metadata, and the buffered writer.

#include "ixform/storage/create.h"
#include "ixform/storage/element/convert_encoded.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/writer.h"
#include "python/bindings/gil.h"
#include "python/bindings/support.h"
#include "python/bindings/values.h"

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

Array FillMasked(const View& target, nb::handle given, const std::string& type_name,
                 nb::handle mask) {
  const Values values(target, given, type_name);
  const ArrayBuffer flags(mask, /*writable=*/false);
  const auto form = Unwrap(internal::StoredForm::Of(target.dtype(), target.info().attributes));
  return Unwrap(internal::ConvertArray(values.array(), form, flags.As(DataType::Of<bool>())));
}

View WithAttributes(const View& values, const std::string& attributes) {
  SourceInfo info = internal::DeriveInfo(values, "described");
  info.attributes = FromJsonText(attributes);
  return internal::Relabel(values, std::move(info));
}

// Destroying a writer waits for threads that may need the GIL.
struct HeldWriter {
  HeldWriter(const View& target, Index memory) : writer(Unwrap(Writer::Create(target, memory))) {}
  ~HeldWriter() {
    const ReleaseGil released;
    writer.reset();
  }

  std::optional<Writer> writer;
};

void BindWriter(nb::module_& module) {
  nb::class_<HeldWriter>(module, "Writer")
      .def(nb::init<const View&, Index>())
      .def("view", [](const HeldWriter& self) { return self.writer.value().view(); })
      .def("flush",
           [](HeldWriter& self) { RunReleased([&] { return self.writer.value().Flush(); }); })
      .def("close",
           [](HeldWriter& self) { RunReleased([&] { return self.writer.value().Close(); }); });
}

}  // namespace

void BindWriting(nb::module_& module) {
  module.def("create", [](const nb::bytes& location, const std::vector<Index>& shape,
                          const std::string& dtype, const nb::dict& given, const Context& context) {
    return Released(
        [&, path = ToPath(location), type = Unwrap(DataType::Parse(dtype)),
         options = ToCreateOptions(given)] { return Create(path, shape, type, options, context); });
  });
  module.def("with_attributes", WithAttributes);
  module.def("fill_masked", FillMasked);
  module.def("update_attributes", [](const View& view, const std::string& changes) {
    return Released([&, parsed = FromJsonText(changes)] { return view.UpdateAttributes(parsed); });
  });
  BindWriter(module);
}

}  // namespace ixform::python
