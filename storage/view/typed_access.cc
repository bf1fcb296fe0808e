// Reads and writes whose element type is the caller's, and need not be the stored one.

#include "ixform/storage/element/convert.h"
#include "ixform/storage/view.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

absl::Status View::CheckCount(size_t count) const {
  IXFORM_ASSIGN_OR_RETURN(const Index wanted, domain().CountElements());
  if (std::cmp_equal(count, wanted)) return absl::OkStatus();
  return internal::InvalidArgument("the view has shape ", internal::Tuple(shape()), " and so ",
                                   wanted, " elements, but the span has ", count);
}

absl::Status View::ReadExactly(const ArrayRef& target) const {
  if (target.dtype == dtype()) return ReadInto(target);
  return internal::NoThrow([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const Array stored, Read());
    IXFORM_ASSIGN_OR_RETURN(const Array converted, internal::Convert(stored.ref(), target.dtype));
    return internal::CopyArray(converted.ref(), target);
  });
}

absl::Status View::WriteConverted(const ConstArrayRef& values) const {
  if (values.dtype == dtype()) return Write(values);
  return internal::NoThrow([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const Array converted, internal::Convert(values, dtype()));
    return Write(converted.ref());
  });
}

absl::StatusOr<View> View::Select(std::string_view text) const {
  IXFORM_ASSIGN_OR_RETURN(const Selection selection, Selection::Parse(text));
  return Select(selection);
}

}  // namespace ixform
