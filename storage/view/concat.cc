// Views over several arrays.

#include <algorithm>

#include "ixform/storage/view.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

absl::StatusOr<Leaves> Gather(const Source& source, absl::Span<const Transfer> transfers) {
  Leaves leaves;
  for (const Transfer& transfer : transfers) IXFORM_RETURN_IF_ERROR(leaves.Add(source, transfer));
  return leaves;
}

absl::Status CheckMatch(const View& first, const View& view, int axis) {
  if (view.dtype() != first.dtype())
    return InvalidArgument("its type is ", view.dtype().name(), ", not ", first.dtype().name());
  bool fits = view.rank() == first.rank();
  for (int d = 0; fits && d < view.rank(); ++d)
    fits = d == axis || view.domain()[d].interval.size() == first.domain()[d].interval.size();
  if (!fits)
    return InvalidArgument("its shape ", Tuple(view.shape()), " does not match ",
                           Tuple(first.shape()));
  for (int d = 0; d < view.rank(); ++d) {
    // Joining (x, y) to (y, x) by position would mix up the values silently.
    if (const int other = first.domain().Find(view.domain()[d].label).value_or(d); other != d) {
      return InvalidArgument(NameDimension(view.domain(), d), " is dimension ", other,
                             " of view 0; transpose or relabel it");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<View> Join(std::vector<View> views, const DimensionId& axis_id) {
  if (views.empty()) return InvalidArgument("there are no views to join");
  const View& first = views[0];
  IXFORM_ASSIGN_OR_RETURN(const int axis, first.domain().Find(axis_id));
  SourceInfo info{.dtype = first.dtype(), .writable = true, .format = "concat"};
  std::vector<std::string> labels;
  for (const Dimension& dimension : first.domain().dimensions()) labels.push_back(dimension.label);
  std::vector<View> members;
  std::vector<GridAxis::Run> sizes;
  for (size_t i = 0; i < views.size(); ++i) {
    IXFORM_RETURN_IF_ERROR(At(CheckMatch(first, views[i], axis), "view ", i));
    IXFORM_ASSIGN_OR_RETURN(View member, At(views[i].Select(Ellipsis()), "view ", i));
    for (int d = 0; d < first.rank(); ++d) {
      if (const std::string& label = member.domain()[d].label; !label.empty() && label != labels[d])
        labels[d].clear();
    }
    const Index size = member.domain()[axis].interval.size();
    if (size > 0) sizes.push_back({size});
    info.writable &= member.info().writable;
    if (size > 0 || (members.empty() && i + 1 == views.size()))
      members.push_back(std::move(member));
  }
  RankVector<Index> shape = first.shape();
  RankVector<GridAxis> axes;
  for (int d = 0; d < first.rank(); ++d) {
    IXFORM_ASSIGN_OR_RETURN(GridAxis cells, d == axis
                                                ? GridAxis::Rectilinear(sizes)
                                                : GridAxis::Regular(std::max<Index>(shape[d], 1)));
    if (d == axis) shape[d] = cells.extent().size();
    axes.push_back(std::move(cells));
  }
  IXFORM_ASSIGN_OR_RETURN(info.domain, IndexDomain::FromShape(shape, labels));
  return View(std::make_shared<ConcatSource>(std::move(info), ChunkGrid(std::move(axes)),
                                             std::move(members), axis));
}

}  // namespace

// Takes nested concatenations apart in a loop, where plain destruction would overflow the stack.
ConcatSource::~ConcatSource() {
  while (!members_.empty()) {
    const View member = std::move(members_.back());
    members_.pop_back();
    const auto* nested = dynamic_cast<const ConcatSource*>(member.source().get());
    if (nested == nullptr || member.source().use_count() > 1) continue;
    std::ranges::move(nested->members_, std::back_inserter(members_));
    nested->members_.clear();
  }
}

absl::Status ConcatSource::Read(absl::Span<const Transfer> transfers) const {
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Gather(*this, transfers));
  return leaves.Read();
}

absl::Status ConcatSource::Write(absl::Span<const Transfer> transfers) const {
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Gather(*this, transfers));
  return leaves.Write();
}

}  // namespace internal

absl::StatusOr<View> Concat(std::vector<View> views, const DimensionId& axis) {
  return internal::NoThrow([&] { return internal::Join(std::move(views), axis); });
}

absl::StatusOr<View> Stack(std::vector<View> views, int axis) {
  for (View& view : views) {
    IXFORM_ASSIGN_OR_RETURN(view, view.Apply(Dims(axis).AddNew()));
  }
  return Concat(std::move(views), axis);
}

}  // namespace ixform
