#include "ixform/storage/view/derived.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool KeepsDimensions(const IndexTransform& transform) {
  if (transform.input_rank() != transform.output_rank()) return false;
  for (int d = 0; d < transform.input_rank(); ++d) {
    if (!transform.maps()[d].DependsOn(d)) return false;
  }
  return true;
}

}  // namespace

// Nested sources are taken apart in a loop, where plain destruction would overflow the stack.
DerivedSource::~DerivedSource() {
  thread_local std::vector<View>* waiting = nullptr;
  if (waiting != nullptr) {
    std::ranges::move(members_, std::back_inserter(*waiting));
    return;
  }
  waiting = &members_;
  while (!members_.empty()) {
    const View last = std::move(members_.back());
    members_.pop_back();
  }
  waiting = nullptr;
}

SourceInfo DeriveInfo(const View& view, std::string format) {
  const SourceInfo& from = view.info();
  SourceInfo info{.domain = view.domain(),
                  .dtype = from.dtype,
                  .format = std::move(format),
                  .fill_value = from.fill_value,
                  .attributes = from.attributes,
                  .mixed_packing = from.mixed_packing};
  const std::vector<std::string> names = view.dimension_names();
  const bool keeps_dimensions = KeepsDimensions(view.transform());
  for (size_t d = 0; d < names.size() && !from.dimensions.empty(); ++d)
    info.dimensions.push_back({names[d], keeps_dimensions && from.dimensions[d].is_unlimited});
  if (keeps_dimensions) return info;
  for (const Attribute& attribute : from.attributes) {
    if (attribute.is_bookkeeping) info.attributes.Erase(attribute.name);
  }
  return info;
}

std::string_view FindPackingDifference(const SourceInfo& a, const SourceInfo& b) {
  return a.encoding().value_or(Encoding()).FindDifference(b.encoding().value_or(Encoding()));
}

}  // namespace ixform::internal
