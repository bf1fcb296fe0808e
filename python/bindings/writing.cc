// Creating, copying, changing metadata, and the buffered writer.

#include <nanobind/stl/map.h>

#include "ixform/storage/create.h"
#include "ixform/storage/writer.h"
#include "python/bindings/gil.h"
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

// The options borrow the callback, which `given` keeps alive.
CopyOptions ToCopyOptions(const nb::dict& given) {
  using Sizes = std::map<std::string, Index>;
  CopyOptions options{.target = ToCreateOptions(given),
                      .memory = nb::cast<Index>(given["memory"]),
                      .chunks_by_label = nb::cast<Sizes>(given["chunks_by_label"]),
                      .shards_by_label = nb::cast<Sizes>(given["shards_by_label"])};
  const nb::handle progress = given["progress"];
  if (progress.is_none()) return options;
  options.progress = [progress](Index done, Index total) {
    const AcquireGil acquire;
    try {
      progress(done, total);
    } catch (nb::python_error& error) {
      // It stays set while this stops the copy, and is raised once that has returned.
      error.restore();
      throw std::runtime_error("stopped");
    }
  };
  return options;
}

template <typename Copied>
Copied CopyTo(const Copied& source, const nb::bytes& location, const nb::dict& given,
              const Context& context) {
  return Released([&, path = ToPath(location), options = ToCopyOptions(given)] {
    return Copy(source, path, options, context);
  });
}

void BindGroups(nb::module_& module) {
  module.def("create_group", [](const nb::bytes& location, const std::string& attributes,
                                int zarr_format, bool sync, const Context& context) {
    const GroupOptions options{FromJsonText(attributes), zarr_format, sync};
    return Released([&, path = ToPath(location)] { return CreateGroup(path, options, context); });
  });
  module.def("create_member_group",
             [](const Group& group, const std::string& name, const std::string& attributes) {
               return Released([&, parsed = FromJsonText(attributes)] {
                 return group.CreateGroup(name, parsed);
               });
             });
  module.def("create_member_array", [](const Group& group, const std::string& name,
                                       const std::vector<Index>& shape, const std::string& dtype,
                                       const nb::dict& given) {
    return Released([&, type = Unwrap(DataType::Parse(dtype)), options = ToCreateOptions(given)] {
      return group.CreateArray(name, shape, type, options);
    });
  });
  module.def("update_group_attributes", [](Group group, const std::string& changes) {
    RunReleased([&, parsed = FromJsonText(changes)] { return group.UpdateAttributes(parsed); });
    return group;
  });
  module.def("consolidate",
             [](const Group& group) { RunReleased([&] { return group.Consolidate(); }); });
}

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
  module.def("copy", CopyTo<View>);
  module.def("copy_group", CopyTo<Group>);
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
  BindGroups(module);
  BindWriter(module);
}

}  // namespace ixform::python
