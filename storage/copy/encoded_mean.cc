#include "ixform/storage/copy/encoded_mean.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ixform/storage/arithmetic.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The missing values as single elements of the type `meant`. The first is the one that is written.
std::vector<View> MissingElements(const Encoding& encoding, const DataType& stored,
                                  const DataType& meant) {
  std::vector<Json> numbers = encoding.also_missing;
  if (!encoding.fill.is_null()) numbers.insert(numbers.begin(), encoding.fill);
  std::vector<View> elements;
  for (const Json& number : numbers) {
    const std::optional<Wide> whole = IsReal(stored) ? std::nullopt : ToInteger(number);
    std::byte bytes[sizeof(double)];
    const auto store = [&](const DataType& type) {
      return whole ? StoreInteger(type, *whole, bytes) : StoreReal(type, number, bytes);
    };
    // A number that is no value of the type marks nothing.
    if (!store(stored) && !store(meant)) continue;
    const absl::StatusOr<View> element = Full({}, ConstArrayRef{meant, bytes, {}, {}}, meant);
    if (element.ok()) elements.push_back(*element);
  }
  return elements;
}

// A value beside `element`, for a mean that would pass for missing.
absl::StatusOr<View> JustAbove(const View& element) {
  const DataType& dtype = element.dtype();
  if (IsInteger(dtype)) return element + 1;
  // The coarsest of the types' steps, and the least number that float16 has.
  const double step = dtype.item_size() == 2 ? 0x1p-7 : std::numeric_limits<float>::epsilon();
  return element + Compute(Ufunc::kMaximum, {Compute(Ufunc::kAbsolute, {element}) * step, 0x1p-24});
}

absl::StatusOr<View> MeanOfBlocks(const absl::StatusOr<View>& view, IndexSpan factors) {
  IXFORM_RETURN_IF_ERROR(view.status());
  IXFORM_ASSIGN_OR_RETURN(const View doubles, view->AsType(DataType::Of<double>()));
  return doubles.Downsample(factors, DownsampleMethod::kMean);
}

absl::StatusOr<View> MeanOfPresent(const View& numbers, IndexSpan factors,
                                   const std::vector<View>& missing) {
  const DataType& dtype = numbers.dtype();
  absl::StatusOr<View> present = Compute(Ufunc::kEqual, {numbers, numbers});
  for (const View& element : missing)
    present = present & Compute(Ufunc::kNotEqual, {numbers, element});
  const absl::StatusOr<View> share = MeanOfBlocks(present, factors);
  const absl::StatusOr<View> has_any = share > 0;
  absl::StatusOr<View> mean =
      MeanOfBlocks(Where(present, numbers, 0), factors) / Where(has_any, share, 1);
  if (IsInteger(dtype)) mean = Compute(Ufunc::kRint, {mean});
  IXFORM_RETURN_IF_ERROR(mean.status());
  mean = mean->AsType(dtype);
  for (const View& element : missing)
    mean = Where(Compute(Ufunc::kEqual, {mean, element}), JustAbove(element), mean);
  return Where(has_any, mean, missing[0]);
}

}  // namespace

std::optional<Encoding> EncodingForMeans(Attributes attributes, const DataType& dtype) {
  if (!IsInteger(dtype) && !IsReal(dtype)) return std::nullopt;
  const size_t count = attributes.size();
  for (const char* name : {"scale_factor", "add_offset"}) attributes.Erase(name);
  const bool is_scaled = attributes.size() < count;
  const absl::StatusOr<Encoding> encoding = Encoding::Of(attributes, dtype);
  if (!encoding.ok()) return std::nullopt;
  if (!is_scaled && !encoding->is_unsigned && encoding->missing().is_null()) return std::nullopt;
  return *encoding;
}

absl::StatusOr<View> DownsampleEncoded(const View& view, IndexSpan factors,
                                       const Encoding& encoding) {
  const DataType& stored = view.dtype();
  DataType meant = stored;
  if (encoding.is_unsigned)
    meant = {{}, *encoding.is_unsigned ? Kind::kUint : Kind::kInt, stored.item_size()};
  IXFORM_ASSIGN_OR_RETURN(const View raw, view.Raw());
  IXFORM_ASSIGN_OR_RETURN(const View numbers, raw.AsType(meant));
  const std::vector<View> missing = MissingElements(encoding, stored, meant);
  IXFORM_ASSIGN_OR_RETURN(const View mean,
                          missing.empty() ? numbers.Downsample(factors, DownsampleMethod::kMean)
                                          : MeanOfPresent(numbers, factors, missing));
  return mean.AsType(stored);
}

}  // namespace ixform::internal
