// The reductions of a dataset, over dimensions or by groups.

#include <algorithm>
#include <array>
#include <map>

#include "ixform/storage/dataset/coordinate.h"
#include "ixform/storage/dataset/derived_group.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// What a reduction does to each array.
struct DatasetReduction {
  std::vector<DimensionId> FindAxes(const View& view) const {
    std::vector<DimensionId> axes;
    const Names names = view.dimension_names();
    for (int d = 0; d < view.rank(); ++d) {
      if (!labels || std::ranges::count(*labels, names[d]) > 0) axes.emplace_back(d);
    }
    return axes;
  }

  // Whether the result is again a value of the array's kind, as the mean of dates is a date.
  bool KeepsUnits() const {
    return statistic == Statistic::kMean || statistic == Statistic::kMin ||
           statistic == Statistic::kMax;
  }

  bool AppliesTo(const View& view) const {
    if (!IsNumeric(view.dtype()) && !IsTime(view.dtype())) return false;
    return !FindTimeUnits(view) || KeepsUnits() || statistic == Statistic::kCount;
  }

  Statistic statistic;
  std::optional<Names> labels;
  std::function<absl::StatusOr<View>(const View&, std::vector<DimensionId> axes)> reduce;
};

absl::StatusOr<Derivation> ReduceGroup(const Group& group, const DatasetReduction& reduction,
                                       bool is_top) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Variable> variables, OpenVariables(group));
  for (const std::string& label : reduction.labels.value_or(Names())) {
    if (is_top) IXFORM_RETURN_IF_ERROR(CheckLabel(variables, label));
  }
  Derivation reduced = DeriveFrom(group, "reduce");
  IXFORM_RETURN_IF_ERROR(reduced.variables.status());
  const std::set<std::string> coordinates = FindCoordinates(group, variables);
  for (const auto& [name, view] : variables) {
    if (reduction.FindAxes(view).empty()) continue;
    if (coordinates.contains(name) || !reduction.AppliesTo(view))
      std::erase(*reduced.variables, name);
  }
  const auto reduce_array = [reduction](const View& view) -> absl::StatusOr<View> {
    std::vector<DimensionId> axes = reduction.FindAxes(view);
    if (axes.empty()) return view;
    IXFORM_ASSIGN_OR_RETURN(View decoded, DecodeVariable(view));
    // Times in int64 still have their missing value.
    IXFORM_ASSIGN_OR_RETURN(decoded, decoded.DecodeCf());
    IXFORM_ASSIGN_OR_RETURN(View result, reduction.reduce(decoded, std::move(axes)));
    return reduction.KeepsUnits() ? WithUnitsOf(result, decoded.info().attributes) : result;
  };
  const auto reduce_below = [reduction](const Group& below) -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(Derivation derivation, ReduceGroup(below, reduction, false));
    return MakeDerivedGroup(std::move(derivation));
  };
  reduced.open = MapMembers(group, reduce_array, reduce_below);
  return reduced;
}

constexpr std::array<std::string_view, 4> kSeasons{"DJF", "JJA", "MAM", "SON"};

// A season is its position in kSeasons, where they are sorted as text.
std::optional<int64_t> PartOfTime(std::string_view part, Instant instant, Calendar calendar) {
  const int64_t day = DayNumberOf(instant);
  const Date date = DateOf(calendar, day);
  if (part == "year") return date.year;
  if (part == "season") return std::array{0, 2, 1, 3}[date.month % 12 / 3];
  if (part == "quarter") return (date.month + 2) / 3;
  if (part == "month") return date.month;
  if (part == "day") return date.day;
  if (part == "dayofyear") return DayOfYear(calendar, day);
  if (part == "hour") return (instant - Instant{day} * kNanosPerDay) / kNanosPerHour;
  return std::nullopt;
}

// The part of each time as a number, which is missing where the time is.
absl::StatusOr<Coordinate> TakePart(const Coordinate& times, const std::string& part) {
  if (!PartOfTime(part, 0, times.calendar)) {
    return InvalidArgument("\"", part, "\" is none of year, season, quarter, month, day, ",
                           "dayofyear and hour");
  }
  const auto* instants = std::get_if<std::vector<Instant>>(&times.keys);
  if (instants == nullptr) return InvalidArgument("it holds no dates, so it has no ", part);
  std::vector<Real> parts;
  for (const Instant instant : *instants) {
    const std::optional<int64_t> value =
        IsMissingKey(instant) ? std::nullopt : PartOfTime(part, instant, times.calendar);
    parts.push_back(value ? static_cast<Real>(*value) : std::nanl(""));
  }
  return Coordinate{std::move(parts)};
}

