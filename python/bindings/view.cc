// Views, groups, and the functions that make them.

#include "ixform/storage/view.h"

#include "ixform/storage/advise.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create.h"
#include "ixform/storage/full_context.h"
#include "ixform/storage/open.h"
#include "ixform/transform/internal/status.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using internal::DumpJson;

// A path may hold any bytes.
std::string ToPath(const nb::bytes& path) { return {path.c_str(), path.size()}; }
nb::bytes FromPath(const std::string& path) { return nb::bytes(path.data(), path.size()); }

nb::object ToObject(Node node) {
  return std::visit([](auto& value) { return nb::cast(std::move(value)); }, node.value);
}

// Elements of variable length as a flat list of bytes, and any others as the array that holds them.
nb::object ToObject(const Array& array) {
  if (!array.dtype().is_variable_length()) return nb::cast(array);
  nb::list strings;
  const absl::Span<const std::string_view> texts = Unwrap(array.Values<std::string_view>());
  for (const std::string_view text : texts) strings.append(nb::bytes(text.data(), text.size()));
  return strings;
}

Array ToStrings(const DataType& dtype, const std::vector<Index>& shape, const nb::list& strings) {
  const Array array = Unwrap(Array::Allocate(dtype, shape));
  const absl::Span<std::string_view> elements = Unwrap(array.Values<std::string_view>());
  if (elements.size() != strings.size()) throw nb::value_error("the strings do not fill the shape");
  for (size_t i = 0; i < elements.size(); ++i) {
    const auto text = nb::cast<nb::bytes>(strings[i]);
    elements[i] = array.strings()->Keep({text.c_str(), text.size()});
  }
  return array;
}

nb::object SizesOf(const ChunkGrid& grid) {
  nb::list axes;
  for (int d = 0; d < grid.rank(); ++d) {
    std::vector<Index> sizes;
    for (const auto [size, count] : grid[d].runs()) sizes.insert(sizes.end(), count, size);
    axes.append(grid[d].regular_size() != 0 ? nb::object(nb::int_(grid[d].regular_size()))
                                            : ToTuple(sizes));
  }
  return nb::tuple(axes);
}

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

View FromNumpy(nb::handle array, const std::string& dtype, bool writable) {
  const std::shared_ptr<ArrayBuffer> buffer(new ArrayBuffer(array, writable),
                                            [](ArrayBuffer* done) {
                                              const nb::gil_scoped_acquire acquire;
                                              delete done;
                                            });
  const ArrayRef ref = buffer->As(Unwrap(DataType::Parse(dtype)));
  return Unwrap(writable ? FromArray(ref, buffer) : FromArray(ConstArrayRef(ref), buffer));
}

