#include "ixform/resolve/copy.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

absl::Status CheckSide(const CopySide& side) {
  IXFORM_RETURN_IF_ERROR(side.picked.status());
  const IndexTransform& picked = *side.picked;
  if (picked.output_rank() != std::ssize(side.shape) || side.origin.size() != side.shape.size()) {
    return InvalidArgument("an array of shape ", Tuple(side.shape), " cannot hold a piece of rank ",
                           picked.output_rank());
  }
  if (Product(side.shape) != side.count)
    return InvalidArgument(side.count, " elements do not fill the shape ", Tuple(side.shape));
  RankVector<Dimension> dimensions(side.shape.size());
  for (size_t d = 0; d < dimensions.size(); ++d) {
    IXFORM_ASSIGN_OR_RETURN(dimensions[d].interval,
                            IndexInterval::Sized(side.origin[d], side.shape[d]));
  }
  const IndexDomain bounds(Unchecked(), std::move(dimensions));
  for (int d = 0; d < bounds.rank(); ++d)
    IXFORM_RETURN_IF_ERROR(CheckOutputs(picked.maps()[d], picked.domain(), bounds, d));
  return absl::OkStatus();
}

// The byte offset of each row's first element, and the step within a row.
struct Rows {
  std::vector<Index> starts;
  Index step = 0;
};

// The bytes that one step along an input moves. Nothing if an index array varies along it.
std::optional<Index> FindStep(const CopySide& side, int input, Index item_size) {
  const RankVector<Index> strides = ContiguousStrides(side.shape, item_size);
  Index step = 0;
  for (size_t d = 0; d < strides.size(); ++d) {
    const OutputMap& map = side.picked->maps()[d];
    if (!map.DependsOn(input)) continue;
    if (map.is_array()) return std::nullopt;
    step += map.stride() * strides[d];
  }
  return step;
}

// `outer` is the piece's shape, with 1 for the dimensions that lie within a row.
std::vector<Index> FindRowStarts(const CopySide& side, IndexSpan outer, Index item_size) {
  const RankVector<Index> strides = ContiguousStrides(side.shape, item_size);
  std::vector<Index> starts(SaturatingProduct(outer));
  for (int d = 0; const OutputMap& map : side.picked->maps()) {
    const Index stride = strides[d];
    const Index origin = side.origin[d++];
    ForEachOutput(map, side.picked->domain(), outer,
                  [&](Index i, Index output) { starts[i] += (output - origin) * stride; });
  }
  return starts;
}

// A size that the compiler knows makes each move one instruction. 0 stands for any other.
template <Index kSize>
void CopyRows(const std::byte* from, const Rows& from_rows, std::byte* to, const Rows& to_rows,
              Index length, Index item_size) {
  const Index size = kSize == 0 ? item_size : kSize;
  for (size_t row = 0; row < to_rows.starts.size(); ++row) {
    const std::byte* in = from + from_rows.starts[row];
    std::byte* out = to + to_rows.starts[row];
    for (Index i = 0; i < length; ++i)
      std::memcpy(out + i * to_rows.step, in + i * from_rows.step, size);
  }
}

}  // namespace

absl::Status CopyElements(const CopySide& from, const CopySide& to, Index item_size) {
  IXFORM_RETURN_IF_ERROR(CheckSide(from));
  IXFORM_RETURN_IF_ERROR(CheckSide(to));
  RankVector<Index> outer = from.picked->domain().shape();
  // The last dimensions make one block while both sides are contiguous, and the next makes a row.
  Index block = item_size;
  Index length = 1;
  Rows in;
  Rows out;
  for (int d = static_cast<int>(outer.size()) - 1; d >= 0 && length == 1; --d) {
    if (outer[d] == 1) continue;
    const std::optional<Index> from_step = FindStep(from, d, item_size);
    const std::optional<Index> to_step = FindStep(to, d, item_size);
    if (!from_step || !to_step) break;
    in.step = *from_step;
    out.step = *to_step;
    if (in.step == block && out.step == block) {
      block *= outer[d];
    } else {
      length = outer[d];
    }
    outer[d] = 1;
  }
  const auto copy = block == 1   ? CopyRows<1>
                    : block == 2 ? CopyRows<2>
                    : block == 4 ? CopyRows<4>
                    : block == 8 ? CopyRows<8>
                                 : CopyRows<0>;
  return NoThrow([&] {
    in.starts = FindRowStarts(from, outer, item_size);
    out.starts = FindRowStarts(to, outer, item_size);
    copy(from.data, in, to.data, out, length, block);
    return absl::OkStatus();
  });
}

}  // namespace internal

std::optional<StridedForm> ToStridedForm(const IndexTransform& transform, IndexSpan strides) {
  if (transform.output_rank() != std::ssize(strides)) return std::nullopt;
  const IndexDomain& domain = transform.domain();
  StridedForm form{domain.shape(), 0, RankVector<Index>(domain.rank(), 0)};
  for (int d = 0; const OutputMap& map : transform.maps()) {
    const Index stride = strides[d++];
    if (map.is_array()) return std::nullopt;
    Index first = map.offset();
    if (map.is_strided()) {
      const int input = map.input_dimension();
      first = internal::MulAdd(first, map.stride(), domain[input].interval.inclusive_min());
      form.strides[input] = internal::MulAdd(form.strides[input], map.stride(), stride);
    }
    form.offset = internal::MulAdd(form.offset, first, stride);
  }
  return form;
}

}  // namespace ixform
