// Opens a sparse matrix in AnnData's layout.

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/open.h"
#include "ixform/storage/sparse.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::InvalidArgument;

absl::StatusOr<Group> ExpectGroup(absl::StatusOr<Node> node) {
  if (!node.ok()) return node.status();
  if (Group* group = std::get_if<Group>(&node->value)) return std::move(*group);
  return InvalidArgument(std::get<View>(node->value).info().location,
                         " is a dense array, not a sparse matrix");
}

absl::StatusOr<CsrView> OpenMatrix(const Group& group) {
  const Attributes& attributes = group.info().attributes;
  // AnnData before 0.7 had other names for both attributes.
  const bool is_old = attributes.Find("h5sparse_format") != nullptr;
  const internal::Json& encoding = attributes[is_old ? "h5sparse_format" : "encoding-type"];
  if (encoding != (is_old ? "csr" : "csr_matrix")) {
    return InvalidArgument(group.info().location, " is not a CSR matrix: its \"encoding-type\" is ",
                           encoding.is_null() ? "missing" : internal::Brief(encoding));
  }
  const internal::Json& shape = attributes[is_old ? "h5sparse_shape" : "shape"];
  const auto size = [&](size_t d) {
    return shape.is_array() && shape.size() == 2 ? internal::ToInteger(shape[d]).value_or(-1) : -1;
  };
  IXFORM_ASSIGN_OR_RETURN(const View offsets, group.OpenArray("indptr"));
  IXFORM_ASSIGN_OR_RETURN(const View indices, group.OpenArray("indices"));
  IXFORM_ASSIGN_OR_RETURN(const View values, group.OpenArray("data"));
  if (size(1) < 0 || !internal::IsFinite(size(1)) || offsets.rank() != 1 ||
      size(0) + 1 != offsets.shape()[0]) {
    return InvalidArgument(group.info().location, ": its \"shape\" is ", internal::Brief(shape),
                           ", which does not go with offsets of shape ",
                           internal::Tuple(offsets.shape()));
  }
  return internal::At(CsrView::FromViews(offsets, indices, values, static_cast<Index>(size(1))),
                      group.info().location);
}

}  // namespace

absl::StatusOr<CsrView> OpenCsr(const Group& group) {
  return internal::NoThrow([&]() -> absl::StatusOr<CsrView> {
    if (group.info().attributes["encoding-type"] != "anndata") return OpenMatrix(group);
    IXFORM_ASSIGN_OR_RETURN(const Group matrix, ExpectGroup(group.Open("X")));
    return OpenMatrix(matrix);
  });
}

absl::StatusOr<CsrView> OpenCsr(std::string_view location, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const Group group, ExpectGroup(OpenNode(location, context)));
  return OpenCsr(group);
}

}  // namespace ixform
