// Views, and the functions that make them from arrays and from other views.

#include "ixform/storage/view.h"

#include <algorithm>

#include "ixform/storage/base/json_text.h"
#include "ixform/transform/internal/numpy_indexing.h"
#include "ixform/transform/status_macros.h"
#include "python/bindings/strings.h"
#include "python/bindings/support.h"
#include "python/bindings/values.h"

namespace ixform::python {
namespace {

using internal::DumpJson;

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

// One size, or pairs of a size and a count for the chunks that the array reaches.
nb::object SizesOf(const GridAxis& axis, Index length) {
  if (axis.regular_size() != 0) return nb::int_(axis.regular_size());
  nb::list runs;
  for (const auto [size, all] : axis.runs()) {
    const Index count = std::clamp<Index>(internal::CeilDiv(length, size), 1, all);
    runs.append(nb::make_tuple(size, count));
    length -= size * count;
    if (length <= 0) break;
  }
  return runs;
}

// For each dimension of the view, the sizes along the stored dimension that it follows.
nb::object SizesOf(const View& view, const ChunkGrid& grid) {
  const RankVector<OutputMap>& maps = view.transform().maps();
  nb::list axes;
  for (int d = 0; d < view.rank(); ++d) {
    const auto follows = [d](const OutputMap& map) { return map.DependsOn(d); };
    auto out = static_cast<int>(std::ranges::find_if(maps, follows) - maps.begin());
    // A list of one index has become a constant.
    if (out == grid.rank() && view.rank() == grid.rank() && maps[d].is_constant()) out = d;
    axes.append(out < grid.rank() ? SizesOf(grid[out], view.info().domain[out].interval.size())
                                  : nb::int_(1));
  }
  return axes;
}

// The source's layout, with the grids that are given in place of its own.
ChunkLayout LayoutOf(const View& view, const std::vector<ChunkSizes>& chunks,
                     const std::vector<ChunkSizes>& shards) {
  const auto to_grid = [&](const std::vector<ChunkSizes>& sizes) {
    if (std::ssize(sizes) != view.info().domain.rank())
      throw nb::value_error("the chunks or shards differ in rank from the array");
    return Unwrap(ChunkGrid::Create(sizes)).Clip(view.info().domain.shape());
  };
  std::optional<ChunkLayout> layout = view.info().layout;
  if (!chunks.empty()) layout = ChunkLayout{to_grid(chunks)};
  if (!layout) throw nb::value_error("the array has no chunks; give some");
  if (!shards.empty()) layout->shards = to_grid(shards);
  return *std::move(layout);
}

View FromNumpy(nb::handle array, const std::string& dtype, bool writable) {
  const auto buffer = ShareWithThreads<ArrayBuffer>(array, writable);
  const ArrayRef ref = buffer->As(Unwrap(DataType::Parse(dtype)));
  return Unwrap(writable ? FromArray(ref, buffer) : FromArray(ConstArrayRef(ref), buffer));
}

// None unless the key has only integers and slices, which need no preparing in Python.
nb::object SelectBasic(const View& view, nb::handle key) {
  const bool is_tuple = PyTuple_CheckExact(key.ptr());
  absl::InlinedVector<Term, 4> terms;
  for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_Size(key.ptr()) : 1); ++i) {
    const nb::handle term = is_tuple ? PyTuple_GetItem(key.ptr(), i) : key;
    if (!PyLong_CheckExact(term.ptr()) && !PySlice_Check(term.ptr())) return nb::none();
    terms.push_back(ToTerm(term));
  }
  absl::StatusOr<IndexTransform> selected =
      internal::ApplyTerms(view.transform(), Selection::Mode::kNumPy, terms);
  Check(selected.status());
  // Made in place: in a loop over rows, each move of a transform shows.
  nb::object result = nb::inst_alloc(nb::type<View>());
  new (nb::inst_ptr<View>(result)) View({}, view.source(), *std::move(selected));
  nb::inst_mark_ready(result);
  return result;
}

