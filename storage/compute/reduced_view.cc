#include "ixform/storage/compute/reduced_view.h"

#include <algorithm>

#include "ixform/storage/compute/reduced_source.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/names.h"
#include "ixform/storage/view/repeats.h"
#include "ixform/storage/view/spacing.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<Recipe> RecordReduction(const View& input, const ReducedOptions& options,
                                       const std::string& format) {
  Recipe recipe{"reduce",
                {{"step", format},
                 {"method", kMethodNames[static_cast<int>(options.reduction.method)]},
                 {"factors", options.factors},
                 {"chunk_shape", options.chunk_shape}},
                {input}};
  if (options.reduction.skipna) recipe.arguments["skipna"] = true;
  if (options.reduction.ddof != 0) recipe.arguments["ddof"] = options.reduction.ddof;
  if (!options.groups) return recipe;
  recipe.arguments["group_axis"] = options.group_axis;
  IXFORM_ASSIGN_OR_RETURN(
      View groups, FromArray(MakeArrayRef(options.groups->data(), {std::ssize(*options.groups)}),
                             options.groups));
  recipe.members.push_back(std::move(groups));
  return recipe;
}

absl::StatusOr<RankVector<Index>> RecordedSizes(const Recipe& recipe, const char* name) {
  const auto sizes = recipe.arguments.at(name).get<std::vector<Index>>();
  if (std::ssize(sizes) != recipe.members[0].rank() ||
      std::ranges::any_of(sizes, [](Index size) { return size < 1; }))
    return InvalidArgument("the ", name, " ", Tuple(sizes), " do not fit the member");
  return RankVector<Index>(sizes.begin(), sizes.end());
}

absl::StatusOr<Groups> RecordedGroups(const View& saved, Index length) {
  const std::optional<ConstArrayRef>& array = saved.info().memory;
  if (!array || saved.shape() != RankVector<Index>{length} ||
      length > SaturatingProduct(array->shape))
    return InvalidArgument("the groups are not an array with one for each position");
  std::vector<Index> groups(length);
  IXFORM_RETURN_IF_ERROR(saved.ReadInto(MakeArrayRef(groups.data(), {length})));
  std::vector<bool> is_used(length);
  for (const Index group : groups) {
    if (group < 0 || group >= length) return InvalidArgument("there is no group ", group);
    is_used[group] = true;
  }
  if (!std::is_sorted(is_used.rbegin(), is_used.rend())) return InvalidArgument("a group is empty");
  return std::make_shared<const std::vector<Index>>(std::move(groups));
}

}  // namespace

bool KeepsEncoding(const View& input, Method method) {
  const absl::StatusOr<Encoding> found = FindEncoding(DeriveInfo(input, ""));
  if (!found.ok()) return false;
  if (method == Method::kMode) return true;
  const Encoding& encoding = *found;
  const bool keeps_order = !encoding.has_missing_number() && !encoding.is_unsigned &&
                           (!encoding.scale || encoding.scale->value > 0);
  return keeps_order &&
         (method == Method::kMin || method == Method::kMax || method == Method::kMedian);
}

SourceInfo DescribeReduced(const View& input, Method method, std::string_view format) {
  SourceInfo info = DescribeComputed(input, format);
  info.layout.reset();
  if (KeepsEncoding(input, method)) info.attributes = DeriveInfo(input, "").attributes;
  if (format == "downsample") {
    info.fill_value = input.info().fill_value;
    return info;
  }
  info.codecs = Json::array();
  // A deviation has the units of its elements, unless those count from an epoch.
  const bool keeps_units =
      method != Method::kVar && !input.info().encoding().value_or(Encoding()).has_epoch();
  if (method == Method::kSum || method == Method::kVar || method == Method::kStd)
    Encoding::EraseRangesFrom(info.attributes, keeps_units);
  return info;
}

absl::StatusOr<View> MakeReducedView(const View& input, ReducedOptions options, SourceInfo info) {
  const RankVector<Index> shape = input.shape();
  if (options.chunk_shape.empty()) {
    // A plan follows every way down, except to what is kept.
    IXFORM_ASSIGN_OR_RETURN(const View planned,
                            Nesting::Of({&input, 1}).is_tangled() ? KeepingRepeats(input) : input);
    IXFORM_ASSIGN_OR_RETURN(options.chunk_shape, TypicalChunkShape(planned, SplitUnit::kChunks));
  }
  RankVector<Grain::Axis> axes;
  Index most = 1;
  for (int d = 0; d < input.rank(); ++d) {
    const bool is_grouped = options.groups && d == options.group_axis;
    const Index factor = is_grouped ? shape[d] : std::min(options.factors[d], shape[d]);
    axes.push_back({.factor = factor, .is_grouped = is_grouped});
    most = SaturatingProduct({most, factor});
    const Index results =
        is_grouped ? std::ranges::max(*options.groups) + 1 : CeilDiv(shape[d], factor);
    info.domain.internal_dimensions()[d].interval = {{}, 0, results};
    if (is_grouped) ForgetAxis(input.domain()[d].label, info.attributes);
    Regrid(input.domain()[d].label, 0, static_cast<double>(factor), info.attributes);
  }
  if (!IsFinite(most))
    return TooLarge("each result of ", info.format, " would be of more than ", kMaxFiniteIndex,
                    " elements");
  IXFORM_ASSIGN_OR_RETURN(Reduction reduction,
                          Reduction::Create(options.reduction, input.dtype(), most));
  const bool chooses = reduction.choose != nullptr;
  if (chooses && (options.groups || input.rank() == 0))
    return InvalidArgument("only blocks have a median or a mode");
  info.dtype = reduction.result;
  IXFORM_ASSIGN_OR_RETURN(Recipe recipe, RecordReduction(input, options, info.format));
  Gathering gathering{shape,
                      Grain::OfReduction(input, options.chunk_shape, std::move(axes), !chooses),
                      std::move(options.groups)};
  return MakeReducedSource(input, std::move(info), std::move(recipe), std::move(reduction),
                           std::move(gathering));
}

absl::StatusOr<View> RemakeReduced(const Recipe& recipe) {
  const Json& given = recipe.arguments;
  IXFORM_ASSIGN_OR_RETURN(const View input, recipe.members[0].Select(Ellipsis()));
  if (input.domain().empty()) return InvalidArgument("the member is empty");
  IXFORM_ASSIGN_OR_RETURN(const Method method,
                          ParseName<Method>("method", kMethodNames, ToText(given.at("method"))));
  if (!KeepsEncoding(input, method)) IXFORM_RETURN_IF_ERROR(CheckNotEncoded(input, "reduce"));
  ReducedOptions options{{method, given.value("skipna", false), given.value("ddof", 0.0)}};
  IXFORM_ASSIGN_OR_RETURN(options.factors, RecordedSizes(recipe, "factors"));
  IXFORM_ASSIGN_OR_RETURN(options.chunk_shape, RecordedSizes(recipe, "chunk_shape"));
  if (given.contains("group_axis")) {
    IXFORM_ASSIGN_OR_RETURN(options.group_axis,
                            input.domain().Find(given.at("group_axis").get<int>()));
    IXFORM_ASSIGN_OR_RETURN(
        options.groups, RecordedGroups(recipe.members.at(1), input.shape()[options.group_axis]));
    options.factors.assign(input.rank(), 1);
  }
  return MakeReducedView(input, std::move(options),
                         DescribeReduced(input, method, ToText(given.at("step"))));
}

}  // namespace ixform::internal
