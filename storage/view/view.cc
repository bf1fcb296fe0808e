#include "ixform/storage/view.h"

#include <algorithm>

#include "ixform/storage/element/convert_encoded.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/storage/view/write_order.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::InvalidArgument;
using internal::Leaves;
using internal::NoThrow;
using internal::Tuple;

absl::Status CheckRef(const ConstArrayRef& array, const DataType& dtype) {
  if (array.dtype != dtype)
    return InvalidArgument("the view's elements are ", dtype.full_name(), ", but the array's are ",
                           array.dtype.full_name());
  if (array.shape.size() != array.byte_strides.size()) {
    return InvalidArgument("the array has ", array.shape.size(), " dimensions but ",
                           array.byte_strides.size(), " strides");
  }
  if (array.data == nullptr && internal::Product(array.shape) != 0)
    return InvalidArgument("the array's data is null");
  return absl::OkStatus();
}

// Pairs the view with an array that broadcasts to its shape.
absl::StatusOr<Transfer> Pair(const View& view, const ConstArrayRef& array) {
  IXFORM_RETURN_IF_ERROR(view.domain().CountElements().status());
  // As in NumPy, extra dimensions of size 1 in front are dropped.
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::FromShape(array.shape));
  IXFORM_ASSIGN_OR_RETURN(IndexTransform placement, Align(domain, view.domain()));
  return Transfer{view.transform(),
                  {const_cast<std::byte*>(array.data), array.byte_strides, std::move(placement)}};
}

// What an array repeats by broadcasting need be converted only once.
ConstArrayRef WithoutRepeats(ConstArrayRef array) {
  for (size_t d = 0; d < array.shape.size(); ++d) {
    if (array.byte_strides[d] == 0) array.shape[d] = std::min<Index>(array.shape[d], 1);
  }
  return array;
}

absl::StatusOr<Array> ToStored(const ConstArrayRef& values, const View& target) {
  IXFORM_ASSIGN_OR_RETURN(const internal::StoredForm form,
                          internal::StoredForm::Of(target.dtype(), target.attributes()));
  return internal::ConvertArray(values, form);
}

template <typename Edit>
SourceEditor::Edited Edited(const std::shared_ptr<const Source>& source, std::string_view what,
                            Edit edit) {
  if (source->editor() == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("an array of the format \"", source->info().format, "\" cannot ", what));
  }
  return NoThrow([&]() -> SourceEditor::Edited {
    IXFORM_RETURN_IF_ERROR(internal::AwaitEarlierWrites(View(source)));
    return edit(*source->editor());
  });
}

// The array has the view's shape.
class MemorySource final : public Source {
 public:
  MemorySource(SourceInfo info, ArrayRef array, std::shared_ptr<const void> owner)
      : info_(std::move(info)), array_(std::move(array)), owner_(std::move(owner)) {}

  const SourceInfo& info() const override { return info_; }
  bool internal_feeds_sinks() const override { return true; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    for (const Transfer& transfer : transfers) IXFORM_RETURN_IF_ERROR(transfer.CopyFrom(array_));
    return absl::OkStatus();
  }

  absl::Status Write(absl::Span<const Transfer> transfers) const override {
    if (!info_.writable) return Source::Write(transfers);
    for (const Transfer& transfer : transfers) IXFORM_RETURN_IF_ERROR(transfer.CopyTo(array_));
    return absl::OkStatus();
  }

 private:
  SourceInfo info_;
  ArrayRef array_;
  std::shared_ptr<const void> owner_;
};

absl::StatusOr<View> ViewOfMemory(const ArrayRef& array, std::shared_ptr<const void> owner,
                                  bool writable) {
  IXFORM_RETURN_IF_ERROR(CheckRef(array, array.dtype));
  IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::FromShape(array.shape));
  // Nothing here could keep the text of strings that were written.
  SourceInfo info{.domain = std::move(domain),
                  .dtype = array.dtype,
                  .writable = writable && !array.dtype.is_variable_length(),
                  .format = "memory",
                  .memory = array};
  return View(std::make_shared<MemorySource>(std::move(info), array, std::move(owner)));
}

}  // namespace

View::View(std::shared_ptr<const Source> source)
    : source_(std::move(source)), transform_(IndexTransform::Identity(source_->info().domain)) {}

std::vector<std::string> View::dimension_names() const {
  const std::vector<StoredDimension>& stored = info().dimensions;
  const RankVector<OutputMap>& maps = transform_.maps();
  std::vector<std::string> names;
  for (int d = 0; d < rank(); ++d) {
    std::string& name = names.emplace_back(domain()[d].label);
    for (size_t out = 0; out < stored.size(); ++out) {
      const bool follows = maps[out].is_strided() && maps[out].input_dimension() == d;
      if (name.empty() && follows && info().domain[out].label.empty()) name = stored[out].name;
    }
  }
  return names;
}

absl::StatusOr<View> View::With(absl::StatusOr<IndexTransform>&& transform) const {
  if (!transform.ok()) return transform.status();
  return absl::StatusOr<View>(std::in_place, internal::Unchecked(), source_, *std::move(transform));
}

absl::StatusOr<View> View::Select(const Selection& selection) const {
  return With(selection.Apply(transform_));
}
absl::StatusOr<View> View::Apply(const Dims& operations) const {
  return With(operations.Apply(transform_));
}
absl::StatusOr<View> View::Apply(const IndexTransform& transform) const {
  return With(transform.Then(transform_));
}

absl::StatusOr<Array> View::Read() const {
  IXFORM_ASSIGN_OR_RETURN(std::vector<Array> arrays, ReadBatch({this, 1}));
  return std::move(arrays[0]);
}

