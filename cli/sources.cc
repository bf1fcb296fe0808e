#include "ixform/cli/sources.h"

#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/full_context.h"
#include "ixform/storage/npy.h"
#include "ixform/transform/internal/numpy_indexing.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"
#include "ixform/transform/json.h"

namespace ixform::cli {
namespace {

using internal::Kind;

absl::StatusOr<Term> LoadIndices(std::string_view path) {
  IXFORM_ASSIGN_OR_RETURN(const View file, LoadNpy(std::string(path)));
  if (file.dtype().kind() == Kind::kBool) {
    IXFORM_ASSIGN_OR_RETURN(const Array mask, file.Read());
    return internal::MaskFromBytes(mask.data(), mask.shape());
  }
  const ConstArrayRef& array = *file.info().memory;
  // NumPy saves an empty list as float64.
  if (!internal::IsInteger(array.dtype) && internal::Product(array.shape) != 0) {
    return internal::InvalidArgument(path, " holds ", array.dtype.name(),
                                     ", but indices must be integers or booleans");
  }
  return Term(
      internal::CopyIndices({array.data, static_cast<int>(array.dtype.item_size()),
                             array.dtype.kind() == Kind::kInt, array.shape, array.byte_strides}));
}

}  // namespace

Context& CommandContext() {
  static auto* const context = new Context(FullContext());
  return *context;
}

absl::StatusOr<View> Select(const View& view, const std::string& selection) {
  if (!absl::StripLeadingAsciiWhitespace(selection).starts_with('{'))
    return view.Select(selection, LoadIndices);
  IXFORM_ASSIGN_OR_RETURN(const internal::Json message,
                          internal::At(internal::ParseJson(selection), "invalid_json"));
  IXFORM_ASSIGN_OR_RETURN(IndexTransform transform, TransformFromJson(message));
  // An empty list of points cannot tell its rank.
  if (transform.output_rank() == 0 && transform.domain().empty()) {
    IXFORM_ASSIGN_OR_RETURN(
        transform, IndexTransform::Create(transform.domain(), RankVector<OutputMap>(view.rank())));
  }
  return view.Apply(transform);
}

absl::StatusOr<View> OpenSelection(const std::string& location, const std::string& selection,
                                   const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const View view, Open(location, CommandContext(), options));
  return Select(view, selection);
}

}  // namespace ixform::cli
