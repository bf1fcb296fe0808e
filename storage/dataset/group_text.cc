// Chains in text, whose steps are those of a dataset.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "ixform/storage/compute/call_text.h"
#include "ixform/storage/groups.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr int kMostGroupSteps = 100;

// The keywords of a call, and the entries of a dict before them, which may have any name.
absl::StatusOr<std::vector<TextStep::Keyword>> ListTerms(const TextStep& step) {
  std::vector<TextStep::Keyword> terms;
  for (const Json& given : step.positional) {
    if (!given.is_object()) return InvalidArgument("it takes name=value, not ", Brief(given));
    for (const auto& [name, value] : given.items()) terms.push_back({name, value});
  }
  terms.insert(terms.end(), step.keywords.begin(), step.keywords.end());
  return terms;
}

// The start, the stop and the step, if it is a slice.
const Json* PartsOfSlice(const Json& given) {
  const Json& parts = Member(given, "slice");
  return parts.is_array() && parts.size() == 3 ? &parts : nullptr;
}

bool IsIndex(const Json& given) {
  return given.is_number_integer() && !(given.is_number_unsigned() && given.get<Index>() < 0);
}

absl::StatusOr<std::optional<Index>> ToOptionalIndex(const Json& given) {
  if (given.is_null()) return std::nullopt;
  if (IsIndex(given)) return given.get<Index>();
  return InvalidArgument(Brief(given), " is not an integer");
}

absl::StatusOr<Term> ToPositions(const Json& given, const Selection::ArrayLoader& load) {
  if (IsIndex(given)) return Term(given.get<Index>());
  if (load && ToText(given).starts_with('@')) return load(ToText(given).substr(1));
  if (given.is_array() && std::ranges::all_of(given, IsIndex))
    return Indices(given.get<std::vector<Index>>());
  if (given.is_array() && std::ranges::all_of(given, &Json::is_boolean))
    return Mask(given.get<std::vector<bool>>());
  const Json* parts = PartsOfSlice(given);
  if (parts == nullptr) return InvalidArgument(Brief(given), " is not an index, a slice or a list");
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Index> start, ToOptionalIndex((*parts)[0]));
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Index> stop, ToOptionalIndex((*parts)[1]));
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Index> step, ToOptionalIndex((*parts)[2]));
  return Term(Slice(start, stop, step.value_or(1)));
}

absl::StatusOr<CoordinateValue> ToCoordinateValue(const Json& given) {
  if (IsIndex(given)) return CoordinateValue(given.get<int64_t>());
  if (given.is_number()) return CoordinateValue(given.get<double>());
  if (given.is_string()) return CoordinateValue(ToText(given));
  return InvalidArgument(Brief(given), " is not a number, a text or a date");
}

absl::StatusOr<CoordinateTerm> ToCoordinateTerm(const std::string& name, const Json& given) {
  if (const Json* parts = PartsOfSlice(given)) {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Index> step, ToOptionalIndex((*parts)[2]));
    Between range{.step = step.value_or(1)};
    for (const int end : {0, 1}) {
      if ((*parts)[end].is_null()) continue;
      IXFORM_ASSIGN_OR_RETURN((end == 0 ? range.from : range.to), ToCoordinateValue((*parts)[end]));
    }
    return CoordinateTerm{name, std::move(range)};
  }
  if (!given.is_array()) {
    IXFORM_ASSIGN_OR_RETURN(CoordinateValue value, ToCoordinateValue(given));
    return CoordinateTerm{name, std::move(value)};
  }
  OneOf list;
  for (const Json& entry : given) {
    IXFORM_ASSIGN_OR_RETURN(list.values.emplace_back(), ToCoordinateValue(entry));
  }
  return CoordinateTerm{name, std::move(list)};
}

absl::StatusOr<Group> IselStep(const Group& group, const TextStep& step,
                               const Selection::ArrayLoader& load) {
  IXFORM_ASSIGN_OR_RETURN(const auto given, ListTerms(step));
  std::vector<std::pair<std::string, Term>> terms;
  for (const auto& [name, value] : given) {
    IXFORM_ASSIGN_OR_RETURN(Term term, At(ToPositions(value, load), name));
    terms.emplace_back(name, std::move(term));
  }
  return group.Isel(terms);
}

absl::StatusOr<Group> SelStep(const Group& group, const TextStep& step) {
  IXFORM_ASSIGN_OR_RETURN(const auto given, ListTerms(step));
  std::vector<CoordinateTerm> terms;
  Match match = Match::kExact;
  for (const auto& [name, value] : given) {
    if (name != "method") {
      IXFORM_ASSIGN_OR_RETURN(terms.emplace_back(), At(ToCoordinateTerm(name, value), name));
    } else if (value == "nearest") {
      match = Match::kNearest;
    } else if (!value.is_null()) {
      return InvalidArgument("the method is ", Brief(value), ", not \"nearest\"");
    }
  }
  return group.Sel(terms, match);
}

