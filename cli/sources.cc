#include "ixform/cli/sources.h"

#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/full_context.h"
#include "ixform/storage/npy/npy.h"
#include "ixform/transform/internal/numpy_indexing.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"
#include "ixform/transform/json.h"

namespace ixform::cli {
namespace {

using internal::Kind;

absl::StatusOr<Term> LoadIndices(std::string_view path) {
  IXFORM_ASSIGN_OR_RETURN(const internal::NpyFile file, internal::LoadNpy(std::string(path)));
  const ConstArrayRef& array = file.array;
  if (array.dtype.kind() == Kind::kBool) {
    IXFORM_ASSIGN_OR_RETURN(const Array mask, Array::Allocate(array.dtype, array.shape));
    IXFORM_RETURN_IF_ERROR(internal::CopyArray(array, mask.ref()));
    return internal::MaskFromBytes(mask.data(), mask.shape());
  }
  // NumPy saves an empty list as float64.
  if (!internal::IsInteger(array.dtype) && internal::Product(array.shape) != 0) {
    return internal::InvalidArgument(path, " holds ", array.dtype.name(),
                                     ", but indices must be integers or booleans");
  }
  return Term(
      internal::CopyIndices({array.data, static_cast<int>(array.dtype.item_size()),
                             array.dtype.kind() == Kind::kInt, array.shape, array.byte_strides}));
}

bool IsNpy(const Handle& file) {
  std::string start(internal::kNpyMagic.size(), '\0');
  return file.size() >= std::ssize(start) &&
         file.Read({{0, internal::AsMutableBytes(start)}}).ok() && start == internal::kNpyMagic;
}

absl::StatusOr<Node> OpenNpy(const std::string& path, const std::string& inner,
                             const Context& /*context*/, const OpenOptions& /*options*/) {
  if (!inner.empty())
    return absl::NotFoundError(absl::StrCat(path, " is an array, and has no member ", inner));
  IXFORM_ASSIGN_OR_RETURN(const internal::NpyFile file, internal::LoadNpy(path));
  IXFORM_ASSIGN_OR_RETURN(View view, FromArray(file.array, file.owner));
  return Node{std::move(view)};
}

}  // namespace

const Context& CommandContext() {
  static const Context* const context = [] {
    auto* made = new Context(FullContext());
    made->AddFormat(".npy", {IsNpy, OpenNpy});
    return made;
  }();
  return *context;
}

absl::StatusOr<View> Select(const View& view, const std::string& selection) {
  if (!absl::StripLeadingAsciiWhitespace(selection).starts_with('{')) {
    IXFORM_ASSIGN_OR_RETURN(const Selection parsed, Selection::Parse(selection, LoadIndices));
    return view.Select(parsed);
  }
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
