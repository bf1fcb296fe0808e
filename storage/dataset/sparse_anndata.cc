// Opens a sparse matrix in AnnData's layout.

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/open.h"
#include "ixform/storage/sparse.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::InvalidArgument;

absl::StatusOr<View> OpenArray(const Group& group, const std::string& name) {
  IXFORM_ASSIGN_OR_RETURN(Node node, group.open_member(name));
  if (View* view = std::get_if<View>(&node.value)) return std::move(*view);
  return InvalidArgument(group.location, "/", name, " is a group, not an array");
}

absl::StatusOr<Group> ExpectGroup(absl::StatusOr<Node> node) {
  if (!node.ok()) return node.status();
  if (Group* group = std::get_if<Group>(&node->value)) return std::move(*group);
  return InvalidArgument(std::get<View>(node->value).info().location,
                         " is a dense array, not a sparse matrix");
}

absl::StatusOr<CsrView> OpenMatrix(const Group& group) {
  using internal::Member;
  // AnnData before 0.7 had other names for both attributes.
  const bool is_old = group.attributes.contains("h5sparse_format");
  const internal::Json& encoding =
      Member(group.attributes, is_old ? "h5sparse_format" : "encoding-type");
  if (encoding != (is_old ? "csr" : "csr_matrix")) {
    return InvalidArgument(group.location, " is not a CSR matrix: its \"encoding-type\" is ",
                           encoding.is_null() ? "missing" : internal::Brief(encoding));
  }
  const internal::Json& shape = Member(group.attributes, is_old ? "h5sparse_shape" : "shape");
  const auto size = [&](size_t d) {
    return shape.is_array() && shape.size() == 2 ? internal::ToInteger(shape[d]).value_or(-1) : -1;
  };
  IXFORM_ASSIGN_OR_RETURN(const View offsets, OpenArray(group, "indptr"));
  IXFORM_ASSIGN_OR_RETURN(const View indices, OpenArray(group, "indices"));
  IXFORM_ASSIGN_OR_RETURN(const View values, OpenArray(group, "data"));
  if (size(1) < 0 || !internal::IsFinite(size(1)) || offsets.rank() != 1 ||
      size(0) + 1 != offsets.shape()[0]) {
    return InvalidArgument(group.location, ": its \"shape\" is ", internal::Brief(shape),
                           ", which does not go with offsets of shape ",
                           internal::Tuple(offsets.shape()));
  }
  return internal::At(CsrView::FromViews(offsets, indices, values, static_cast<Index>(size(1))),
                      group.location);
}

}  // namespace

absl::StatusOr<CsrView> OpenCsr(const Group& group) {
  return internal::NoThrow([&]() -> absl::StatusOr<CsrView> {
    if (internal::Member(group.attributes, "encoding-type") != "anndata") return OpenMatrix(group);
    IXFORM_ASSIGN_OR_RETURN(const Group matrix, ExpectGroup(group.open_member("X")));
    return OpenMatrix(matrix);
  });
}

absl::StatusOr<CsrView> OpenCsr(std::string_view location, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const Group group, ExpectGroup(OpenNode(location, context)));
  return OpenCsr(group);
}

}  // namespace ixform
