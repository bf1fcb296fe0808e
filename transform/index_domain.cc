#include "ixform/transform/index_domain.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::InvalidArgument;
using internal::OutOfRange;

// A bound of the result is implicit if every bound that it came from is.
absl::StatusOr<IndexDomain> Merge(const IndexDomain& a, const IndexDomain& b, bool intersect) {
  if (a.rank() != b.rank()) {
    return InvalidArgument("the domains have ranks ", a.rank(), " and ", b.rank());
  }
  RankVector<Dimension> merged;
  for (int d = 0; d < a.rank(); ++d) {
    const Dimension& x = a[d];
    const Dimension& y = b[d];
    if (!x.label.empty() && !y.label.empty() && x.label != y.label) {
      return InvalidArgument("dimension ", d, " is labelled both \"", x.label, "\" and \"", y.label,
                             "\"");
    }
    const auto implicit = [intersect](Index x_inward, bool x_flag, Index y_inward, bool y_flag) {
      if (x_inward == y_inward) return x_flag && y_flag;
      return (x_inward > y_inward) == intersect ? x_flag : y_flag;
    };
    merged.push_back({intersect ? Intersect(x.interval, y.interval) : Hull(x.interval, y.interval),
                      implicit(x.interval.inclusive_min(), x.implicit_lower,
                               y.interval.inclusive_min(), y.implicit_lower),
                      implicit(-x.interval.exclusive_max(), x.implicit_upper,
                               -y.interval.exclusive_max(), y.implicit_upper),
                      x.label.empty() ? y.label : x.label});
  }
  return IndexDomain::Create(std::move(merged));
}

}  // namespace

absl::StatusOr<IndexDomain> IndexDomain::Create(RankVector<Dimension> dimensions) {
  if (dimensions.size() > kMaxRank) {
    return OutOfRange("rank ", dimensions.size(), " is past the limit of ", kMaxRank);
  }
  for (size_t d = 0; d < dimensions.size(); ++d) {
    const std::string& label = dimensions[d].label;
    for (size_t other = 0; other < d && !label.empty(); ++other) {
      if (dimensions[other].label == label) {
        return InvalidArgument("dimensions ", other, " and ", d, " are both labelled \"", label,
                               "\"");
      }
    }
  }
  return IndexDomain({}, std::move(dimensions));
}

absl::StatusOr<IndexDomain> IndexDomain::FromShape(IndexSpan shape,
                                                   absl::Span<const std::string> labels) {
  if (!labels.empty() && labels.size() != shape.size()) {
    return InvalidArgument(labels.size(), " labels for ", shape.size(), " dimensions");
  }
  RankVector<Dimension> dimensions(shape.size());
  for (size_t d = 0; d < shape.size(); ++d) {
    IXFORM_ASSIGN_OR_RETURN(dimensions[d].interval,
                            internal::At(IndexInterval::Sized(0, shape[d]), "dimension ", d));
    if (!labels.empty()) dimensions[d].label = labels[d];
  }
  return Create(std::move(dimensions));
}

RankVector<Index> IndexDomain::origin() const {
  RankVector<Index> origin;
  for (const Dimension& d : dimensions_) origin.push_back(d.interval.inclusive_min());
  return origin;
}

RankVector<Index> IndexDomain::shape() const {
  RankVector<Index> shape;
  for (const Dimension& d : dimensions_) shape.push_back(d.interval.size());
  return shape;
}

bool IndexDomain::empty() const {
  return absl::c_any_of(dimensions_, [](const Dimension& d) { return d.interval.empty(); });
}

absl::StatusOr<Index> IndexDomain::CountElements() const {
  for (int d = 0; d < rank(); ++d) {
    if (!dimensions_[d].interval.is_finite()) {
      return InvalidArgument(internal::NameDimension(*this, d), " is unbounded");
    }
  }
  if (const std::optional<Index> count = internal::Product(shape())) return *count;
  return InvalidArgument("the number of elements in shape ", internal::Tuple(shape()),
                         " overflows 64 bits");
}

