#include "ixform/cli/sources.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/dataset.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/full_context.h"
#include "ixform/storage/groups.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/pattern.h"
#include "ixform/transform/internal/numpy_indexing.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"
#include "ixform/transform/json.h"

namespace ixform::cli {
namespace {

using internal::Kind;

absl::StatusOr<Term> LoadIndices(std::string_view path) {
  IndexFilesRead().emplace(path);
  IXFORM_ASSIGN_OR_RETURN(const View file, LoadNpy(std::string(path)));
  IXFORM_ASSIGN_OR_RETURN(const Array values, file.Read());
  if (file.dtype().kind() == Kind::kBool)
    return internal::MaskFromBytes(values.data(), values.shape());
  const ConstArrayRef array = values.ref();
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

std::set<std::string>& IndexFilesRead() {
  static auto* const paths = new std::set<std::string>;
  return *paths;
}

DimensionId ToDimension(const std::string& word) {
  int position = 0;
  return absl::SimpleAtoi(word, &position) ? DimensionId(position) : DimensionId(word);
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

absl::StatusOr<Node> OpenSource(const std::string& location, const std::string& selection,
                                const std::string& concat, const OpenOptions& options) {
  if (!concat.empty() || IsPattern(location)) {
    if (options.missing == Missing::kRaise)
      return absl::InvalidArgumentError("--missing raise is for one array or file, not for a join");
    IXFORM_ASSIGN_OR_RETURN(const Group joined,
                            OpenDataset(location, {.concat_dim = concat}, CommandContext()));
    return joined.Select(selection, LoadIndices);
  }
  IXFORM_ASSIGN_OR_RETURN(Node node, OpenNode(location, options, CommandContext()));
  if (const View* view = std::get_if<View>(&node.value)) {
    IXFORM_ASSIGN_OR_RETURN(View selected, Select(*view, selection));
    return Node{std::move(selected)};
  }
  if (selection.empty()) return node;
  return DecodeCf(std::get<Group>(node.value)).Select(selection, LoadIndices);
}

absl::StatusOr<View> OneArray(const Node& node) {
  const Group* group = std::get_if<Group>(&node.value);
  if (group == nullptr) return std::get<View>(node.value);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, group->ListVariables());
  return absl::InvalidArgumentError(
      absl::StrCat("this is a group; end the selection with \"['NAME']\" to choose one of: ",
                   absl::StrJoin(names, ", ")));
}

absl::StatusOr<std::vector<std::pair<std::string, View>>> ArraysOf(const Node& node) {
  std::vector<std::pair<std::string, View>> arrays;
  const Group* group = std::get_if<Group>(&node.value);
  if (group == nullptr) {
    arrays.emplace_back("", std::get<View>(node.value));
    return arrays;
  }
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, group->ListVariables());
  for (const std::string& name : names) {
    IXFORM_ASSIGN_OR_RETURN(const Node member, group->Open(name));
    if (const View* view = std::get_if<View>(&member.value)) arrays.emplace_back(name, *view);
  }
  return arrays;
}

}  // namespace ixform::cli
