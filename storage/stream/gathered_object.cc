#include "ixform/storage/stream/gathered_object.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/view/footprint.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/maps.h"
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

void KeepTexts(const Array& values, StringPool& pool) {
  if (const auto texts = values.Values<std::string_view>(); texts.ok()) pool.KeepAll(*texts);
}

// A part, and the transfers and plans that are made of it while it is stored.
constexpr Index kBytesPerPart = 8 * sizeof(Transfer);

// A writer with little memory may still hold this many parts, or it would gather next to nothing.
Index OverheadOfPart(Index memory) {
  constexpr Index kLeastParts = 64;
  return std::min(kBytesPerPart, memory / kLeastParts);
}

// In the growing lists, in their copy, and in the planner's.
Index CostAsPoints(const Transfer& local, const DataType& dtype) {
  const Index each = 4 * (local.source.output_rank() * Index{sizeof(Index)} + dtype.item_size());
  return SaturatingProduct(local.source.domain().shape(), each);
}

bool IsListed(const IndexTransform& where) {
  return std::ranges::any_of(where.maps(), &OutputMap::is_array);
}

bool IsFewPoints(const Transfer& local, const DataType& dtype) {
  return local.source.output_rank() > 0 && CostAsPoints(local, dtype) < kBytesPerPart;
}

}  // namespace

GatheredObject::GatheredObject(const Source& source, IndexSpan object, Index memory)
    : source_(&source), memory_(memory) {
  const ChunkGrid grid = source.info().layout->objects().Clip(source.info().domain.shape());
  origin_ = grid.ChunkOrigin(object);
  shape_ = grid.ClippedShape(object);
}

Index GatheredObject::CostOf(const Transfer& local, const DataType& dtype, Index memory) {
  if (IsFewPoints(local, dtype)) return CostAsPoints(local, dtype);
  Index bytes = SaturatingProduct(local.source.domain().shape(), dtype.item_size());
  bytes = std::min(bytes, kMaxFiniteIndex) + OverheadOfPart(memory);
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
  // An object costs about as much as a part, and so does each list of points.
  const bool is_few = !covers && IsFewPoints(local, dtype);
  if (IsFewPoints(local, dtype) && point_values_.empty()) bytes_ += OverheadOfPart(memory_);
  bytes_ += CostOf(local, dtype, memory_) + TextBytesOf(values);
  written_ += values.num_elements();
  if (is_few) {
    AddPoints(local.source, values);
  } else {
    IXFORM_RETURN_IF_ERROR(EndPoints());
    parts_.push_back({local.source, std::move(values)});
  }
  is_complete_ = covers;
  if (covers || written_ < SaturatingProduct(shape_)) return absl::OkStatus();
  return CheckCompleteness(local.source);
}

void GatheredObject::AddPoints(const IndexTransform& where, const Array& values) {
  point_indices_.resize(shape_.size());
  for (size_t d = 0; d < shape_.size(); ++d) {
    ForEachOutput(where.maps()[d], where.domain(), values.shape(),
                  [&](Index /*i*/, Index index) { point_indices_[d].push_back(index); });
  }
  if (values.dtype().is_variable_length()) {
    if (!point_texts_) point_texts_ = std::make_unique<StringPool>();
    KeepTexts(values, *point_texts_);
  }
  point_values_.insert(point_values_.end(), values.data(),
                       values.data() + values.num_elements() * values.dtype().item_size());
}

absl::Status GatheredObject::EndPoints() {
  if (point_values_.empty()) return absl::OkStatus();
  const Index count = std::ssize(point_indices_[0]);
  IXFORM_ASSIGN_OR_RETURN(Array values, Array::Allocate(source_->info().dtype, {count}));
  std::ranges::copy(std::exchange(point_values_, {}), values.data());
  RankVector<OutputMap> maps;
  for (const std::vector<Index>& indices : std::exchange(point_indices_, {})) {
    IndexBuffer listed = AllocateIndices(count);
    std::ranges::copy(indices, listed.get());
    maps.push_back(OutputMap::Array(AdoptDense(std::move(listed), {count})));
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain points, IndexDomain::FromShape({count}));
  IXFORM_ASSIGN_OR_RETURN(IndexTransform where, IndexTransform::Create(points, maps));
  parts_.push_back({std::move(where), std::move(values)});
  return absl::OkStatus();
}

absl::Status GatheredObject::Mark(const IndexTransform& where) {
  std::byte mark{1};
  const Transfer marking{where, {&mark, {}, IndexTransform(Unchecked(), where.domain(), {})}};
  return marking.CopyTo(MakeArrayRef(is_written_.data(), shape_));
}

absl::Status GatheredObject::CheckCompleteness(const IndexTransform& latest) {
  if (is_written_.empty()) {
    is_written_.resize(SaturatingProduct(shape_));
    IXFORM_RETURN_IF_ERROR(EndPoints());
    for (const Part& part : parts_) IXFORM_RETURN_IF_ERROR(Mark(part.where));
  } else {
    IXFORM_RETURN_IF_ERROR(Mark(latest));
  }
  first_gap_ = is_written_.find('\0', first_gap_);
  is_complete_ = first_gap_ == std::string::npos;
  if (is_complete_) std::string().swap(is_written_);
  return absl::OkStatus();
}

bool GatheredObject::Meets(const IndexDomain& box) const {
  for (int d = 0; d < box.rank() && box.rank() == std::ssize(shape_); ++d) {
    const IndexInterval own(Unchecked(), origin_[d], origin_[d] + shape_[d]);
    if (Intersect(own, box[d].interval).empty()) return false;
  }
  return true;
}

Transfer GatheredObject::ToTransfer(const Part& part) {
  return {part.where, InArray(part.where.domain(), part.values)};
}

absl::Status GatheredObject::Join() {
  IXFORM_ASSIGN_OR_RETURN(Array whole, Array::Allocate(source_->info().dtype, shape_));
  for (const Part& part : parts_) IXFORM_RETURN_IF_ERROR(ToTransfer(part).CopyTo(whole.ref()));
  if (whole.dtype().is_variable_length()) KeepTexts(whole, *whole.strings());
  IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::FromShape(shape_));
  parts_.clear();
  parts_.push_back({IndexTransform::Identity(std::move(domain)), std::move(whole)});
  return absl::OkStatus();
}

absl::Status GatheredObject::Describe(std::vector<Transfer>& transfers) {
  IXFORM_RETURN_IF_ERROR(EndPoints());
  if (is_complete_ && (parts_.size() > 1 || IsListed(parts_[0].where)))
    IXFORM_RETURN_IF_ERROR(Join());
  for (const Part& part : parts_) transfers.push_back(Place(ToTransfer(part)));
  return absl::OkStatus();
}

Transfer GatheredObject::Place(Transfer local) const {
  for (size_t d = 0; d < origin_.size(); ++d)
    local.source.internal_maps()[d].internal_offset() += origin_[d];
  return local;
}

}  // namespace ixform::internal
