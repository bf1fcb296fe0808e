#include "ixform/storage/compute/recipes.h"

#include "ixform/storage/arithmetic.h"
#include "ixform/storage/compute/old_recipes.h"
#include "ixform/storage/compute/reduced_view.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/ufuncs.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/halo.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each is a number, or null for the next member.
absl::StatusOr<std::vector<Operand>> RecordedOperands(const Recipe& recipe) {
  std::vector<Operand> operands;
  size_t members = 0;
  for (const Json& entry : recipe.arguments.at("operands")) {
    if (entry.is_null() && members == recipe.members.size())
      return InvalidArgument("an operand is missing");
    IXFORM_ASSIGN_OR_RETURN(Operand operand, entry.is_null() ? Operand(recipe.members[members++])
                                                             : ToOperand(entry, "operand"));
    operands.push_back(std::move(operand));
  }
  return operands;
}

absl::StatusOr<View> RemakeUfunc(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(const Ufunc function,
                          ParseUfunc(ToText(recipe.arguments.at("function"))));
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Operand> operands, RecordedOperands(recipe));
  return Compute(function, operands);
}

absl::StatusOr<View> RemakeAsType(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(const DataType dtype,
                          DataType::Parse(ToText(recipe.arguments.at("dtype"))));
  return recipe.members[0].AsType(dtype);
}

absl::StatusOr<View> RemakeRescale(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Operand> operands, RecordedOperands(recipe));
  if (operands.size() != 3)
    return InvalidArgument("there are ", operands.size(), " operands, not 3");
  std::optional<DataType> dtype;
  if (const Json& name = Member(recipe.arguments, "dtype"); !name.is_null()) {
    IXFORM_ASSIGN_OR_RETURN(dtype, DataType::Parse(ToText(name)));
  }
  return recipe.members[0].Rescale(operands[1], operands[2], dtype);
}

absl::StatusOr<View> RemakeDescribed(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(const View view, recipe.members[0].Select(Ellipsis()));
  if (!recipe.description || recipe.description->dtype != view.dtype() ||
      recipe.description->domain.shape() != view.shape())
    return InvalidArgument("the description does not fit the member");
  SourceInfo info = *recipe.description;
  info.writable &= view.info().writable;
  info.location.clear();
  return Relabel(view, std::move(info));
}

using Remaker = absl::StatusOr<View> (*)(const Recipe&);

constexpr std::pair<std::string_view, Remaker> kRemakers[] = {
    {"ufunc", RemakeUfunc},
    {"astype", RemakeAsType},
    {"rescale", RemakeRescale},
    {"decode_cf", [](const Recipe& recipe) { return recipe.members[0].DecodeCf(); }},
    {"raw", [](const Recipe& recipe) { return recipe.members[0].Raw(); }},
    {"reduce", RemakeReduced},
    {"halo", RemakeHalo},
    {"described", RemakeDescribed},
    {"converted", RemakeOldConverted},
    {"downsampled", RemakeOldDownsampled},
    {"relabelled", RemakeOldRelabelled},
    {"concat", [](const Recipe& recipe) {
       return Concat(recipe.members, recipe.arguments.at("axis").get<int>());
     }}};

}  // namespace

absl::StatusOr<View> RemakeStep(const Recipe& recipe) {
  if (recipe.kind == "concat" && recipe.arguments.contains("starts"))
    return At(NoThrow([&] { return RemakeOldConcat(recipe); }), recipe.kind);
  for (const auto& entry : kRemakers) {
    if (recipe.kind != entry.first) continue;
    if (recipe.members.empty()) return InvalidArgument(recipe.kind, ": it has no members");
    return At(NoThrow([&] { return entry.second(recipe); }), recipe.kind);
  }
  return absl::NotFoundError(absl::StrCat("there is no step \"", recipe.kind, "\""));
}

}  // namespace ixform::internal