struct Grouping {
  std::vector<Index> firsts;   // A position of each distinct key, in their order.
  std::vector<Index> present;  // The positions that have a key,
  std::vector<int64_t> codes;  // and for each the number of its key.
};

template <typename Key>
Grouping GroupKeys(const std::vector<Key>& keys) {
  Grouping grouping;
  std::vector<int64_t> codes(keys.size(), -1);
  for (const Index i : SortPositions(keys)) {
    if (grouping.firsts.empty() || keys[grouping.firsts.back()] != keys[i])
      grouping.firsts.push_back(i);
    codes[i] = std::ssize(grouping.firsts) - 1;
  }
  for (Index i = 0; i < std::ssize(codes); ++i) {
    if (codes[i] < 0) continue;
    grouping.present.push_back(i);
    grouping.codes.push_back(codes[i]);
  }
  return grouping;
}

absl::StatusOr<View> ViewOfParts(const std::string& part, const Coordinate& parts,
                                 const std::vector<Index>& positions) {
  const bool is_text = part == "season";
  const DataType dtype =
      is_text ? DataType({}, Kind::kString, sizeof(std::string_view)) : DataType::Of<int64_t>();
  IXFORM_ASSIGN_OR_RETURN(const Array values, Array::Allocate(dtype, {std::ssize(positions)}));
  for (size_t i = 0; i < positions.size(); ++i) {
    const auto value = static_cast<int64_t>(std::get<0>(parts.keys)[positions[i]]);
    const void* element = is_text ? static_cast<const void*>(&kSeasons[value]) : &value;
    std::memcpy(values.data() + i * dtype.item_size(), element, dtype.item_size());
  }
  return FromArray(values);
}

absl::StatusOr<View> ViewOfKeys(const View& variable, const std::vector<Index>& positions) {
  IXFORM_ASSIGN_OR_RETURN(const View picked, SelectAlong(variable, 0, TermOfPositions(positions)));
  IXFORM_ASSIGN_OR_RETURN(const View decoded, DecodeVariable(picked));
  IXFORM_ASSIGN_OR_RETURN(const Array values, decoded.Read());
  Attributes attributes = decoded.info().attributes;
  for (const char* name : {"bounds", "climatology", "coordinates"}) attributes.Erase(name);
  return ViewOfValues(values, decoded, std::move(attributes));
}

}  // namespace
}  // namespace internal

absl::StatusOr<Group> Group::Reduce(Statistic statistic, const Labels& labels,
                                    const Options& options) const {
  const auto reduce = [=](const View& view, std::vector<DimensionId> axes) {
    return view.Reduce(statistic, std::move(axes),
                       {.skipna = options.skipna, .ddof = options.ddof});
  };
  return internal::NoThrow([&]() -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(internal::Derivation reduced,
                            internal::ReduceGroup(*this, {statistic, labels.listed, reduce}, true));
    return internal::MakeDerivedGroup(std::move(reduced));
  });
}

absl::StatusOr<GroupedDataset> Group::GroupBy(const std::string& key) const {
  using internal::InvalidArgument;
  return internal::NoThrow([&]() -> absl::StatusOr<GroupedDataset> {
    absl::StatusOr<View> variable = OpenArray(key);
    const size_t dot = absl::IsNotFound(variable.status()) ? key.rfind('.') : std::string::npos;
    const bool is_part = dot != std::string::npos;
    const std::string name = is_part ? key.substr(dot + 1) : key;
    if (is_part) variable = OpenArray(key.substr(0, dot));
    if (absl::IsNotFound(variable.status()))
      return internal::OutOfRange("the group has no variable \"", key.substr(0, dot), "\"");
    IXFORM_RETURN_IF_ERROR(variable.status());
    const internal::Names labels = variable->dimension_names();
    const size_t rank = labels.size() == 2 && internal::IsCharacters(*variable) ? 1 : labels.size();
    if (rank != 1 || labels[0].empty())
      return InvalidArgument("the key \"", key, "\" must have one dimension, with a label");

    IXFORM_ASSIGN_OR_RETURN(auto values, internal::Coordinate::Read(key, *variable));
    if (is_part) {
      IXFORM_ASSIGN_OR_RETURN(values, internal::At(internal::TakePart(values, name), key));
    }
    const internal::Grouping grouping =
        std::visit([](const auto& keys) { return internal::GroupKeys(keys); }, values.keys);
    IXFORM_ASSIGN_OR_RETURN(View keys, is_part
                                           ? internal::ViewOfParts(name, values, grouping.firsts)
                                           : internal::ViewOfKeys(*variable, grouping.firsts));
    IXFORM_ASSIGN_OR_RETURN(keys, keys.Apply(Dims(0).Label({name})));
    IXFORM_ASSIGN_OR_RETURN(Group keyed,
                            Isel({{labels[0], internal::TermOfPositions(grouping.present)}}));
    IXFORM_ASSIGN_OR_RETURN(Array codes,
                            Array::Allocate(DataType::Of<int64_t>(), {std::ssize(grouping.codes)}));
    std::ranges::copy(grouping.codes, reinterpret_cast<int64_t*>(codes.data()));
    return GroupedDataset(std::move(keyed), labels[0], std::move(keys), std::move(codes));
  });
}

