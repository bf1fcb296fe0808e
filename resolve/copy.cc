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

// `outer` is the piece's shape, with 1 for the dimension `along` that the rows take, if any.
Rows FindRows(const CopySide& side, IndexSpan outer, int along, Index item_size) {
  const RankVector<Index> strides = ContiguousStrides(side.shape, item_size);
  Rows rows{std::vector<Index>(SaturatingProduct(outer))};
  for (int d = 0; const OutputMap& map : side.picked->maps()) {
    const Index stride = strides[d];
    const Index origin = side.origin[d++];
    ForEachOutput(map, side.picked->domain(), outer,
                  [&](Index i, Index output) { rows.starts[i] += (output - origin) * stride; });
    if (along >= 0 && map.DependsOn(along)) rows.step += map.stride() * stride;
  }
  return rows;
}

// A size that the compiler knows makes each move one instruction. 0 stands for any other.
template <Index kSize>
void CopyRows(const std::byte* from, const Rows& from_rows, std::byte* to, const Rows& to_rows,
              Index length, Index item_size) {
  const Index size = kSize == 0 ? item_size : kSize;
  const bool is_contiguous = from_rows.step == size && to_rows.step == size;
  for (size_t row = 0; row < to_rows.starts.size(); ++row) {
    const std::byte* in = from + from_rows.starts[row];
    std::byte* out = to + to_rows.starts[row];
    if (is_contiguous) {
      std::memcpy(out, in, length * size);
      continue;
    }
    for (Index i = 0; i < length; ++i)
      std::memcpy(out + i * to_rows.step, in + i * from_rows.step, size);
  }
}

}  // namespace

absl::Status CopyElements(const CopySide& from, const CopySide& to, Index item_size) {
  IXFORM_RETURN_IF_ERROR(CheckSide(from));
  IXFORM_RETURN_IF_ERROR(CheckSide(to));
  RankVector<Index> outer = from.picked->domain().shape();
  int along = static_cast<int>(outer.size()) - 1;
  const auto varies = [&](const OutputMap& map) { return map.is_array() && map.DependsOn(along); };
  if (along >= 0 && (outer[along] == 1 || std::ranges::any_of(from.picked->maps(), varies) ||
                     std::ranges::any_of(to.picked->maps(), varies)))
    along = -1;
  const Index length = along < 0 ? 1 : std::exchange(outer[along], 1);
  const auto copy = item_size == 1   ? CopyRows<1>
                    : item_size == 2 ? CopyRows<2>
                    : item_size == 4 ? CopyRows<4>
                    : item_size == 8 ? CopyRows<8>
                                     : CopyRows<0>;
  return NoThrow([&] {
    copy(from.data, FindRows(from, outer, along, item_size), to.data,
         FindRows(to, outer, along, item_size), length, item_size);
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