void ReadInto(const View& view, nb::handle out) {
  const ArrayBuffer buffer(out, /*writable=*/true);
  const ArrayRef target = buffer.As(view.dtype());
  RunReleased([&] { return view.ReadInto(target); });
}

// `allocate` is numpy.empty.
nb::object ReadNew(const View& view, nb::handle allocate, nb::handle dtype) {
  nb::object out = allocate(ToTuple(view.shape()), dtype);
  ReadInto(view, out);
  return out;
}

void BindViewClass(nb::module_& module) {
  using Self = const View&;
  nb::class_<View>(module, "View")
      .def("shape", [](Self self) { return ToTuple(self.shape()); })
      .def("dtype", [](Self self) { return self.dtype().full_name(); })
      .def("transform", [](Self self) { return self.transform(); })
      .def("whole", [](Self self) { return View(self.source()); })
      .def("identity", [](Self self) { return FromPath(self.source()->identity()); })
      .def("location", [](Self self) { return FromPath(self.info().location); })
      .def("metadata",
           [](Self self) {
             const SourceInfo& info = self.info();
             return DumpJson({{"format", info.format},
                              {"fill_value", info.fill_value},
                              {"codecs", info.codecs},
                              {"notes", info.notes},
                              {"attributes", self.attributes().AsStored()}});
           })
      .def("chunks",
           [](Self self) {
             return self.info().layout ? SizesOf(self, self.info().layout->chunks) : nb::none();
           })
      .def("shards",
           [](Self self) {
             const std::optional<ChunkLayout>& layout = self.info().layout;
             return layout && layout->shards ? SizesOf(self, *layout->shards) : nb::none();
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
      .def("select_basic", SelectBasic, nb::arg().none())
      .def("read_into", ReadInto)
      .def("read_new", ReadNew)
      .def(
          "write",
          [](Self self, nb::handle given, const std::string& type_name) {
            const Values values(self, given, type_name);
            RunReleased([&] { return values.Visit([&](const auto& v) { return self.Write(v); }); });
          })
      .def(
          "append",
          [](Self self, nb::handle given, const std::string& type_name, const DimensionName& axis) {
            const Values values(self, given, type_name);
            return Released([&, id = ToIds({axis})[0]] {
              return values.Visit([&](const auto& v) { return self.Append(v, id); });
            });
          })
      .def("resize",
           [](Self self, const std::vector<Index>& shape) {
             return Released([&] { return self.Resize(shape); });
           })
      .def("explain",
           [](Self self, const std::vector<ChunkSizes>& chunks,
              const std::vector<ChunkSizes>& shards) {
             const Cost cost =
                 chunks.empty() && shards.empty()
                     ? Released([&] { return self.Explain(); })
                     : Unwrap(EstimateCost(self.transform(), LayoutOf(self, chunks, shards),
                                           self.dtype().item_size()));
             return ToTuple({cost.chunks_touched, cost.shards_touched, cost.bytes_selected,
                             cost.bytes_decoded});
           })
      .def("plan",
           [](Self self) {
             return Unwrap(Plan::Create(self.transform(), LayoutOf(self, {}, {}).chunks));
           })
      .def("split", [](Self self, Index count, bool for_writing) {
        return Unwrap(self.Split(count, for_writing ? SplitUnit::kShards : SplitUnit::kChunks));
      });
}

}  // namespace

void BindView(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def("address", [](const Array& self) { return reinterpret_cast<uintptr_t>(self.data()); })
      .def("view", [](const Array& self) { return Unwrap(FromArray(self)); })
      .def("pack_strings", PackStrings)
      .def("list_bytes", [](const Array& self) {
        nb::list texts;
        const auto values = Unwrap(self.Values<std::string_view>());
        for (const std::string_view text : values)
          texts.append(nb::bytes(text.data(), text.size()));
        return texts;
      });
  module.def("load_strings", LoadStrings);
  module.def("load_bytes", [](const std::vector<Index>& shape, const nb::list& texts) {
    return ToStrings(Unwrap(DataType::Parse("bytes")), shape, texts);
  });
  BindViewClass(module);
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
    return Released([&] { return ReadBatch(views); });
  });
}

}  // namespace ixform::python