absl::StatusOr<Group> GroupedDataset::Reduce(Statistic statistic, const Options& options) const {
  const std::string name = keys_.domain()[0].label;
  const auto reduce = [statistic, options, name, codes = codes_](
                          const View& view,
                          const std::vector<DimensionId>& axes) -> absl::StatusOr<View> {
    if (axes.size() > 1) return internal::InvalidArgument("it has the grouped dimension twice");
    IXFORM_ASSIGN_OR_RETURN(const GroupedView groups, view.GroupBy(codes, axes[0]));
    IXFORM_ASSIGN_OR_RETURN(const View reduced, groups.Reduce(statistic, {.skipna = options.skipna,
                                                                          .ddof = options.ddof}));
    return reduced.Apply(Dims(axes).Label({name}));
  };
  return internal::NoThrow([&]() -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(
        internal::Derivation reduced,
        internal::ReduceGroup(group_, {statistic, internal::Names{label_}, reduce}, true));
    std::erase(*reduced.variables, name);
    reduced.variables->push_back(name);
    reduced.open = [open = std::move(reduced.open), name, keys = keys_](const std::string& wanted) {
      return wanted == name ? Node{keys} : open(wanted);
    };
    return internal::MakeDerivedGroup(std::move(reduced));
  });
}

absl::StatusOr<Group> Group::Sum(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kSum, labels, options);
}
absl::StatusOr<Group> Group::Mean(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kMean, labels, options);
}
absl::StatusOr<Group> Group::Var(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kVar, labels, options);
}
absl::StatusOr<Group> Group::Std(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kStd, labels, options);
}
absl::StatusOr<Group> Group::Min(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kMin, labels, options);
}
absl::StatusOr<Group> Group::Max(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kMax, labels, options);
}
absl::StatusOr<Group> Group::Count(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kCount, labels, options);
}
absl::StatusOr<Group> Group::Any(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kAny, labels, options);
}
absl::StatusOr<Group> Group::All(const Labels& labels, const Options& options) const {
  return Reduce(Statistic::kAll, labels, options);
}

absl::StatusOr<Group> GroupedDataset::Sum(const Options& options) const {
  return Reduce(Statistic::kSum, options);
}
absl::StatusOr<Group> GroupedDataset::Mean(const Options& options) const {
  return Reduce(Statistic::kMean, options);
}
absl::StatusOr<Group> GroupedDataset::Var(const Options& options) const {
  return Reduce(Statistic::kVar, options);
}
absl::StatusOr<Group> GroupedDataset::Std(const Options& options) const {
  return Reduce(Statistic::kStd, options);
}
absl::StatusOr<Group> GroupedDataset::Min(const Options& options) const {
  return Reduce(Statistic::kMin, options);
}
absl::StatusOr<Group> GroupedDataset::Max(const Options& options) const {
  return Reduce(Statistic::kMax, options);
}
absl::StatusOr<Group> GroupedDataset::Count(const Options& options) const {
  return Reduce(Statistic::kCount, options);
}
absl::StatusOr<Group> GroupedDataset::Any(const Options& options) const {
  return Reduce(Statistic::kAny, options);
}
absl::StatusOr<Group> GroupedDataset::All(const Options& options) const {
  return Reduce(Statistic::kAll, options);
}

}  // namespace ixform
