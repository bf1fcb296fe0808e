#include "ixform/storage/compute/view_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "ixform/storage/arithmetic.h"
#include "ixform/storage/compute/call_text.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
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

absl::StatusOr<std::optional<Operand>> OptionalOperand(const Json& given, std::string_view name) {
  if (Member(given, name).is_null()) return std::nullopt;
  IXFORM_ASSIGN_OR_RETURN(const Operand operand, ToOperand(Member(given, name), name));
  return std::optional(operand);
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
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Operand> constants,
                          OptionalOperand(given, "constant_values"));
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

absl::StatusOr<View> ClipStep(const View& view, const Json& given) {
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Operand> low, OptionalOperand(given, "low"));
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Operand> high, OptionalOperand(given, "high"));
  return Clip(view, low, high);
}

absl::StatusOr<ReduceOptions> ToReduceOptions(const Json& given) {
  const Json skipna = given.value("skipna", Json(false));
  const Json keepdims = given.value("keepdims", Json(false));
  const Json ddof = given.value("ddof", Json(0));
  if (!skipna.is_boolean() || !keepdims.is_boolean())
    return InvalidArgument("skipna and keepdims are True or False");
  if (!ddof.is_number()) return InvalidArgument("ddof is ", Brief(ddof), ", not a number");
  return ReduceOptions{skipna.get<bool>(), keepdims.get<bool>(), ddof.get<double>()};
}

// Only a variance and a deviation have the last, ddof.
absl::StatusOr<Json> BindReduction(const TextStep& step, Statistic statistic,
                                   absl::Span<const std::string_view> names) {
  if (statistic != Statistic::kVar && statistic != Statistic::kStd) names.remove_suffix(1);
  return step.Bind(names);
}

absl::StatusOr<View> ReduceStep(const View& view, const TextStep& step, Statistic statistic) {
  IXFORM_ASSIGN_OR_RETURN(const Json given,
                          BindReduction(step, statistic, {"axis", "skipna", "keepdims", "ddof"}));
  IXFORM_ASSIGN_OR_RETURN(const ReduceOptions options, ToReduceOptions(given));
  const Json& axis = Member(given, "axis");
  if (axis.is_null()) return view.Reduce(statistic, {}, options);
  std::vector<DimensionId> axes;
  for (const Json& entry : axis) {
    IXFORM_ASSIGN_OR_RETURN(DimensionId id, ToAxis(entry));
    axes.push_back(std::move(id));
  }
  return view.Reduce(statistic, axes, options);
}

// Takes the reduction that follows off `rest`.
absl::StatusOr<View> GroupByStep(const View& view, const TextStep& step, std::string_view& rest) {
  IXFORM_ASSIGN_OR_RETURN(const Json given, step.Bind({"keys", "axis"}));
  IXFORM_ASSIGN_OR_RETURN(const Operand keys, ToOperand(Member(given, "keys"), "keys"));
  IXFORM_ASSIGN_OR_RETURN(const DimensionId axis, ToAxis(given.value("axis", Json(0))));
  IXFORM_ASSIGN_OR_RETURN(const GroupedView grouped, view.GroupBy(keys, axis));
  if (!rest.starts_with('.')) return InvalidArgument("a reduction must follow, such as .mean()");
  IXFORM_ASSIGN_OR_RETURN(const TextStep reduction, ConsumeStep(rest));
  IXFORM_ASSIGN_OR_RETURN(const Statistic statistic, ParseStatistic(reduction.name));
  IXFORM_ASSIGN_OR_RETURN(const Json chosen,
                          BindReduction(reduction, statistic, {"skipna", "ddof"}));
  IXFORM_ASSIGN_OR_RETURN(const ReduceOptions options, ToReduceOptions(chosen));
  return grouped.Reduce(statistic, options);
}

struct ComputedStep {
  std::string_view name;
  std::vector<std::string_view> arguments;
  absl::StatusOr<View> (*apply)(const View&, const Json&);
};

