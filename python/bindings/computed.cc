// Computed views.

#include <nanobind/stl/pair.h>

#include <utility>

#include "ixform/storage/arithmetic.h"
#include "ixform/storage/compute/broadcast.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/compute/times.h"
#include "ixform/storage/view.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

// A view, one of Python's own numbers, or a tuple with a view of an array that is to be copied.
Operand ToOperand(nb::handle value) {
  if (nb::isinstance<View>(value)) return nb::cast<const View&>(value);
  if (nb::isinstance<nb::tuple>(value)) return Unwrap(nb::cast<const View&>(value[0]).Read());
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (int64_t integer = 0; nb::try_cast(value, integer)) return integer;
  return nb::cast<uint64_t>(value);
}

std::optional<Operand> ToOptionalOperand(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  return ToOperand(value);
}

// Types that have no such step are a TypeError, as in NumPy.
View UnwrapStep(absl::StatusOr<View> view) {
  if (absl::IsUnimplemented(view.status()))
    throw nb::type_error(std::string(view.status().message()).c_str());
  return Unwrap(std::move(view));
}

DataType ToType(const std::string& name) { return Unwrap(DataType::Parse(name)); }

void BindOperations(nb::module_& module) {
  module.def("astype", [](const View& view, const std::string& dtype) {
    return Unwrap(view.AsType(ToType(dtype)));
  });
  module.def("rescale", [](const View& view, nb::handle scale, nb::handle offset,
                           const std::string& dtype) {
    return UnwrapStep(view.Rescale(ToOperand(scale), ToOperand(offset),
                                   dtype.empty() ? std::nullopt : std::optional(ToType(dtype))));
  });
  module.def("decode_cf", [](const View& view) { return Unwrap(view.DecodeCf()); });
  module.def("raw", [](const View& view) { return Unwrap(view.Raw()); });
  module.def(
      "pad",
      [](const View& view, const std::vector<std::pair<Index, Index>>& pairs,
         const std::string& mode, nb::handle constants) {
        std::vector<PadWidth> widths;
        widths.reserve(pairs.size());
        for (const auto& [before, after] : pairs) widths.push_back({before, after});
        return Unwrap(view.Pad(widths, Unwrap(ParsePadMode(mode)), ToOptionalOperand(constants)));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("roll", [](const View& view, Index shift, int axis) {
    return Unwrap(view.Roll(shift, axis));
  });
  module.def("windows", [](const View& view, Index size, int axis) {
    return Unwrap(view.Windows(size, axis));
  });
  module.def("downsample",
             [](const View& view, const std::vector<Index>& factors, const std::string& method) {
               return Unwrap(view.Downsample(factors, Unwrap(ParseDownsampleMethod(method))));
             });
  module.def("full", [](const std::vector<Index>& shape, const View& value) {
    return Unwrap(Full(shape, Unwrap(value.Read()), value.dtype()));
  });
  module.def("find_axis", [](const View& view, const DimensionName& axis) {
    return Unwrap(view.domain().Find(ToIds({axis})[0]));
  });
}

void BindArithmetic(nb::module_& module) {
  // It gives None where there is no such lazy function of these types.
  module.def("compute", [](const std::string& name, const nb::list& given) -> std::optional<View> {
    const absl::StatusOr<Ufunc> function = ParseUfunc(name);
    if (!function.ok()) return std::nullopt;
    std::vector<Operand> operands;
    for (const nb::handle operand : given) operands.push_back(ToOperand(operand));
    absl::StatusOr<View> view = Compute(*function, operands);
    if (absl::IsUnimplemented(view.status())) return std::nullopt;
    return Unwrap(std::move(view));
  });
  module.def("check_not_encoded", [](const View& view, const std::string& step) {
    Check(internal::CheckNotEncoded(view, step));
  });
  module.def("counts_from_epoch", &internal::CountsFromEpoch);
  module.def("is_writable", [](const View& view) { return view.info().writable; });
  module.def("broadcast", [](const std::vector<View>& views, const std::string& step) {
    return Unwrap(internal::Broadcast(std::vector<Operand>(views.begin(), views.end()), step));
  });
  module.def(
      "clip",
      [](const View& view, nb::handle low, nb::handle high) {
        return UnwrapStep(Clip(view, ToOptionalOperand(low), ToOptionalOperand(high)));
      },
      nb::arg(), nb::arg().none(), nb::arg().none());
}

void BindReductions(nb::module_& module) {
  module.def("reduce", [](const View& view, const std::string& statistic,
                          const std::vector<int>& axes, bool skipna, bool keepdims, double ddof) {
    return UnwrapStep(view.Reduce(Unwrap(ParseStatistic(statistic)),
                                  std::vector<DimensionId>(axes.begin(), axes.end()),
                                  {skipna, keepdims, ddof}));
  });
  module.def("groupby", [](const View& view, const View& keys, int axis) {
    return Released([&] { return view.GroupBy(keys, axis); });
  });
  nb::class_<GroupedView>(module, "GroupedView")
      .def("keys", [](const GroupedView& grouped) { return Unwrap(FromArray(grouped.keys())); })
      .def("reduce",
           [](const GroupedView& grouped, const std::string& statistic, bool skipna, double ddof) {
             return UnwrapStep(grouped.Reduce(Unwrap(ParseStatistic(statistic)),
                                              {.skipna = skipna, .ddof = ddof}));
           });
}

}  // namespace

void BindComputed(nb::module_& module) {
  BindOperations(module);
  BindArithmetic(module);
  BindReductions(module);
}

}  // namespace ixform::python
