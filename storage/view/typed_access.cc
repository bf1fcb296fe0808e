// Reads whose element type is the caller's, and need not be the stored one.

#include <cmath>

#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::Kind;

// A complex number's parts are taken one by one.
DataType RealPart(const DataType& type) {
  return type.kind() == Kind::kComplex ? internal::PartOf(type) : type;
}

// As in NumPy, except that no floating-point type holds every integer of 64 bits.
bool HoldsEveryValue(const DataType& to, const DataType& from) {
  if (!internal::IsNumeric(from)) return false;
  if (internal::IsInteger(from) && from.item_size() == 8) return false;
  return internal::ResultType(from, to) == to;
}

// Convert has refused every loss but rounding. A long double holds any 64-bit integer.
absl::Status CheckNotRounded(const Array& stored, const Array& converted) {
  const DataType from = RealPart(stored.dtype());
  const DataType to = RealPart(converted.dtype());
  if (!internal::IsReal(to)) return absl::OkStatus();
  const Index parts = from != stored.dtype() && to != converted.dtype() ? 2 : 1;
  RankVector<Index> position(stored.shape().size(), 0);
  for (Index i = 0, count = stored.num_elements(); i < count; ++i) {
    for (Index part = 0; part < parts; ++part) {
      const std::byte* in =
          stored.data() + i * stored.dtype().item_size() + part * from.item_size();
      const long double exact = internal::IsReal(from)
                                    ? static_cast<long double>(internal::LoadReal(from, in))
                                    : static_cast<long double>(internal::LoadInteger(from, in));
      const double held = internal::LoadReal(
          to, converted.data() + i * converted.dtype().item_size() + part * to.item_size());
      if (held == exact || std::isnan(held)) continue;
      return internal::InvalidArgument("the ", stored.dtype().name(), " at ",
                                       internal::Tuple(position), " is not a value of ",
                                       converted.dtype().name(), "; use AsType to round it");
    }
    internal::Advance(absl::MakeSpan(position), stored.shape());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status View::CheckCount(size_t count) const {
  IXFORM_ASSIGN_OR_RETURN(const Index wanted, domain().CountElements());
  if (std::cmp_equal(count, wanted)) return absl::OkStatus();
  return internal::InvalidArgument("the view has shape ", internal::Tuple(shape()), " and so ",
                                   wanted, " elements, but the span has ", count);
}

absl::Status View::ReadExactly(const ArrayRef& target) const {
  if (target.dtype == dtype()) return ReadInto(target);
  if (HoldsEveryValue(target.dtype, dtype())) {
    IXFORM_ASSIGN_OR_RETURN(const View converted, AsType(target.dtype));
    return converted.ReadInto(target);
  }
  return internal::NoThrow([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const Array stored, Read());
    IXFORM_ASSIGN_OR_RETURN(const Array converted, internal::Convert(stored.ref(), target.dtype));
    IXFORM_RETURN_IF_ERROR(CheckNotRounded(stored, converted));
    return internal::CopyArray(converted.ref(), target);
  });
}

absl::StatusOr<View> View::Select(std::string_view text) const { return Select(text, {}); }

}  // namespace ixform
