#include "python/bindings/exceptions.h"

#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "python/bindings/gil.h"

namespace ixform::python {
namespace {

namespace nb = nanobind;

constexpr std::string_view kPayload = "ixform/python-exception";

struct Owner {
  explicit Owner(nb::object raised) : exception(std::move(raised)) {}

  nb::object exception;

  // Longer than what a cord keeps inside itself, so that it never makes a copy in place of this.
  std::byte padding[16] = {};
};

}  // namespace

absl::Status FromPythonError(const nb::python_error& error, absl::StatusCode code) {
  absl::Status status(code,
                      absl::StrCat("its Python code raised ", nb::type_name(error.type()).c_str()));
  // A cord of outside memory is shared and never copied, so it can own the exception.
  const auto owner = ShareWithThreads<Owner>(nb::borrow(error.value()));
  const std::string_view bytes(reinterpret_cast<const char*>(owner.get()), sizeof(Owner));
  status.SetPayload(kPayload, absl::MakeCordFromExternal(bytes, [owner] {}));
  return status;
}

void RaiseIfFromPython(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kPayload);
  const std::optional<std::string_view> bytes = payload ? payload->TryFlat() : std::nullopt;
  if (!bytes) return;
  const nb::handle exception = reinterpret_cast<const Owner*>(bytes->data())->exception;
  const std::string message(status.message());
  const nb::object note =
      nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  // A codec that could not be made raises one exception at every read. Python 3.10 has no notes.
  if (nb::hasattr(exception, "add_note") && !nb::hasattr(exception, "__notes__"))
    exception.attr("add_note")(note);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

}  // namespace ixform::python
