// Creating, changing metadata, and the buffered writer.

#include <nanobind/stl/map.h>

#include "ixform/storage/create.h"
#include "ixform/storage/dataset/append_target.h"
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

internal::StoredForm FormOf(const View& target) {
  return Unwrap(internal::StoredForm::Of(target.dtype(), target.attributes()));
}

Array FillMasked(const View& target, nb::handle given, const std::string& type_name,
                 nb::handle mask) {
  const Values values(target, given, type_name);
  const ArrayBuffer flags(mask, /*writable=*/false);
  return Unwrap(
      internal::ConvertArray(values.array(), FormOf(target), flags.As(DataType::Of<bool>())));
}

Array CountDates(const View& target, nb::handle microseconds, const std::string& calendar) {
  const ArrayBuffer counts(microseconds, /*writable=*/false);
  return Unwrap(
      internal::ConvertDatesIn(calendar, counts.As(DataType::Of<int64_t>()), FormOf(target)));
}

View Described(const View& values, Attributes attributes, bool is_raw) {
  SourceInfo info = internal::DeriveInfo(values, "described");
  info.attributes = std::move(attributes);
  info.writable = values.info().writable;
  info.is_raw = is_raw;
  return internal::Relabel(values, std::move(info));
}

View WithAttributes(const View& values, const std::string& attributes) {
  return Described(values, FromJsonText(attributes), /*is_raw=*/false);
}

View DescribedAs(const View& values, const View& like) {
  return Described(values, like.attributes(), like.info().is_raw);
}

// What a write of an array would store, with the target's meaning.
View AsStored(const View& target, nb::handle given, const std::string& type_name) {
  const Values values(target, given, type_name);
  const Array stored = values.array().dtype == target.dtype()
                           ? Unwrap(Unwrap(FromArray(values.array())).Read())
                           : Unwrap(internal::ConvertArray(values.array(), FormOf(target)));
  return Described(Unwrap(internal::ConstantView(stored)), target.attributes(),
                   /*is_raw=*/false);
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
  module.def("described_as", DescribedAs);
  module.def("fill_masked", FillMasked);
  module.def("count_dates", CountDates);
  module.def("as_stored", AsStored);
  module.def("appended_arrays", [](const Group& group, const std::string& label,
                                   const std::vector<std::string>& names) {
    return Released([&] { return internal::OpenAppendedArrays(group, label, names); });
  });
  module.def("update_attributes", [](const View& view, const std::string& changes) {
    return Released([&, parsed = FromJsonText(changes)] { return view.UpdateAttributes(parsed); });
  });
  BindWriter(module);
}

}  // namespace ixform::python
