// Opens a sparse matrix in AnnData's layout.

#include <algorithm>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/dataset/sparse_parts.h"
#include "ixform/storage/file.h"
#include "ixform/storage/open.h"
#include "ixform/storage/pattern.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/store/location.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

absl::StatusOr<Group> ExpectGroup(absl::StatusOr<Node> node) {
  if (!node.ok()) return node.status();
  if (Group* group = std::get_if<Group>(&node->value)) return std::move(*group);
  return InvalidArgument(std::get<View>(node->value).info().location,
                         " is a dense array, not a sparse matrix");
}

bool IsMatrix(const Group& group) {
  const Attributes& attributes = group.info().attributes;
  return attributes.Find("h5sparse_format") != nullptr ||
         (attributes.Find("encoding-type") != nullptr && attributes["encoding-type"] != "anndata");
}

absl::StatusOr<CsrView> OpenMatrix(const Group& group) {
  const Attributes& attributes = group.info().attributes;
  // AnnData before 0.7 had other names for both attributes.
  const bool is_old = attributes.Find("h5sparse_format") != nullptr;
  const Json& encoding = attributes[is_old ? "h5sparse_format" : "encoding-type"];
  if (encoding != (is_old ? "csr" : "csr_matrix")) {
    return InvalidArgument(group.info().location, " is not a CSR matrix: its \"encoding-type\" is ",
                           encoding.is_null() ? "missing" : Brief(encoding));
  }
  const Json& shape = attributes[is_old ? "h5sparse_shape" : "shape"];
  const auto size = [&](size_t d) {
    return shape.is_array() && shape.size() == 2 ? ToInteger(shape[d]).value_or(-1) : -1;
  };
  IXFORM_ASSIGN_OR_RETURN(const View offsets, group.OpenArray("indptr"));
  IXFORM_ASSIGN_OR_RETURN(const View indices, group.OpenArray("indices"));
  IXFORM_ASSIGN_OR_RETURN(const View values, group.OpenArray("data"));
  if (size(1) < 0 || !IsFinite(size(1)) || offsets.rank() != 1 ||
      size(0) + 1 != offsets.shape()[0]) {
    return InvalidArgument(group.info().location, ": its \"shape\" is ", Brief(shape),
                           ", which does not go with offsets of shape ", Tuple(offsets.shape()));
  }
  return At(CsrView::FromViews(offsets, indices, values, static_cast<Index>(size(1))),
            group.info().location);
}

absl::StatusOr<CsrView> InFile(const CsrView& matrix, const Group& file, std::string var) {
  Part part = matrix.internal_parts().list[0];
  part.file = file;
  part.var = std::move(var);
  return JoinParts({std::move(part)}, matrix.columns());
}

// A matrix that is named by its own path still has the tables of the file that it is in.
absl::StatusOr<CsrView> WithFileAbove(const CsrView& matrix, std::string_view location,
                                      const Context& context) {
  const bool is_local = IsLocal(location);
  const UrlPath path(is_local ? "local:///" + PathOf(location) : std::string(location));
  const size_t size = path.size();
  const std::string name = size > 0 ? path.Key(size - 1, size) : "";
  const std::string folder = size > 1 ? path.Key(size - 2, size - 1) : "";
  const bool is_raw = name == "X" && folder == "raw";
  const size_t depth = is_raw || folder == "layers" ? 2 : 1;
  if (depth == 1 && name != "X") return matrix;
  std::string above = is_local ? path.Key(0, size - depth) : path.Prefix(size - depth);
  if (above.empty()) above = ".";
  const absl::StatusOr<Group> file = OpenGroup(above, context);
  if (absl::IsNotFound(file.status())) return matrix;
  const std::string var = is_raw ? "raw/var" : "var";
  if (file.ok()) return InFile(matrix, *file, var);
  // Only the matrix may be readable. That is an error for those who need the names.
  const auto open = [=] { return At(OpenGroup(above, context), "looking for the columns' names"); };
  GroupInfo info{.location = RedactUrl(above), .access = std::make_shared<Access>(Access{context})};
  return InFile(matrix, DeferGroup(std::move(info), open), var);
}

// `location` leads to the group, and is empty if nothing does.
absl::StatusOr<CsrView> OpenIn(const Group& group, std::string_view location,
                               const Context& context) {
  if (group.info().format == kFormat) return RemakeCsr(group.source()->Describe());
  // Before AnnData 0.8 a file has no attribute that says what it is.
  const absl::StatusOr<Node> member = IsMatrix(group) ? absl::NotFoundError("") : group.Open("X");
  if (absl::IsNotFound(member.status()) && group.info().attributes["encoding-type"] != "anndata") {
    IXFORM_ASSIGN_OR_RETURN(const CsrView matrix, OpenMatrix(group));
    return WithFileAbove(matrix, location, context);
  }
  IXFORM_ASSIGN_OR_RETURN(const Group arrays, ExpectGroup(member));
  IXFORM_ASSIGN_OR_RETURN(const CsrView matrix, OpenMatrix(arrays));
  return InFile(matrix, group, "var");
}

absl::StatusOr<std::vector<CsrView>> OpenEach(const std::vector<std::string>& patterns,
                                              const Context& context) {
  std::vector<std::string> locations;
  for (const std::string& pattern : patterns) {
    IXFORM_ASSIGN_OR_RETURN(std::vector<std::string> matches, ExpandPattern(pattern, context));
    std::ranges::move(matches, std::back_inserter(locations));
  }
  std::vector<std::optional<CsrView>> opened(locations.size());
  IXFORM_RETURN_IF_ERROR(
      ParallelFor(std::ssize(locations), kFilesAtOnce, [&](Index i) -> absl::Status {
        IXFORM_ASSIGN_OR_RETURN(const Group group, ExpectGroup(OpenNode(locations[i], context)));
        IXFORM_ASSIGN_OR_RETURN(opened[i], OpenIn(group, locations[i], context));
        return absl::OkStatus();
      }));
  std::vector<CsrView> matrices;
  matrices.reserve(opened.size());
  for (const std::optional<CsrView>& matrix : opened) matrices.push_back(matrix.value());
  return matrices;
}

}  // namespace
}  // namespace ixform::internal::csr

namespace ixform {

absl::StatusOr<CsrView> OpenCsr(const Group& group) {
  return internal::NoThrow([&] {
    const GroupInfo& info = group.info();
    return info.access ? internal::csr::OpenIn(group, info.location, info.access->context)
                       : internal::csr::OpenIn(group, "", Context());
  });
}

absl::StatusOr<CsrView> OpenCsr(const Location& location, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<CsrView> matrices,
                          OpenEachCsr({location.text()}, context));
  return ConcatRows(matrices);
}

absl::StatusOr<std::vector<CsrView>> OpenEachCsr(const std::vector<std::string>& locations,
                                                 const Context& context) {
  return internal::NoThrow([&] { return internal::csr::OpenEach(locations, context); });
}

}  // namespace ixform
