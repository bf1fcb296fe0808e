#include "ixform/storage/compute/steps.h"

#include <algorithm>

#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status CheckNotEncoded(const View& view, std::string_view step) {
  const std::string& location = view.info().location;
  IXFORM_ASSIGN_OR_RETURN(const Encoding encoding, At(FindEncoding(DeriveInfo(view, "")), step));
  if (!encoding.is_encoded()) return absl::OkStatus();
  return InvalidArgument(step, ": the numbers of ", location.empty() ? "the array" : location,
                         " stand for other values, by its ", encoding.FindDifference({}),
                         "; use decode_cf() for the values, or raw() for the stored numbers");
}

SourceInfo DescribeComputed(const View& view, std::string_view step) {
  SourceInfo info = DeriveInfo(view, std::string(step));
  info.fill_value = nullptr;
  info.is_raw = false;
  info.read_only_reason = absl::StrCat("its elements are computed by ", step);
  Encoding::EraseFrom(info.attributes);
  ForgetStoredBooleans(info.attributes);
  return info;
}

void ForgetStoredBooleans(Attributes& attributes) {
  if (attributes["dtype"] == "bool") attributes.Erase("dtype");
}

Json NumberToJson(const ConstArrayRef& number) {
  if (IsReal(number.dtype)) return LoadReal(number.dtype, number.data);
  const Wide value = LoadInteger(number.dtype, number.data);
  if (number.dtype.kind() == Kind::kBool) return value != 0;
  const auto signed_value = static_cast<int64_t>(value);
  return value == signed_value ? Json(signed_value) : Json(static_cast<uint64_t>(value));
}

Json RecordOperand(const Operand& operand, Recipe& recipe) {
  const absl::StatusOr<View> view = operand.internal_view();
  if (!view.ok()) return nullptr;
  if (operand.internal_is_number())
    return NumberToJson(view->info().memory.value_or(ConstArrayRef()));
  recipe.members.push_back(*view);
  return nullptr;
}

absl::StatusOr<Operand> ToOperand(const Json& value, std::string_view name) {
  if (value.is_boolean()) return Operand(value.get<bool>());
  if (value.is_number_unsigned() && value.get<int64_t>() < 0) return Operand(value.get<uint64_t>());
  if (value.is_number_integer()) return Operand(value.get<int64_t>());
  if (value.is_number()) return Operand(value.get<double>());
  RankVector<Index> shape;
  Json level = Json::array({value});
  while (!level.empty() && level[0].is_array()) {
    shape.push_back(static_cast<Index>(level[0].size()));
    Json next = Json::array();
    for (const Json& list : level) {
      if (!list.is_array() || list.size() != level[0].size())
        return InvalidArgument("the lists in the ", name, " differ in length");
      next.insert(next.end(), list.begin(), list.end());
    }
    level = std::move(next);
  }
  if (!std::ranges::all_of(level, &Json::is_number))
    return InvalidArgument("the ", name, " is ", Brief(value), ", not a number or a list of them");
  if (std::ranges::all_of(level, &Json::is_number_integer))
    return Operand(MakeArrayRef(level.get<std::vector<int64_t>>().data(), shape));
  return Operand(MakeArrayRef(level.get<std::vector<double>>().data(), shape));
}

}  // namespace ixform::internal