absl::Status View::ReadInto(const ArrayRef& target) const {
  if (dtype().is_variable_length())
    return InvalidArgument("elements of variable length can only be read into a new array");
  IXFORM_RETURN_IF_ERROR(CheckRef(target, dtype()));
  if (target.shape != shape())
    return InvalidArgument("the view has shape ", Tuple(shape()), ", but the target has ",
                           Tuple(target.shape));
  return NoThrow([&]() -> absl::Status {
    IXFORM_RETURN_IF_ERROR(domain().CountElements().status());
    Leaves leaves;
    IXFORM_RETURN_IF_ERROR(AddTransfer(leaves, *this, target, nullptr));
    if (!leaves.Overlap(target)) return leaves.Read();
    IXFORM_ASSIGN_OR_RETURN(const Array staged, Read());
    return internal::CopyArray(staged.ref(), target);
  });
}

absl::Status View::Write(const ConstArrayRef& values) const {
  IXFORM_RETURN_IF_ERROR(CheckRef(values, values.dtype));
  return NoThrow([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const Transfer transfer, Pair(*this, values));
    if (values.dtype != dtype()) {
      IXFORM_ASSIGN_OR_RETURN(const Array converted, ToStored(WithoutRepeats(values), *this));
      return Write(ConstArrayRef(converted.ref()));
    }
    IXFORM_RETURN_IF_ERROR(internal::AwaitEarlierWrites(*this));
    IXFORM_ASSIGN_OR_RETURN(const Leaves leaves,
                            internal::WriteRouter().Route(*source_, {&transfer, 1}));
    if (!leaves.Overlap(values)) return internal::WriteLeaves(leaves);
    IXFORM_ASSIGN_OR_RETURN(const Array staged, Array::Allocate(dtype(), values.shape));
    IXFORM_RETURN_IF_ERROR(internal::CopyArray(values, staged.ref()));
    return Write(ConstArrayRef(staged.ref()));
  });
}

absl::StatusOr<View> View::Resize(IndexSpan shape) const {
  const IndexTransform whole = IndexTransform::Identity(info().domain);
  if (transform_ != whole) return InvalidArgument("only a view of a whole array can be resized");
  if (std::ssize(shape) != rank())
    return InvalidArgument("shape ", Tuple(shape), " does not have rank ", rank());
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape).status());
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Source> resized,
                          Edited(source_, "be resized",
                                 [&](const SourceEditor& editor) { return editor.Resize(shape); }));
  return View(std::move(resized));
}

absl::StatusOr<View> View::Append(const ConstArrayRef& values, const DimensionId& axis) const {
  if (transform_ != IndexTransform::Identity(info().domain))
    return InvalidArgument("only a view of a whole array can be appended to");
  IXFORM_RETURN_IF_ERROR(CheckRef(values, values.dtype));
  IXFORM_ASSIGN_OR_RETURN(const int d, domain().Find(axis));
  if (values.dtype != dtype()) {
    IXFORM_ASSIGN_OR_RETURN(const Array converted,
                            NoThrow([&] { return ToStored(values, *this); }));
    return Append(ConstArrayRef(converted.ref()), d);
  }
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Source> longer,
                          Edited(source_, "be appended to", [&](const SourceEditor& editor) {
                            return editor.Append(values, d);
                          }));
  return View(std::move(longer));
}

absl::StatusOr<View> View::AppendFlat(const ConstArrayRef& values, const DimensionId& axis) const {
  IXFORM_ASSIGN_OR_RETURN(const int d, domain().Find(axis));
  RankVector<Index> added = shape();
  added[d] = 1;
  const Index slice = internal::SaturatingProduct(added);
  const Index count = values.shape[0];
  if (slice == 0 ? count != 0 : count % slice != 0)
    return InvalidArgument(count, " elements are not whole slices of shape ", Tuple(added));
  added[d] = slice == 0 ? 0 : count / slice;
  return Append(ConstArrayRef{values.dtype, values.data, added,
                              internal::COrderStrides(added, values.dtype.item_size())},
                d);
}

absl::Status View::WriteConverted(const ConstArrayRef& values) const { return Write(values); }

absl::StatusOr<View> View::UpdateAttributes(const nlohmann::json& changes) const {
  IXFORM_ASSIGN_OR_RETURN(
      std::shared_ptr<const Source> updated,
      Edited(source_, "have its attributes changed",
             [&](const SourceEditor& editor) { return editor.UpdateAttributes(changes); }));
  return View({}, std::move(updated), IndexTransform(transform_));
}

absl::StatusOr<std::vector<Array>> ReadBatch(absl::Span<const View> views) {
  return NoThrow([&]() -> absl::StatusOr<std::vector<Array>> {
    std::vector<Array> arrays;
    Leaves leaves;
    for (const View& view : views) {
      IXFORM_ASSIGN_OR_RETURN(Array array, internal::AllocateResult(view));
      IXFORM_RETURN_IF_ERROR(AddTransfer(leaves, view, array.ref(), array.strings()));
      arrays.push_back(std::move(array));
    }
    IXFORM_RETURN_IF_ERROR(leaves.Read());
    return arrays;
  });
}

absl::StatusOr<View> FromArray(const ArrayRef& array, std::shared_ptr<const void> owner) {
  return ViewOfMemory(array, std::move(owner), /*writable=*/true);
}

absl::StatusOr<View> FromArray(const ConstArrayRef& array, std::shared_ptr<const void> owner) {
  return ViewOfMemory(
      {array.dtype, const_cast<std::byte*>(array.data), array.shape, array.byte_strides},
      std::move(owner), /*writable=*/false);
}

absl::StatusOr<View> FromArray(const Array& array) {
  return FromArray(array.ref(), std::make_shared<Array>(array));
}

}  // namespace ixform