// From one name or a list of them.
absl::StatusOr<std::vector<std::string>> ToNames(const Json& given) {
  if (given.is_string()) return std::vector{ToText(given)};
  if (given.is_array() && std::ranges::all_of(given, &Json::is_string))
    return given.get<std::vector<std::string>>();
  return InvalidArgument("expected a name in quotes or a list of them, not ", Brief(given));
}

absl::StatusOr<DatasetReduceOptions> ToDatasetOptions(const Json& given) {
  const Json skipna = given.value("skipna", Json(true));
  const Json ddof = given.value("ddof", Json(0));
  if (!skipna.is_boolean()) return InvalidArgument("skipna is ", Brief(skipna), ", not a bool");
  if (!ddof.is_number()) return InvalidArgument("ddof is ", Brief(ddof), ", not a number");
  return DatasetReduceOptions{skipna.get<bool>(), ddof.get<double>()};
}

absl::StatusOr<Group> ReduceStep(const Group& group, Statistic statistic, const TextStep& step) {
  IXFORM_ASSIGN_OR_RETURN(const Json given, step.Bind({"dim", "skipna", "ddof"}));
  IXFORM_ASSIGN_OR_RETURN(const DatasetReduceOptions options, ToDatasetOptions(given));
  Labels labels;
  if (!Member(given, "dim").is_null()) {
    IXFORM_ASSIGN_OR_RETURN(labels.listed, ToNames(given["dim"]));
  }
  return group.Reduce(statistic, labels, options);
}

// Takes the reduction that must follow off `rest`.
absl::StatusOr<Group> GroupByStep(const Group& group, const TextStep& step,
                                  std::string_view& rest) {
  IXFORM_ASSIGN_OR_RETURN(const Json key, step.Bind({"group"}));
  if (!Member(key, "group").is_string()) return InvalidArgument("it takes a name in quotes");
  if (rest.empty()) return InvalidArgument("a reduction must follow, such as .mean()");
  IXFORM_ASSIGN_OR_RETURN(const TextStep next, ConsumeStep(rest));
  IXFORM_ASSIGN_OR_RETURN(const Statistic statistic, ParseStatistic(next.name));
  IXFORM_ASSIGN_OR_RETURN(const Json given, At(next.Bind({"skipna", "ddof"}), next.name));
  IXFORM_ASSIGN_OR_RETURN(const DatasetReduceOptions options, ToDatasetOptions(given));
  IXFORM_ASSIGN_OR_RETURN(const GroupedDataset groups, group.GroupBy(ToText(key["group"])));
  return groups.Reduce(statistic, options);
}

absl::StatusOr<Group> ApplyGroupStep(const Group& group, const TextStep& step,
                                     std::string_view& rest, const Selection::ArrayLoader& load) {
  if (step.name == "isel") return IselStep(group, step, load);
  if (step.name == "sel") return SelStep(group, step);
  if (step.name == "groupby") return GroupByStep(group, step, rest);
  if (step.name == "decode_cf" || step.name == "raw") {
    IXFORM_RETURN_IF_ERROR(step.Bind({}).status());
    return step.name == "raw" ? group.Raw() : group.DecodeCf();
  }
  if (const absl::StatusOr<Statistic> statistic = ParseStatistic(step.name); statistic.ok())
    return ReduceStep(group, *statistic, step);
  if (step.name.empty() && step.positional.size() == 1) {
    if (const auto names = ToNames(step.positional[0]); names.ok()) return group.Subset(*names);
  }
  return InvalidArgument(
      "it is no step of a group, which takes sel, isel, groupby, reductions and decode_cf; pick "
      "an array first, as in ['name']");
}

absl::StatusOr<Node> ApplyGroupChain(Group group, std::string_view rest,
                                     const Selection::ArrayLoader& load) {
  rest = absl::StripAsciiWhitespace(rest);
  for (int count = 0; !rest.empty(); ++count) {
    if (count == kMostGroupSteps)
      return InvalidArgument("the selection is past the limit of ", count, " steps on a group");
    IXFORM_ASSIGN_OR_RETURN(const TextStep step, ConsumeStep(rest));
    if (!step.name.empty() || step.positional.size() != 1 || !step.positional[0].is_string()) {
      IXFORM_ASSIGN_OR_RETURN(group, At(ApplyGroupStep(group, step, rest, load),
                                        step.name.empty() ? step.text.substr(0, 40) : step.name));
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(Node member, group.Open(ToText(step.positional[0])));
    if (const View* view = std::get_if<View>(&member.value)) {
      IXFORM_ASSIGN_OR_RETURN(View selected, view->Select(rest, load));
      return Node{std::move(selected)};
    }
    group = std::get<Group>(std::move(member.value));
  }
  return Node{std::move(group)};
}

}  // namespace
}  // namespace internal

absl::StatusOr<Node> Group::Select(std::string_view text,
                                   const Selection::ArrayLoader& load) const {
  return internal::NoThrow([&] { return internal::ApplyGroupChain(*this, text, load); });
}

}  // namespace ixform
