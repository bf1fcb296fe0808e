#include "ixform/storage/transfer.h"

#include "ixform/storage/scatter/pattern.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

absl::StatusOr<internal::Pattern> CheckedPattern(const Transfer& transfer,
                                                 const ConstArrayRef& array) {
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain bounds, IndexDomain::FromShape(array.shape));
  if (transfer.source.output_rank() != bounds.rank() ||
      array.byte_strides.size() != array.shape.size()) {
    return internal::InvalidArgument("an array of shape ", internal::Tuple(array.shape),
                                     " cannot serve a transfer of rank ",
                                     transfer.source.output_rank());
  }
  for (int d = 0; d < bounds.rank(); ++d) {
    IXFORM_RETURN_IF_ERROR(
        internal::CheckOutputs(transfer.source.maps()[d], transfer.source.domain(), bounds, d));
  }
  return internal::NoThrow([&]() -> absl::StatusOr<internal::Pattern> {
    return internal::Pattern(transfer, array.byte_strides, array.dtype.item_size());
  });
}

}  // namespace

absl::StatusOr<Transfer> Transfer::Restrict(const Piece& piece) const {
  return internal::NoThrow([&] {
    absl::StatusOr<Transfer> part = *this;
    internal::RestrictInPlace(*part, piece);
    return part;
  });
}

void internal::RestrictInPlace(Transfer& transfer, const Piece& piece) {
  piece.internal_localize(transfer.source);
  piece.internal_narrow(transfer.memory.transform);
}

absl::StatusOr<Transfer> internal::Crop(const Transfer& transfer, const IndexDomain& box) {
  const IndexTransform inside = IndexTransform::Identity(box);
  Transfer part = transfer;
  IXFORM_ASSIGN_OR_RETURN(part.source, Substitute(box, inside.maps(), transfer.source));
  IXFORM_ASSIGN_OR_RETURN(part.memory.transform,
                          Substitute(box, inside.maps(), transfer.memory.transform));
  return part;
}

IndexTransform internal::FromOrigin(const IndexDomain& domain) {
  RankVector<OutputMap> maps;
  for (int d = 0; d < domain.rank(); ++d)
    maps.push_back(OutputMap::Strided(d, -domain[d].interval.inclusive_min()));
  return {{}, domain, std::move(maps)};
}

absl::Status Transfer::CopyFrom(const ConstArrayRef& array) const {
  if (source.domain().empty()) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const internal::Pattern pattern, CheckedPattern(*this, array));
  pattern.CopyToMemory(array.data);
  return absl::OkStatus();
}

absl::Status Transfer::CopyTo(const ArrayRef& array) const {
  if (source.domain().empty()) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const internal::Pattern pattern, CheckedPattern(*this, array));
  pattern.CopyFromMemory(array.data);
  return absl::OkStatus();
}

absl::Status internal::CopyArray(const ConstArrayRef& from, const ArrayRef& to) {
  IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::FromShape(to.shape));
  const IndexTransform all = IndexTransform::Identity(std::move(domain));
  return Transfer{all, {to.data, to.byte_strides, all}}.CopyFrom(from);
}

}  // namespace ixform
