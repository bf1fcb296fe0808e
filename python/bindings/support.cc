#include "python/bindings/support.h"

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/numpy_indexing.h"
#include "ixform/transform/internal/sequence.h"
#include "python/bindings/exceptions.h"

namespace ixform::python {
namespace {

nb::object ExceptionFor(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kOutOfRange:
      return nb::borrow(PyExc_IndexError);
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kUnimplemented:
      return nb::borrow(PyExc_ValueError);
    case absl::StatusCode::kFailedPrecondition:
      // It is a ValueError, as NumPy's for a read-only array is, and an OSError, as a file's is.
      return nb::module_::import_("io").attr("UnsupportedOperation");
    case absl::StatusCode::kResourceExhausted:
      return nb::borrow(PyExc_MemoryError);
    case absl::StatusCode::kNotFound:
      return nb::borrow(PyExc_FileNotFoundError);
    case absl::StatusCode::kAlreadyExists:
      return nb::borrow(PyExc_FileExistsError);
    case absl::StatusCode::kPermissionDenied:
      return nb::borrow(PyExc_PermissionError);
    case absl::StatusCode::kDeadlineExceeded:
      return nb::borrow(PyExc_TimeoutError);
    default:
      return nb::borrow(PyExc_OSError);
  }
}

Index ToIndex(nb::handle value) {
  const Index index = PyNumber_AsSsize_t(value.ptr(), PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return index;
}

absl::StatusOr<IndexArray> CopyIndices(nb::handle array) {
  const ArrayBuffer buffer(array, /*writable=*/false);
  const ArrayRef ref = buffer.AsBytes();
  const bool is_signed = nb::cast<std::string>(array.attr("dtype").attr("kind")) == "i";
  return internal::CopyIndices(
      {ref.data, static_cast<int>(ref.dtype.item_size()), is_signed, ref.shape, ref.byte_strides});
}

}  // namespace

Term ToTerm(nb::handle term) {
  if (term.is_none()) return NewAxis();
  if (term.is(Py_Ellipsis)) return Ellipsis();
  if (PyLong_Check(term.ptr())) return ToIndex(term);
  if (PySlice_Check(term.ptr())) {
    // Omitted bounds come back as the most extreme ones, which mean the same.
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 1;
    if (PySlice_Unpack(term.ptr(), &start, &stop, &step) == 0) return Slice(start, stop, step);
    if (step != 0) throw nb::python_error();
    // The core reports a zero step, in its turn among other faults.
    PyErr_Clear();
    return Slice({}, {}, 0);
  }
  if (nb::isinstance<IndexArray>(term)) return nb::cast<IndexArray>(term);
  if (nb::cast<std::string>(term.attr("dtype").attr("kind")) != "b") return CopyIndices(term);
  const ArrayBuffer buffer(term, /*writable=*/false);
  const ArrayRef mask = buffer.AsBytes();
  return internal::MaskFromBytes(mask.data, mask.shape);
}

void Check(const absl::Status& status) {
  if (status.ok()) return;
  RaiseIfFromPython(status);
  const std::string message(status.message());
  const nb::object text =
      nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  PyErr_SetObject(ExceptionFor(status.code()).ptr(), text.ptr());
  throw nb::python_error();
}

void RunReleased(absl::FunctionRef<absl::Status()> work) {
  absl::Status status;
  {
    const ReleaseGil released;
    const InterruptScope scope([] {
      if (IsAbandoned()) return absl::CancelledError();
      // Python runs handlers only on its main thread, so the others need not wait for the GIL.
      if (!internal::IsMainThread()) return absl::OkStatus();
      const AcquireGil gil;
      return PyErr_CheckSignals() == 0 ? absl::OkStatus() : absl::CancelledError();
    });
    status = work();
  }
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  Check(status);
}

nb::tuple ToTuple(IndexSpan values) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(values)));
  if (!tuple.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < values.size(); ++i)
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(values[i]).release().ptr());
  return tuple;
}

nb::object FromCoreArray(const Array& array) {
  if (!array.dtype().is_variable_length()) return nb::cast(array);
  nb::list strings;
  const absl::Span<const std::string_view> texts = Unwrap(array.Values<std::string_view>());
  for (const std::string_view text : texts) strings.append(nb::bytes(text.data(), text.size()));
  return strings;
}

nlohmann::json FromJsonText(const std::string& text) { return Unwrap(internal::ParseJson(text)); }

ArrayBuffer::ArrayBuffer(nb::handle array, bool writable) {
  // Not asking for a format lets NumPy export times too.
  if (PyObject_GetBuffer(array.ptr(), &buffer_, writable ? PyBUF_STRIDED : PyBUF_STRIDED_RO) != 0)
    throw nb::python_error();
}

ArrayRef ArrayBuffer::As(const DataType& dtype) const {
  if (dtype.item_size() != buffer_.itemsize)
    throw nb::type_error("the array's elements have the wrong size");
  return {dtype, static_cast<std::byte*>(buffer_.buf),
          RankVector<Index>(buffer_.shape, buffer_.shape + buffer_.ndim),
          RankVector<Index>(buffer_.strides, buffer_.strides + buffer_.ndim)};
}

ArrayRef ArrayBuffer::AsBytes() const {
  return As({{}, DataType::Kind::kRecord, buffer_.itemsize});
}

IndexArray ToIndexArray(nb::handle array) { return Unwrap(CopyIndices(array)); }

Selection ToSelection(int mode, const nb::list& terms) {
  std::vector<Term> converted;
  converted.reserve(terms.size());
  for (const nb::handle term : terms) converted.push_back(ToTerm(term));
  return Selection().Then(static_cast<Selection::Mode>(mode), std::move(converted));
}

std::vector<DimensionId> ToIds(const std::vector<DimensionName>& names) {
  std::vector<DimensionId> ids;
  ids.reserve(names.size());
  for (const DimensionName& name : names)
    ids.push_back(std::visit([](const auto& value) { return DimensionId(value); }, name));
  return ids;
}

}  // namespace ixform::python

NB_MODULE(_core, module) {
  // Views may be alive in other threads or in modules when the interpreter ends.
  nanobind::set_leak_warnings(false);
  ixform::python::RegisterExitHandlers();
  ixform::python::BindTransform(module);
  ixform::python::BindPlan(module);
  ixform::python::BindPickling(module);
  ixform::python::BindView(module);
  ixform::python::BindContext(module);
  ixform::python::BindGroups(module);
  ixform::python::BindCopying(module);
  ixform::python::BindOpening(module);
  ixform::python::BindWriting(module);
  ixform::python::BindComputed(module);
  ixform::python::BindLoading(module);
  ixform::python::BindSparse(module);
  ixform::python::BindCodecs(module);
  ixform::python::BindStores(module);
  ixform::python::BindDatasets(module);
}