const ComputedStep* FindStep(std::string_view name) {
  static const auto* const steps = new std::vector<ComputedStep>{
      {"astype", {"dtype"}, AsTypeStep},
      {"rescale", {"scale", "offset", "dtype"}, RescaleStep},
      {"decode_cf", {}, [](const View& view, const Json& /*given*/) { return view.DecodeCf(); }},
      {"raw", {}, [](const View& view, const Json& /*given*/) { return view.Raw(); }},
      {"clip", {"low", "high"}, ClipStep},
      {"pad", {"width", "mode", "constant_values"}, PadStep},
      {"roll", {"shift", "axis"}, RollStep},
      {"windows", {"size", "axis"}, WindowsStep},
      {"downsample", {"factors", "method"}, DownsampleStep}};
  const auto found = std::ranges::find(*steps, name, &ComputedStep::name);
  return found != steps->end() ? &*found : nullptr;
}

bool StartsWithComputedStep(std::string_view text) {
  if (!text.starts_with('.')) return false;
  text = absl::StripLeadingAsciiWhitespace(text.substr(1));
  const std::string_view name =
      text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
  return FindStep(name) != nullptr || name == "groupby" || ParseStatistic(name).ok();
}

absl::StatusOr<View> ApplyComputed(const View& view, const TextStep& step, std::string_view& rest) {
  if (!step.text.ends_with(')')) return InvalidArgument("expected '(' after its name");
  if (step.name == "groupby") return GroupByStep(view, step, rest);
  if (const ComputedStep* known = FindStep(step.name)) {
    IXFORM_ASSIGN_OR_RETURN(const Json given, step.Bind(known->arguments));
    return known->apply(view, given);
  }
  IXFORM_ASSIGN_OR_RETURN(const Statistic statistic, ParseStatistic(step.name));
  return ReduceStep(view, step, statistic);
}

}  // namespace

absl::Status TextCursor::CountStep() {
  if (++steps <= kMaxSteps) return absl::OkStatus();
  return InvalidArgument("the selection is past the limit of ", kMaxSteps, " computed steps");
}

absl::StatusOr<Selection> TextCursor::ParseSelection(std::string_view part) const {
  return Selection::Parse(absl::StrCat(std::string(part.data() - whole.data(), ' '), part), load);
}

bool StartsWithMask(std::string_view text) {
  if (!text.starts_with('[')) return false;
  const auto is_in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  int depth = 0;
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    // The name of a file, or a label, may have any letters.
    if (text[i] == '@' || text[i] == '\'' || text[i] == '"') return false;
    if (text[i] == '[') ++depth;
    if (text[i] == ']' && --depth == 0) return false;
    if (text[i] == 'v' && !is_in_name(text[i - 1]) && !is_in_name(text[i + 1])) return true;
  }
  return false;
}

absl::StatusOr<View> ApplySteps(View view, TextCursor& text) {
  std::string_view& rest = text.rest;
  while (true) {
    const std::string_view start = rest = absl::StripLeadingAsciiWhitespace(rest);
    while ((rest.starts_with('[') || rest.starts_with('.')) && !StartsWithComputedStep(rest) &&
           !StartsWithMask(rest)) {
      // The parser of selections says best what is wrong with one.
      if (!ConsumeStep(rest).ok()) rest = start.substr(start.size());
    }
    IXFORM_ASSIGN_OR_RETURN(const Selection selection,
                            text.ParseSelection(start.substr(0, start.size() - rest.size())));
    IXFORM_ASSIGN_OR_RETURN(view, view.Select(selection));
    if (!StartsWithComputedStep(rest)) return view;
    IXFORM_RETURN_IF_ERROR(text.CountStep());
    IXFORM_ASSIGN_OR_RETURN(const TextStep step, ConsumeStep(rest));
    IXFORM_ASSIGN_OR_RETURN(view, At(ApplyComputed(view, step, rest), step.name));
  }
}

}  // namespace ixform::internal
