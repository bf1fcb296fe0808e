// What the package's _values module prepares for a write.

#pragma once

#include <optional>

#include "ixform/storage/view.h"
#include "python/bindings/support.h"

namespace ixform::python {

// `values` is a View, an Array, or a NumPy array of the type that is named. With no name, that is
// the target's type.
class Values {
 public:
  Values(const View& target, nb::handle values, const std::string& type_name);

  // Calls `use` with the View or the ConstArrayRef. It needs no GIL.
  auto Visit(auto use) const { return view_ != nullptr ? use(*view_) : use(array_); }

  const ConstArrayRef& array() const { return array_; }

 private:
  const View* view_ = nullptr;
  std::optional<ArrayBuffer> buffer_;
  ConstArrayRef array_;
};

inline Values::Values(const View& target, nb::handle values, const std::string& type_name) {
  if (nb::isinstance<View>(values)) {
    view_ = nb::inst_ptr<View>(values);
  } else if (nb::isinstance<Array>(values)) {
    array_ = nb::inst_ptr<Array>(values)->ref();
  } else {
    const DataType dtype = type_name.empty() ? target.dtype() : Unwrap(DataType::Parse(type_name));
    if (dtype.is_variable_length()) throw nb::type_error("text must come as an Array");
    array_ = buffer_.emplace(values, /*writable=*/false).As(dtype);
  }
}

}  // namespace ixform::python
