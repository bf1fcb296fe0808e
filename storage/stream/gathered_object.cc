#include "ixform/storage/stream/gathered_object.h"

#include <algorithm>

#include "ixform/storage/scatter/pattern.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Lays a domain's points out in an array of its shape.
Placement InArray(const IndexDomain& domain, const Array& array) {
  RankVector<OutputMap> maps;
  for (int d = 0; d < domain.rank(); ++d)
    maps.push_back(OutputMap::Strided(d, -domain.dimensions()[d].interval.inclusive_min()));
  return {array.data(), array.ref().byte_strides,
          IndexTransform(Unchecked(), domain, std::move(maps)), array.strings()};
}

Index TextBytes(const Array& values) {
  Index bytes = 0;
  if (const auto texts = values.Values<std::string_view>(); texts.ok()) {
    for (const std::string_view text : *texts) bytes += std::ssize(text);
  }
  return bytes;
}

}  // namespace

GatheredObject::GatheredObject(const Source& source, IndexSpan object) : source_(&source) {
  const ChunkGrid grid = source.info().layout->objects().Clip(source.info().domain.shape());
  origin_ = grid.ChunkOrigin(object);
  shape_ = grid.ClippedShape(object);
}

Index GatheredObject::CostOf(const Transfer& local, const DataType& dtype) {
  Index bytes = SaturatingProduct(local.source.domain().shape(), dtype.item_size());
  bytes = std::min(bytes, kMaxFiniteIndex) + Index{sizeof(Part)};
  for (const OutputMap& map : local.source.maps()) {
    if (map.is_array()) bytes += SaturatingProduct(map.array().shape(), sizeof(Index));
  }
  return bytes;
}

absl::Status GatheredObject::Add(const Transfer& local, bool covers) {
  const DataType& dtype = source_->info().dtype;
  const IndexDomain& domain = local.source.domain();
  IXFORM_ASSIGN_OR_RETURN(Array values, Array::Allocate(dtype, domain.shape()));
  Pattern({local.memory.transform, InArray(domain, values)}, local.memory.byte_strides,
          dtype.item_size())
      .CopyToMemory(local.memory.data);
  bytes_ += CostOf(local, dtype);
  if (dtype.is_variable_length()) bytes_ += TextBytes(values);
  written_ += values.num_elements();
  parts_.push_back({local.source, std::move(values)});
  is_complete_ = covers;
  if (covers || written_ < SaturatingProduct(shape_)) return absl::OkStatus();
  return CheckCompleteness();
}

absl::Status GatheredObject::CheckCompleteness() {
  if (is_written_.empty()) {
    is_written_.resize(SaturatingProduct(shape_));
    bytes_ += std::ssize(is_written_);
  }
  const ArrayRef marks = MakeArrayRef(is_written_.data(), shape_);
  std::byte mark{1};
  for (; marked_parts_ < parts_.size(); ++marked_parts_) {
    const IndexTransform& where = parts_[marked_parts_].where;
    const Transfer marking{where, {&mark, {}, IndexTransform(Unchecked(), where.domain(), {})}};
    IXFORM_RETURN_IF_ERROR(marking.CopyTo(marks));
  }
  first_gap_ = is_written_.find('\0', first_gap_);
  is_complete_ = first_gap_ == std::string::npos;
  if (is_complete_) {
    bytes_ -= std::ssize(is_written_);
    std::string().swap(is_written_);
  }
  return absl::OkStatus();
}

Transfer GatheredObject::ToTransfer(const Part& part) {
  return {part.where, InArray(part.where.domain(), part.values)};
}

absl::Status GatheredObject::Join() {
  IXFORM_ASSIGN_OR_RETURN(Array whole, Array::Allocate(source_->info().dtype, shape_));
  for (const Part& part : parts_) IXFORM_RETURN_IF_ERROR(ToTransfer(part).CopyTo(whole.ref()));
  if (const auto texts = whole.Values<std::string_view>(); texts.ok()) {
    for (std::string_view& text : *texts) text = whole.strings()->Keep(text);
  }
  IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::FromShape(shape_));
  parts_.clear();
  parts_.push_back({IndexTransform::Identity(std::move(domain)), std::move(whole)});
  return absl::OkStatus();
}

absl::Status GatheredObject::Describe(std::vector<Transfer>& transfers) {
  if (is_complete_ && parts_.size() > 1) IXFORM_RETURN_IF_ERROR(Join());
  for (const Part& part : parts_) transfers.push_back(Place(ToTransfer(part)));
  return absl::OkStatus();
}

Transfer GatheredObject::Place(Transfer local) const {
  for (size_t d = 0; d < origin_.size(); ++d)
    local.source.internal_maps()[d].internal_offset() += origin_[d];
  return local;
}

}  // namespace ixform::internal
