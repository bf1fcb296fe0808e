#include "ixform/transform/eigen.h"

#include <algorithm>

#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::InvalidArgument;

absl::StatusOr<AffineForm> ToAffine(const IndexTransform& transform) {
  AffineForm form;
  form.matrix.setZero(transform.output_rank(), transform.input_rank());
  form.offset.resize(transform.output_rank());
  for (int out = 0; out < transform.output_rank(); ++out) {
    const OutputMap& map = transform.maps()[out];
    if (map.is_array())
      return InvalidArgument("output ", out, " is an index array, which is not affine");
    if (map.is_strided()) form.matrix(out, map.input_dimension()) = map.stride();
    form.offset(out) = map.offset();
  }
  return form;
}

absl::StatusOr<IndexTransform> FromAffine(IndexDomain domain, const AffineForm& form) {
  if (form.matrix.cols() != domain.rank() || form.matrix.rows() != form.offset.size()) {
    return InvalidArgument("a ", form.matrix.rows(), " x ", form.matrix.cols(),
                           " matrix does not fit ", form.offset.size(),
                           " offsets and a domain of rank ", domain.rank());
  }
  RankVector<OutputMap> maps;
  for (Eigen::Index out = 0; out < form.matrix.rows(); ++out) {
    OutputMap& map = maps.emplace_back(OutputMap::Constant(form.offset(out)));
    for (int d = 0; d < domain.rank(); ++d) {
      if (form.matrix(out, d) == 0) continue;
      if (map.is_strided()) {
        return InvalidArgument("row ", out, " uses inputs ", map.input_dimension(), " and ", d,
                               ", but an output can use only one");
      }
      map = OutputMap::Strided(d, form.offset(out), form.matrix(out, d));
    }
  }
  return IndexTransform::Create(std::move(domain), std::move(maps));
}

absl::StatusOr<IndexMatrix> MapPoints(const IndexTransform& transform,
                                      const Eigen::Ref<const IndexMatrix>& points) {
  if (points.rows() != transform.input_rank()) {
    return InvalidArgument("the points have ", points.rows(), " rows, but the domain has rank ",
                           transform.input_rank());
  }
  return internal::NoThrow([&]() -> absl::StatusOr<IndexMatrix> {
    IndexMatrix mapped(transform.output_rank(), points.cols());
    for (Eigen::Index i = 0; i < points.cols(); ++i) {
      const IndexSpan point(points.data() + i * points.outerStride(), points.rows());
      IXFORM_ASSIGN_OR_RETURN(const RankVector<Index> output,
                              internal::At(transform(point), "point ", i));
      std::ranges::copy(output, mapped.data() + i * mapped.rows());
    }
    return mapped;
  });
}

}  // namespace ixform
