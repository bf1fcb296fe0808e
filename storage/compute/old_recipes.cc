#include "ixform/storage/compute/old_recipes.h"

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/compute/expression.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<SourceInfo> InfoFromJson(const Json& saved) {
  const Json& stored = saved.at("attributes");
  SourceInfo info{.writable = saved.at("writable"),
                  .format = saved.at("format"),
                  .fill_value = saved.at("fill_value"),
                  .attributes = stored,
                  .read_only_reason = saved.at("read_only_reason"),
                  .mixed_packing = saved.at("mixed_packing")};
  IXFORM_ASSIGN_OR_RETURN(
      info.domain, IndexDomain::FromShape(saved.at("shape").get<std::vector<Index>>(),
                                          saved.at("labels").get<std::vector<std::string>>()));
  IXFORM_ASSIGN_OR_RETURN(info.dtype, DataType::Parse(ToText(saved.at("dtype"))));
  const Json& netcdf = Member(saved, "netcdf");
  if (netcdf.is_null()) return info;
  for (const Json& name : netcdf.at("dimensions")) info.dimensions.push_back({ToText(name)});
  if (std::ssize(info.dimensions) != info.domain.rank()) info.dimensions.clear();
  for (const auto& [name, value] : stored.items())
    info.attributes.Set({.name = name, .value = value, .is_bookkeeping = true});
  for (const Json& entry : netcdf.at("attributes")) {
    Attribute attribute{ToText(entry.at(0)), entry.at(1)};
    if (const std::string dtype = ToText(entry.at(2)); !dtype.empty()) {
      IXFORM_ASSIGN_OR_RETURN(attribute.dtype, DataType::Parse(dtype));
    }
    if (const Json& spelt = Member(stored, attribute.name); !SameJson(spelt, attribute.value))
      attribute.stored.emplace(spelt);
    info.attributes.Set(std::move(attribute));
  }
  return info;
}

absl::StatusOr<View> WithOldInfo(const View& view, const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(SourceInfo info, InfoFromJson(recipe.arguments.at("info")));
  if (info.dtype != view.dtype() || info.domain.shape() != view.shape())
    return InvalidArgument("the description does not fit the members");
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
  return Relabel(from_zero, std::move(info));
}

}  // namespace

absl::StatusOr<View> RemakeOldConverted(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(SourceInfo info, InfoFromJson(recipe.arguments.at("info")));
  Expression expression;
  size_t used = 0;
  const auto next_member = [&]() -> absl::StatusOr<Expression::Value> {
    IXFORM_ASSIGN_OR_RETURN(const View member, recipe.members.at(used++).Select(Ellipsis()));
    if (member.shape() != info.domain.shape()) return InvalidArgument("a member does not fit");
    return expression.Input(member);
  };
  IXFORM_ASSIGN_OR_RETURN(Expression::Value value, next_member());
  for (const Json& step : recipe.arguments.at("steps")) {
    if (step != "multiply" && step != "add" && step != "mask") {
      IXFORM_ASSIGN_OR_RETURN(const DataType dtype, DataType::Parse(ToText(step)));
      IXFORM_ASSIGN_OR_RETURN(value, expression.Cast(value, dtype));
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const Expression::Value operand, next_member());
    const Ufunc function = step == "add" ? Ufunc::kAdd : Ufunc::kMultiply;
    IXFORM_ASSIGN_OR_RETURN(value, step == "mask" ? expression.Mask(value, operand)
                                                  : expression.Call(function, {value, operand}));
  }
  return std::move(expression).Finish(value, std::move(info), recipe);
}

absl::StatusOr<View> RemakeOldDownsampled(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(const DownsampleMethod method,
                          ParseDownsampleMethod(ToText(recipe.arguments.at("method"))));
  return recipe.members[0].Downsample(recipe.arguments.at("factors").get<std::vector<Index>>(),
                                      method);
}

absl::StatusOr<View> RemakeOldRelabelled(const Recipe& recipe) {
  return WithOldInfo(recipe.members[0], recipe);
}

absl::StatusOr<View> RemakeOldConcat(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(SourceInfo bare, InfoFromJson(recipe.arguments.at("info")));
  IXFORM_ASSIGN_OR_RETURN(const int axis, bare.domain.Find(recipe.arguments.at("axis").get<int>()));
  const Index length = bare.domain[axis].interval.size();
  bare.attributes = {};
  std::vector<View> parts;
  Index done = 0;
  for (size_t i = 0; i <= recipe.members.size(); ++i) {
    const bool is_end = i == recipe.members.size();
    const Index start = is_end ? length : recipe.arguments.at("starts").at(i).get<Index>();
    if (start < done || start > length) return InvalidArgument("the members do not fit the join");
    bare.domain.internal_dimensions()[axis].interval = {{}, 0, start - done};
    parts.push_back(LeftOut(bare));
    if (is_end) break;
    // Such a join did not compare the members' attributes.
    IXFORM_ASSIGN_OR_RETURN(const View member, recipe.members[i].Select(Ellipsis()));
    if (member.rank() != bare.domain.rank()) return InvalidArgument("a member does not fit");
    parts.push_back(Relabel(member, {.domain = member.domain(),
                                     .dtype = member.dtype(),
                                     .writable = member.info().writable,
                                     .format = "raw"}));
    done = start + member.shape()[axis];
  }
  IXFORM_ASSIGN_OR_RETURN(const View joined, Concat(std::move(parts), axis));
  return WithOldInfo(joined, recipe);
}

}  // namespace ixform::internal
