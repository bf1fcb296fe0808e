// What all the bindings need: errors, JSON, buffers, and letting go of the GIL.

#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/storage/array.h"
#include "ixform/storage/create.h"
#include "ixform/storage/node.h"
#include "ixform/transform/index_transform.h"
#include "ixform/transform/selection.h"
#include "nlohmann/json.hpp"
#include "python/bindings/gil.h"

namespace ixform::python {

namespace nb = nanobind;

void BindTransform(nb::module_& module);
void BindPlan(nb::module_& module);
void BindPickling(nb::module_& module);
void BindView(nb::module_& module);
void BindContext(nb::module_& module);
void BindGroups(nb::module_& module);
void BindCopying(nb::module_& module);
void BindOpening(nb::module_& module);
void BindWriting(nb::module_& module);
void BindComputed(nb::module_& module);
void BindLoading(nb::module_& module);
void BindSparse(nb::module_& module);
void BindCodecs(nb::module_& module);
void BindStores(nb::module_& module);
void BindDatasets(nb::module_& module);

// Raises what NumPy would.
void Check(const absl::Status& status);

template <typename T>
T Unwrap(absl::StatusOr<T>&& result) {
  Check(result.status());
  return *std::move(result);
}

// Runs I/O without the GIL, and lets signal handlers interrupt it.
void RunReleased(absl::FunctionRef<absl::Status()> work);

template <typename Work>
auto Released(Work&& work) {
  decltype(work()) result;
  RunReleased([&] { return (result = work()).status(); });
  return *std::move(result);
}

nb::tuple ToTuple(IndexSpan values);

// Elements of variable length as a flat list of bytes, and any others as the array that holds them.
nb::object FromCoreArray(const Array& array);

// From what the package's to_create_options gives.
CreateOptions ToCreateOptions(const nb::dict& given);

// From what to_copy_options gives. They borrow the callback, which `given` keeps alive.
CopyOptions ToCopyOptions(const nb::dict& given);

// A path may hold any bytes.
inline std::string ToPath(const nb::bytes& path) { return {path.c_str(), path.size()}; }
inline nb::bytes FromPath(const std::string& path) { return nb::bytes(path.data(), path.size()); }

// JSON crosses the boundary as text.
nlohmann::json FromJsonText(const std::string& text);

// A NumPy array's memory, whatever its type.
class ArrayBuffer {
 public:
  ArrayBuffer(nb::handle array, bool writable);
  ArrayBuffer(const ArrayBuffer&) = delete;
  ~ArrayBuffer() { PyBuffer_Release(&buffer_); }

  // The caller has seen to it that the elements are of this type.
  ArrayRef As(const DataType& dtype) const;
  ArrayRef AsBytes() const;

 private:
  Py_buffer buffer_;
};

// From an array of native integers.
IndexArray ToIndexArray(nb::handle array);

// From the terms that the package's _keys module prepares.
Term ToTerm(nb::handle term);
Selection ToSelection(int mode, const nb::list& terms);

using DimensionName = std::variant<int, std::string>;
std::vector<DimensionId> ToIds(const std::vector<DimensionName>& names);

}  // namespace ixform::python
