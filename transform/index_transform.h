// A function from a box of indices to coordinates in another space: a selection as a value.
//
//   IndexTransform all = IndexTransform::Identity(domain);
//   absl::StatusOr<IndexTransform> rows = Selection().Select(Slice(0, 800, 4)).Apply(all);
//
// Transforms are immutable, cheap to copy and safe to share between threads.

#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"
#include "ixform/transform/index_array.h"
#include "ixform/transform/index_domain.h"

namespace ixform {

// Computes one output coordinate from an input point.
class OutputMap {
 public:
  enum class Kind : std::uint8_t { kConstant, kStrided, kArray };

  OutputMap() = default;

  // offset
  static OutputMap Constant(Index offset) { return {Kind::kConstant, offset, 0, 0, {}}; }

  // offset + stride * input[input_dimension]
  static OutputMap Strided(int input_dimension, Index offset = 0, Index stride = 1) {
    return {Kind::kStrided, offset, stride, input_dimension, {}};
  }

  // offset + stride * array[input - the domain's origin]. The array has one axis for each input
  // dimension, of that dimension's size or of size 1.
  static OutputMap Array(IndexArray array, Index offset = 0, Index stride = 1) {
    return {Kind::kArray, offset, stride, 0, std::move(array)};
  }

  Kind kind() const { return kind_; }
  bool is_constant() const { return kind_ == Kind::kConstant; }
  bool is_strided() const { return kind_ == Kind::kStrided; }
  bool is_array() const { return kind_ == Kind::kArray; }
  Index offset() const { return offset_; }
  Index stride() const { return stride_; }
  int input_dimension() const { return input_dimension_; }
  const IndexArray& array() const { return array_; }

  bool DependsOn(int input_dimension) const {
    return is_array() ? array_.shape()[input_dimension] != 1
                      : is_strided() && input_dimension_ == input_dimension;
  }

  std::string ToString() const;

  Index& internal_offset() { return offset_; }

 private:
  OutputMap(Kind kind, Index offset, Index stride, int input_dimension, IndexArray array)
      : kind_(kind),
        input_dimension_(input_dimension),
        offset_(offset),
        stride_(stride),
        array_(std::move(array)) {}

  Kind kind_ = Kind::kConstant;
  int input_dimension_ = 0;
  Index offset_ = 0;
  Index stride_ = 0;
  IndexArray array_;
};

class IndexTransform {
 public:
  // From rank 0 to rank 0.
  IndexTransform() = default;
  IndexTransform(internal::Unchecked, IndexDomain domain, RankVector<OutputMap> maps)
      : domain_(std::move(domain)), maps_(std::move(maps)) {}

  // A stride of 0, an array of one element and an array over an empty domain become constants.
  // A dimension along which an array varies needs explicit bounds.
  static absl::StatusOr<IndexTransform> Create(IndexDomain domain, RankVector<OutputMap> maps);

  static IndexTransform Identity(IndexDomain domain);

  const IndexDomain& domain() const { return domain_; }
  const RankVector<OutputMap>& maps() const { return maps_; }
  int input_rank() const { return domain_.rank(); }
  int output_rank() const { return static_cast<int>(maps_.size()); }

  // Maps one point, which must lie inside the explicit bounds.
  absl::StatusOr<RankVector<Index>> operator()(IndexSpan point) const;

  // x -> next(this(x)). The outputs must lie inside the explicit bounds of `next`, whose bounds
  // also replace the implicit ones here.
  absl::StatusOr<IndexTransform> Then(const IndexTransform& next) const;

  // Exists if each output is constant or has stride ±1 on an input of its own, and each other
  // input has one index. The error says what stands in the way.
  absl::StatusOr<IndexTransform> Inverse() const;

  // The smallest box that holds every output.
  absl::StatusOr<IndexDomain> OutputBox() const;

  std::string ToString() const;

  RankVector<Dimension>& internal_dimensions() { return domain_.internal_dimensions(); }
  RankVector<OutputMap>& internal_maps() { return maps_; }

  // Array maps are compared by the coordinates that they give, however they are stored.
  friend bool operator==(const IndexTransform& a, const IndexTransform& b);
  template <typename H>
  friend H AbslHashValue(H hash, const IndexTransform& transform) {
    return H::combine(std::move(hash), transform.domain_, transform.HashMaps());
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const IndexTransform& transform) {
    sink.Append(transform.ToString());
  }
  friend std::ostream& operator<<(std::ostream& out, const IndexTransform& transform) {
    return out << transform.ToString();
  }

 private:
  size_t HashMaps() const;

  IndexDomain domain_;
  RankVector<OutputMap> maps_;
};

// Checks the outputs against the explicit bounds of `outputs`, and takes from its bounds those that
// `transform` leaves implicit.
inline absl::StatusOr<IndexTransform> PropagateBounds(const IndexTransform& transform,
                                                      const IndexDomain& outputs) {
  return transform.Then(IndexTransform::Identity(outputs));
}

// Maps each point of `target` to the point of `source` that broadcasts to it. If both have labels,
// labelled dimensions match by label; the rest match from the last backwards. A source dimension
// with no match of its size must have size 1.
absl::StatusOr<IndexTransform> Align(const IndexDomain& source, const IndexDomain& target);

}  // namespace ixform
