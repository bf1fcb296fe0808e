// Copies, and advice on their chunks.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>

#include "ixform/storage/advise.h"
#include "ixform/storage/create.h"
#include "ixform/storage/pyramid.h"
#include "ixform/storage/sparse.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

template <typename Copied>
Copied CopyTo(const Copied& source, const nb::bytes& location, const nb::dict& given,
              const Context& context) {
  return Released([&, path = ToPath(location), options = ToCopyOptions(given)] {
    return Copy(source, path, options, context);
  });
}

}  // namespace

CopyOptions ToCopyOptions(const nb::dict& given) {
  using Sizes = std::map<std::string, Index>;
  CopyOptions options{.target = ToCreateOptions(given),
                      .memory = nb::cast<Index>(given["memory"]),
                      .chunks_by_label = nb::cast<Sizes>(given["chunks_by_label"]),
                      .shards_by_label = nb::cast<Sizes>(given["shards_by_label"])};
  options.warn = [](const std::string& sentence) {
    const AcquireGil acquire;
    // A warning that is to be raised stays set while this stops the copy.
    if (PyErr_WarnEx(PyExc_UserWarning, sentence.c_str(), 2) != 0)
      throw std::runtime_error("stopped");
  };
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

void BindCopying(nb::module_& module) {
  module.def("copy", CopyTo<View>);
  module.def("copy_group", CopyTo<Group>);
  module.def("copy_sparse", CopyTo<CsrView>);
  module.def(
      "write_pyramid",
      [](const View& image, const nb::bytes& location, std::optional<int> levels,
         const std::string& method, std::vector<double> scale,
         std::map<std::string, double> by_label, const nb::dict& given, const Context& context) {
        const PyramidOptions options{levels, Unwrap(ParseDownsampleMethod(method)),
                                     std::move(scale), std::move(by_label), ToCopyOptions(given)};
        return Released(
            [&, path = ToPath(location)] { return WritePyramid(image, path, options, context); });
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
      nb::arg());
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