void BindViewClass(nb::module_& module) {
  using Self = const View&;
  nb::class_<View>(module, "View")
      .def("shape", [](Self self) { return ToTuple(self.shape()); })
      .def("dtype", [](Self self) { return self.dtype().name(); })
      .def("transform", [](Self self) { return self.transform(); })

      .def("location", [](Self self) { return FromPath(self.info().location); })
      .def("metadata",
           [](Self self) {
             const SourceInfo& info = self.info();
             return DumpJson({{"format", info.format},
                              {"fill_value", info.fill_value},
                              {"codecs", info.codecs},
                              {"attributes", info.attributes}});
           })
      .def("chunks",
           [](Self self) {
             return self.info().layout ? SizesOf(self.info().layout->chunks) : nb::none();
           })
      .def("shards",
           [](Self self) {
             const std::optional<ChunkLayout>& layout = self.info().layout;
             return layout && layout->shards ? SizesOf(*layout->shards) : nb::none();
           })
      .def("select",
           [](Self self, int mode, const nb::list& terms) {
             return Unwrap(self.Select(ToSelection(mode, terms)));
           })
      .def("apply", [](Self self, const Dims& dims) { return Unwrap(self.Apply(dims)); })
      .def("apply_transform",
           [](Self self, const IndexTransform& transform) { return Unwrap(self.Apply(transform)); })
      .def("transpose",
           [](Self self, const std::vector<DimensionName>& order) {
             return Unwrap(self.Transpose(ToIds(order)));
           })
      .def("read_into",
           [](Self self, nb::handle out) {
             const ArrayBuffer buffer(out, /*writable=*/true);
             const ArrayRef target = buffer.As(self.dtype());
             RunReleased([&] { return self.ReadInto(target); });
           })
      .def("write",
           [](Self self, nb::handle values) {
             const ArrayBuffer buffer(values, /*writable=*/false);
             const ArrayRef source = buffer.As(self.dtype());
             RunReleased([&] { return self.Write(source); });
           })
      .def("write_strings",
           [](Self self, const std::vector<Index>& shape, const nb::list& strings) {
             const Array values = ToStrings(self.dtype(), shape, strings);
             RunReleased([&] { return self.Write(values.ref()); });
           })
      .def("resize",
           [](Self self, const std::vector<Index>& shape) {
             return Released([&] { return self.Resize(shape); });
           })
      .def("explain",
           [](Self self) {
             const Cost cost = Released([&] { return self.Explain(); });
             return ToTuple({cost.chunks_touched, cost.shards_touched, cost.bytes_selected,
                             cost.bytes_decoded});
           })
      .def("split", [](Self self, Index count, bool for_writing) {
        return Unwrap(self.Split(count, for_writing ? SplitUnit::kShards : SplitUnit::kChunks));
      });
}

void BindOpening(nb::module_& module) {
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
  nb::class_<Group>(module, "Group")
      .def("location", [](const Group& self) { return FromPath(self.location); })
      .def("metadata",
           [](const Group& self) {
             return DumpJson({{"format", self.format}, {"attributes", self.attributes}});
           })
      .def("members", [](const Group& self) { return Released(self.list_members); })
      .def("open", [](const Group& self, const std::string& name) {
        return ToObject(Released([&] { return self.open_member(name); }));
      });
  module.def(
      "open", [](const nb::bytes& location, const Context& context, bool writable, bool sync) {
        return ToObject(Released(
            [&, path = ToPath(location)] { return OpenNode(path, context, {writable, sync}); }));
      });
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

}  // namespace

void BindView(nb::module_& module) {
  nb::class_<Array>(module, "Array").def("address", [](const Array& self) {
    return reinterpret_cast<uintptr_t>(self.data());
  });
  BindViewClass(module);
  BindOpening(module);
  module.def("from_array", FromNumpy);
  module.def("from_strings", [](const std::string& dtype, const std::vector<Index>& shape,
                                const nb::list& strings) {
    return Unwrap(FromArray(ToStrings(Unwrap(DataType::Parse(dtype)), shape, strings)));
  });
  module.def("concat", [](std::vector<View> views, const DimensionName& axis) {
    return Unwrap(Concat(std::move(views), ToIds({axis})[0]));
  });
  module.def("stack", [](std::vector<View> views, int axis) {
    return Unwrap(Stack(std::move(views), axis));
  });
  module.def("read_batch", [](const std::vector<View>& views) {
    nb::list results;
    for (const Array& array : Released([&] { return ReadBatch(views); }))
      results.append(ToObject(array));
    return results;
  });
  module.def("advise", [](const std::vector<View>& views, const std::vector<double>& weights,
                          Index memory, const std::vector<std::vector<Index>>& candidates) {
    if (views.size() != weights.size()) throw nb::value_error("give one weight for each view");
    std::vector<WeightedView> reads;
    reads.reserve(views.size());
    for (const View& view : views) reads.push_back({view, weights[reads.size()]});
    const Advice advice = Released([&] { return Advise(reads, {memory, candidates}); });
    nb::list ranking;
    for (const auto& [chunks, shards, seconds] : advice.ranking)
      ranking.append(nb::make_tuple(ToTuple(chunks), ToTuple(shards), seconds));
    return ranking;
  });
}

}  // namespace ixform::python
