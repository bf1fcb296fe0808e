#include "ixform/storage/view/footprint.h"

#include <algorithm>

#include "ixform/storage/blocks.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

Index TextBytesOf(const Array& values) {
  if (!values.dtype().is_variable_length()) return 0;
  Index bytes = 0;
  const auto* texts = reinterpret_cast<const std::string_view*>(values.data());
  for (Index i = 0, count = values.num_elements(); i < count; ++i) bytes += std::ssize(texts[i]);
  return bytes;
}

absl::StatusOr<Index> MemoryPerElement(const View& view) {
  constexpr Index kMostSampled = 256;
  const Index item_size = view.dtype().item_size();
  if (!view.dtype().is_variable_length() || view.domain().empty()) return item_size;
  IXFORM_ASSIGN_OR_RETURN(const RankVector<Index> chunk,
                          TypicalChunkShape(view, SplitUnit::kChunks));
  const RankVector<Index> shape = view.shape();
  Block sample{shape, ShrinkToFit(chunk, kMostSampled)};
  Index longest = 0;
  // At the start, in the middle and at the end.
  for (const Index halves : {0, 1, 2}) {
    for (int d = 0; d < view.rank(); ++d)
      sample.origin[d] = (shape[d] - sample.shape[d]) / 2 * halves;
    IXFORM_ASSIGN_OR_RETURN(const View part, view.Select(sample.selection()));
    IXFORM_ASSIGN_OR_RETURN(const Array values, part.Read());
    longest = std::max(longest, TextBytesOf(values) / values.num_elements());
  }
  return item_size + longest;
}

}  // namespace ixform::internal
