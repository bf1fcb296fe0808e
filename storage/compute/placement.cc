#include "ixform/storage/compute/placement.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "ixform/storage/view/spacing.h"

namespace ixform::internal {
namespace {

Spacings SharedSpacings(absl::Span<const Attributes> parts) {
  Spacings shared;
  std::set<std::string> disputed;
  for (const Attributes& part : parts) {
    for (const auto& [label, theirs] : GetSpacings(part)) {
      Spacing& ours = shared.try_emplace(label, theirs).first->second;
      const double rounding = 1e-6 * std::abs(ours.step);
      if (ours.unit != theirs.unit || std::abs(ours.step - theirs.step) > rounding)
        disputed.insert(label);
      // The differences of neighbours are as far apart as they are, but lie at neither.
      if (std::abs(ours.origin - theirs.origin) > rounding) ours.origin = 0;
    }
  }
  for (const std::string& label : disputed) shared.erase(label);
  return shared;
}

// Says whether the parts that have the attribute agree.
bool KeepIfAgreed(absl::Span<const Attributes> parts, std::string_view name, Attributes& shared) {
  const Attribute* first = nullptr;
  for (const Attributes& part : parts) {
    const Attribute* found = part.Find(name);
    if (first == nullptr) first = found;
    if (found != nullptr && found->value != first->value) return false;
  }
  if (first != nullptr) shared.Set(*first);
  return true;
}

}  // namespace

Attributes SharedPlacement(absl::Span<const View> operands) {
  std::vector<Attributes> parts;
  for (const View& operand : operands) parts.push_back(operand.attributes());
  Attributes shared;
  SetSpacings(SharedSpacings(parts), shared);
  if (KeepIfAgreed(parts, "crs", shared)) KeepIfAgreed(parts, kGeoTransformName, shared);
  // One band that is stretched over several names none of the results.
  std::erase_if(parts, [&](const Attributes& part) {
    const IndexDomain& domain = operands[0].domain();
    return std::ranges::none_of(domain.dimensions(), [&](const Dimension& dimension) {
      return (dimension.label == "c" || dimension.label == "s") &&
             dimension.interval.size() == std::ssize(part["channel_names"]);
    });
  });
  KeepIfAgreed(parts, "channel_names", shared);
  return shared;
}

}  // namespace ixform::internal