absl::Status IndexDomain::ForEachPoint(absl::FunctionRef<void(IndexSpan point)> visit) const {
  IXFORM_ASSIGN_OR_RETURN(const Index count, CountElements());
  RankVector<Index> point = origin();
  for (Index i = 0; i < count; ++i) {
    visit(point);
    for (int d = rank() - 1; d >= 0; --d) {
      if (++point[d] < dimensions_[d].interval.exclusive_max()) break;
      point[d] = dimensions_[d].interval.inclusive_min();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int> IndexDomain::Find(const DimensionId& id) const {
  if (!id.by_label_) {
    if (id.position_ < -rank() || id.position_ >= rank()) {
      return OutOfRange("there is no dimension ", id.position_, " at rank ", rank());
    }
    return id.position_ < 0 ? id.position_ + rank() : id.position_;
  }
  for (int d = 0; d < rank() && !id.label_.empty(); ++d) {
    if (dimensions_[d].label == id.label_) return d;
  }
  return OutOfRange("no dimension of ", ToString(), " is labelled \"", id.label_, "\"");
}

absl::StatusOr<RankVector<int>> IndexDomain::FindAll(absl::Span<const DimensionId> ids) const {
  RankVector<int> found;
  for (const DimensionId& id : ids) {
    IXFORM_ASSIGN_OR_RETURN(const int d, Find(id));
    if (absl::c_linear_search(found, d)) {
      return InvalidArgument(internal::NameDimension(*this, d), " is named twice");
    }
    found.push_back(d);
  }
  return found;
}

std::string IndexDomain::ToString() const {
  const auto describe = [](std::string* out, const Dimension& d) {
    if (!d.label.empty()) absl::StrAppend(out, "\"", d.label, "\": ");
    absl::StrAppend(out, internal::DescribeBounds(d));
  };
  return absl::StrCat("{", absl::StrJoin(dimensions_, ", ", describe), "}");
}

absl::StatusOr<IndexDomain> Intersect(const IndexDomain& a, const IndexDomain& b) {
  return Merge(a, b, /*intersect=*/true);
}

absl::StatusOr<IndexDomain> Merge(const IndexDomain& a, const IndexDomain& b) {
  IXFORM_ASSIGN_OR_RETURN(IndexDomain merged, Intersect(a, b));
  for (int d = 0; d < merged.rank(); ++d) {
    const IndexInterval both = merged[d].interval;
    for (const Dimension& given : {a[d], b[d]}) {
      const bool knows_lower = !given.implicit_lower || given.interval.has_lower_bound();
      const bool knows_upper = !given.implicit_upper || given.interval.has_upper_bound();
      if ((knows_lower && given.interval.inclusive_min() != both.inclusive_min()) ||
          (knows_upper && given.interval.exclusive_max() != both.exclusive_max())) {
        return internal::InvalidArgument(internal::NameDimension(merged, d), " has the bounds ",
                                         internal::DescribeBounds(a[d]), " and ",
                                         internal::DescribeBounds(b[d]));
      }
    }
  }
  return merged;
}

absl::StatusOr<IndexDomain> Hull(const IndexDomain& a, const IndexDomain& b) {
  return Merge(a, b, /*intersect=*/false);
}

std::string internal::NameDimension(const IndexDomain& domain, int d) {
  if (domain[d].label.empty()) return absl::StrCat("dimension ", d);
  return absl::StrCat("dimension ", d, " (\"", domain[d].label, "\")");
}

std::string internal::DescribeBounds(const Dimension& dimension) {
  std::string text = dimension.interval.ToString();
  if (dimension.implicit_upper) text.insert(text.size() - 1, "*");
  if (dimension.implicit_lower) text.insert(text.find(','), "*");
  return text;
}

}  // namespace ixform
