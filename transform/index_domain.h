// A box of indices with labelled dimensions: the input space of a transform.
//
//   absl::StatusOr<IndexDomain> domain = IndexDomain::FromShape({24, 721}, {"time", "latitude"});

#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/transform/index.h"
#include "ixform/transform/index_interval.h"

namespace ixform {

// An explicit bound is a limit that operations check. An implicit one is only a default: a slice
// may pass it, and composition replaces it.
struct Dimension {
  IndexInterval interval;
  bool implicit_lower = false;
  bool implicit_upper = false;
  std::string label;  // Empty for none.

  // The indices that the explicit bounds allow.
  IndexInterval limits() const {
    return {{},
            implicit_lower ? -kInfIndex : interval.inclusive_min(),
            implicit_upper ? kInfIndex + 1 : interval.exclusive_max()};
  }

  friend bool operator==(const Dimension&, const Dimension&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Dimension& d) {
    return H::combine(std::move(hash), d.interval, d.implicit_lower, d.implicit_upper, d.label);
  }
};

// Names a dimension by its position, which counts from the end if negative, or by its label.
class DimensionId {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  DimensionId(int position) : position_(position) {}
  template <std::integral Integer>
  DimensionId(Integer position) : position_(Whole<int>(position)) {}
  template <std::floating_point Real>
  DimensionId(Real position) = delete;
  DimensionId(std::string label) : label_(std::move(label)), by_label_(true) {}
  DimensionId(const char* label) : DimensionId(std::string(label)) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend class IndexDomain;
  int position_ = 0;
  std::string label_;
  bool by_label_ = false;
};

class IndexDomain {
 public:
  // Rank 0, which holds one point.
  IndexDomain() = default;
  IndexDomain(internal::Unchecked, RankVector<Dimension> dimensions)
      : dimensions_(std::move(dimensions)) {}

  // Labels must be unique.
  static absl::StatusOr<IndexDomain> Create(RankVector<Dimension> dimensions);

  // Explicit bounds that start at 0.
  static absl::StatusOr<IndexDomain> FromShape(IndexSpan shape,
                                               absl::Span<const std::string> labels = {});

  int rank() const { return static_cast<int>(dimensions_.size()); }
  const Dimension& operator[](int d) const { return dimensions_[d]; }
  const RankVector<Dimension>& dimensions() const { return dimensions_; }
  RankVector<Index> origin() const;
  RankVector<Index> shape() const;
  bool empty() const;

  // Fails if a bound is infinite or the count does not fit an Index.
  absl::StatusOr<Index> CountElements() const;

  // Visits the points in C order. It fails as CountElements does.
  absl::Status ForEachPoint(absl::FunctionRef<void(IndexSpan point)> visit) const;

  absl::StatusOr<int> Find(const DimensionId& id) const;

  // The positions of dimensions that must all differ.
  absl::StatusOr<RankVector<int>> FindAll(absl::Span<const DimensionId> ids) const;

  // For example {"time": [0, 24), [0, 721*)}. A star marks an implicit bound.
  std::string ToString() const;

  RankVector<Dimension>& internal_dimensions() { return dimensions_; }

  friend bool operator==(const IndexDomain&, const IndexDomain&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const IndexDomain& domain) {
    return H::combine(std::move(hash), domain.dimensions_);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const IndexDomain& domain) {
    sink.Append(domain.ToString());
  }
  friend std::ostream& operator<<(std::ostream& out, const IndexDomain& domain) {
    return out << domain.ToString();
  }

 private:
  RankVector<Dimension> dimensions_;
};

// Both match dimensions by position. Where both domains label a dimension, they must agree.
absl::StatusOr<IndexDomain> Intersect(const IndexDomain& a, const IndexDomain& b);
absl::StatusOr<IndexDomain> Hull(const IndexDomain& a, const IndexDomain& b);

// The bounds and labels that either knows. A bound is unknown if it is implicit and infinite. Where
// both know one, they must agree.
absl::StatusOr<IndexDomain> Merge(const IndexDomain& a, const IndexDomain& b);

namespace internal {

// For messages: dimension 1 ("level").
std::string NameDimension(const IndexDomain& domain, int d);

// For messages: [0, 721*).
std::string DescribeBounds(const Dimension& dimension);

}  // namespace internal
}  // namespace ixform
