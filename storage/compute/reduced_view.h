// Views that have one element for each block, or each group, of another view's.

#pragma once

#include "ixform/storage/compute/spread.h"
#include "ixform/storage/element/reduction.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

struct ReducedOptions {
  Reduction::Options reduction;

  // How many positions along each dimension make a result. The last result may have fewer.
  RankVector<Index> factors;

  // If set, they take the place of the factor along `group_axis`. No group is empty.
  Groups groups;
  int group_axis = 0;

  // That of the input, which settles the order of additions. By default it is looked up. A recipe
  // records it, since it may leave out the members that have the chunks.
  RankVector<Index> chunk_shape;
};

// `input` starts at 0, and is not empty. The result has its rank, and `info` but for the shape and
// the type.
absl::StatusOr<View> MakeReducedView(const View& input, ReducedOptions options, SourceInfo info);

absl::StatusOr<View> RemakeReduced(const Recipe& recipe);

// Of the results of `method`, with the attributes that hold for them.
SourceInfo DescribeReduced(const View& input, Method method, std::string_view format);

// Whether `method` picks the same element from stored numbers as from what they stand for.
bool KeepsEncoding(const View& input, Method method);

}  // namespace ixform::internal
