// The public reductions in terms of those that have kernels.

#pragma once

#include "absl/functional/function_ref.h"
#include "ixform/storage/element/reduction.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// `reduce` is given `view`, or a mask of its shape.
absl::StatusOr<View> ComputeStatistic(
    const View& view, Statistic statistic, const ReduceOptions& options,
    absl::FunctionRef<absl::StatusOr<View>(const View&, const Reduction::Options&)> reduce);

}  // namespace ixform::internal
