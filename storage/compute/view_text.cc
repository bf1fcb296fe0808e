// Chains in text, whose steps are selections and computed views.

#include <algorithm>

#include "ixform/storage/compute/call_text.h"
#include "ixform/storage/view.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr int kMaxSteps = 1000;

absl::StatusOr<Index> ToIndex(const Json& value, std::string_view name) {
  if (value.is_number_integer()) return value.get<Index>();
  if (value.is_null()) return InvalidArgument("the ", name, " is missing");
  return InvalidArgument("the ", name, " is ", Brief(value), ", not an integer");
}

absl::StatusOr<DimensionId> ToAxis(const Json& value) {
  if (value.is_string()) return DimensionId(ToText(value));
  IXFORM_ASSIGN_OR_RETURN(const Index axis, ToIndex(value, "axis"));
  if (axis != static_cast<int>(axis)) return OutOfRange("there is no dimension ", axis);
  return DimensionId(static_cast<int>(axis));
}

absl::StatusOr<DataType> ToType(const Json& value) {
  if (value == "float") return DataType::Of<double>();
  if (value == "int") return DataType::Of<int64_t>();
  if (!value.is_string()) return InvalidArgument("the dtype is ", Brief(value), ", not a name");
  return DataType::Parse(ToText(value));
}

// A number, or nested lists of numbers.
absl::StatusOr<Operand> ToOperand(const Json& value, std::string_view name) {
  if (value.is_boolean()) return Operand(value.get<bool>());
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

// One entry for each dimension, from a list of them or from an object with some by label.
absl::StatusOr<Json> ByDimension(const View& view, const Json& value, const Json& otherwise) {
  if (value.is_array()) return value;
  Json entries(view.rank(), value.is_object() ? otherwise : value);
  if (!value.is_object()) return entries;
  for (const auto& [label, entry] : value.items()) {
    IXFORM_ASSIGN_OR_RETURN(const int d, view.domain().Find(label));
    entries[d] = entry;
  }
  return entries;
}

absl::StatusOr<View> AsTypeStep(const View& view, const Json& given) {
  IXFORM_ASSIGN_OR_RETURN(const DataType dtype, ToType(Member(given, "dtype")));
  return view.AsType(dtype);
}

absl::StatusOr<View> RescaleStep(const View& view, const Json& given) {
  IXFORM_ASSIGN_OR_RETURN(const Operand scale, ToOperand(Member(given, "scale"), "scale"));
  IXFORM_ASSIGN_OR_RETURN(const Operand offset,
                          ToOperand(given.value("offset", Json(0)), "offset"));
  std::optional<DataType> dtype;
  if (!Member(given, "dtype").is_null()) {
    IXFORM_ASSIGN_OR_RETURN(dtype, ToType(given["dtype"]));
  }
  return view.Rescale(scale, offset, dtype);
}

absl::StatusOr<View> DecodeCfStep(const View& view, const Json& /*given*/) {
  return view.DecodeCf();
}

absl::StatusOr<View> PadStep(const View& view, const Json& given) {
  Json width = Member(given, "width");
  // As in NumPy, two numbers are the two ends of every dimension.
  if (width.is_array() && width.size() == 2 && width[0].is_number()) width = Json::array({width});
  if (width.is_array() && width.size() > 2 && width[0].is_number())
    return InvalidArgument("the width is ", Brief(width), ", not a number, a pair or pairs");
  IXFORM_ASSIGN_OR_RETURN(const Json entries, ByDimension(view, width, 0));
  std::vector<PadWidth> widths;
  for (const Json& entry : entries) {
    if (entry.empty() || entry.size() > 2)
      return InvalidArgument("the width ", Brief(entry), " is not a number or a pair");
    IXFORM_ASSIGN_OR_RETURN(const Index before, ToIndex(entry.front(), "width"));
    IXFORM_ASSIGN_OR_RETURN(const Index after, ToIndex(entry.back(), "width"));
    widths.push_back({before, after});
  }
  IXFORM_ASSIGN_OR_RETURN(const PadMode mode,
                          ParsePadMode(ToText(given.value("mode", Json("constant")))));
  IXFORM_ASSIGN_OR_RETURN(const Operand constants,
                          ToOperand(given.value("constant_values", Json(0)), "constant_values"));
  return view.Pad(widths, mode, constants);
}

absl::StatusOr<View> RollStep(const View& view, const Json& given) {
  IXFORM_ASSIGN_OR_RETURN(const Index shift, ToIndex(Member(given, "shift"), "shift"));
  IXFORM_ASSIGN_OR_RETURN(const DimensionId axis, ToAxis(Member(given, "axis")));
  return view.Roll(shift, axis);
}

absl::StatusOr<View> WindowsStep(const View& view, const Json& given) {
  IXFORM_ASSIGN_OR_RETURN(const Index size, ToIndex(Member(given, "size"), "size"));
  IXFORM_ASSIGN_OR_RETURN(const DimensionId axis, ToAxis(Member(given, "axis")));
  return view.Windows(size, axis);
}

absl::StatusOr<View> DownsampleStep(const View& view, const Json& given) {
  IXFORM_ASSIGN_OR_RETURN(const Json entries, ByDimension(view, Member(given, "factors"), 1));
  std::vector<Index> factors;
  for (const Json& entry : entries) {
    IXFORM_ASSIGN_OR_RETURN(factors.emplace_back(), ToIndex(entry, "factor"));
  }
  IXFORM_ASSIGN_OR_RETURN(const DownsampleMethod method,
                          ParseDownsampleMethod(ToText(given.value("method", Json("mean")))));
  return view.Downsample(factors, method);
}

struct ComputedStep {
  std::string_view name;
  std::vector<std::string_view> arguments;
  absl::StatusOr<View> (*apply)(const View&, const Json&);
};

const ComputedStep* FindStep(std::string_view text) {
  static const auto* const steps =
      new std::vector<ComputedStep>{{".astype", {"dtype"}, AsTypeStep},
                                    {".rescale", {"scale", "offset", "dtype"}, RescaleStep},
                                    {".decode_cf", {}, DecodeCfStep},
                                    {".pad", {"width", "mode", "constant_values"}, PadStep},
                                    {".roll", {"shift", "axis"}, RollStep},
                                    {".windows", {"size", "axis"}, WindowsStep},
                                    {".downsample", {"factors", "method"}, DownsampleStep}};
  for (const ComputedStep& step : *steps) {
    if (text.starts_with(step.name)) return &step;
  }
  return nullptr;
}

// Where the next computed step begins. Names of files and labels may look like one.
size_t FindComputed(std::string_view text, size_t position) {
  for (int brackets = 0; position < text.size(); ++position) {
    const char next = text[position];
    if (next == '[') ++brackets;
    if (next == ']') --brackets;
    if (brackets != 0) continue;
    if (next == '.' && FindStep(text.substr(position)) != nullptr) return position;
    if (next == '\'' || next == '"')
      position = std::min(text.find(next, position + 1), text.size() - 1);
  }
  return text.size();
}

absl::StatusOr<View> ApplyChain(View view, std::string_view text,
                                const Selection::ArrayLoader& load) {
  for (size_t position = 0, steps = 0; steps <= kMaxSteps; ++steps) {
    const size_t end = FindComputed(text, position);
    // The spaces make a message count its characters from the start of the whole text.
    const std::string spaced =
        absl::StrCat(std::string(position, ' '), text.substr(position, end - position));
    IXFORM_ASSIGN_OR_RETURN(const Selection selection, Selection::Parse(spaced, load));
    IXFORM_ASSIGN_OR_RETURN(view, view.Select(selection));
    if (end == text.size()) return view;
    const ComputedStep& step = *FindStep(text.substr(end));
    std::string_view rest = text.substr(end + step.name.size());
    const std::string_view name = step.name.substr(1);
    IXFORM_ASSIGN_OR_RETURN(const Json given, At(ConsumeArguments(rest, step.arguments), name));
    IXFORM_ASSIGN_OR_RETURN(view, At(step.apply(view, given), name));
    position = text.size() - rest.size();
  }
  return InvalidArgument("the selection is past the limit of ", kMaxSteps, " computed steps");
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> View::Select(std::string_view text, const Selection::ArrayLoader& load) const {
  return internal::NoThrow([&] { return internal::ApplyChain(*this, text, load); });
}

}  // namespace ixform
