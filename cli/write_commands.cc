// The commands that make or change arrays and groups.

#include <iostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create.h"
#include "ixform/storage/pyramid.h"
#include "ixform/storage/saved.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

using Json = nlohmann::json;
using Kind = DataType::Kind;

// Null for no text.
absl::StatusOr<Json> ParseFlag(const std::string& text, std::string_view flag) {
  if (text.empty()) return Json();
  return internal::At(internal::ParseJson(text), flag);
}

// For text and bytes it is the value itself, though Zarr spells bytes in base64.
Json ToFillValue(const std::string& text, const DataType& dtype) {
  if (text.empty()) return nullptr;
  if (dtype.kind() == Kind::kFixedBytes || dtype.kind() == Kind::kBytes)
    return absl::Base64Escape(text);
  if (dtype.kind() == Kind::kFixedUnicode || dtype.kind() == Kind::kString) return text;
  return ParseFlag(text, "--fill-value").value_or(Json(text));
}

absl::StatusOr<CreateOptions> ToCreateOptions(const Arguments& arguments, const DataType& dtype) {
  CreateOptions options{.chunks = {arguments.chunks.begin(), arguments.chunks.end()},
                        .shards = {arguments.shards.begin(), arguments.shards.end()},
                        .zarr_format = arguments.zarr_format,
                        .fill_value = ToFillValue(arguments.fill_value, dtype),
                        .labels = arguments.labels,
                        .overwrite = arguments.overwrite,
                        .sync = !arguments.no_sync,
                        .null_fill_value = arguments.null_fill_value};
  if (const std::string& codecs = arguments.codecs; codecs.find_first_of("[{") == 0) {
    IXFORM_ASSIGN_OR_RETURN(options.codecs, ParseFlag(codecs, "--codecs"));
  } else if (codecs == "none") {
    options.codecs = Json::array();
  } else if (!codecs.empty()) {
    options.codecs = std::vector<std::string>(absl::StrSplit(codecs, ','));
  }
  IXFORM_ASSIGN_OR_RETURN(options.attributes, ParseFlag(arguments.attributes, "--attributes"));
  return options;
}

absl::StatusOr<CopyOptions> ToCopyOptions(const Arguments& arguments, const DataType& dtype) {
  IXFORM_ASSIGN_OR_RETURN(CreateOptions target, ToCreateOptions(arguments, dtype));
  return CopyOptions{
      .target = std::move(target),
      .memory = arguments.memory,
      .progress = ShowProgress,
      .chunks_by_label = arguments.chunks_by_label,
      .shards_by_label = arguments.shards_by_label,
      .warn = [](const std::string& sentence) { std::cerr << "ixform: " << sentence << "\n"; }};
}

}  // namespace

absl::Status RunCopy(const Arguments& arguments) {
  IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.target, ".zarr"));
  IXFORM_ASSIGN_OR_RETURN(const Node source,
                          OpenSource(arguments.source, arguments.selection, arguments.concat,
                                     {.missing = arguments.missing}));
  if (const Group* group = std::get_if<Group>(&source.value)) {
    IXFORM_ASSIGN_OR_RETURN(const CopyOptions options, ToCopyOptions(arguments, DataType()));
    return Copy(*group, arguments.target, options, CommandContext()).status();
  }
  const View& view = std::get<View>(source.value);
  IXFORM_ASSIGN_OR_RETURN(const CopyOptions options, ToCopyOptions(arguments, view.dtype()));
  return Copy(view, arguments.target, options, CommandContext()).status();
}

absl::Status RunPyramid(const Arguments& arguments) {
  IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.target, ".zarr"));
  IXFORM_ASSIGN_OR_RETURN(const Node source, OpenSource(arguments.source, arguments.selection, "",
                                                        {.missing = arguments.missing}));
  IXFORM_ASSIGN_OR_RETURN(const View image, OneArray(source));
  PyramidOptions options{.levels = arguments.levels, .scale = arguments.scale};
  IXFORM_ASSIGN_OR_RETURN(options.method, ParseDownsampleMethod(arguments.method));
  IXFORM_ASSIGN_OR_RETURN(options.copy, ToCopyOptions(arguments, image.dtype()));
  return WritePyramid(image, arguments.target, options, CommandContext()).status();
}

absl::Status RunSave(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const Node source,
                          OpenSource(arguments.source, arguments.selection, arguments.concat,
                                     {.missing = arguments.missing}));
  IXFORM_RETURN_IF_ERROR(CheckIsNoSource(arguments.target, arguments.source, source));
  IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.target, ".json"));
  return Save(source, arguments.target, CommandContext());
}

absl::Status RunCreate(const Arguments& arguments) {
  IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.target, ".zarr"));
  IXFORM_ASSIGN_OR_RETURN(const DataType dtype, DataType::Parse(arguments.dtype));
  IXFORM_ASSIGN_OR_RETURN(const CreateOptions options, ToCreateOptions(arguments, dtype));
  return Create(arguments.target, arguments.shape, dtype, options, CommandContext()).status();
}

absl::Status RunCreateGroup(const Arguments& arguments) {
  IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.target, ".zarr"));
  IXFORM_ASSIGN_OR_RETURN(Json attributes, ParseFlag(arguments.attributes, "--attributes"));
  const GroupOptions options{std::move(attributes), arguments.zarr_format, !arguments.no_sync};
  return CreateGroup(arguments.target, options, CommandContext()).status();
}

absl::Status RunResize(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view,
                          Open(arguments.target, ForWriting(arguments), CommandContext()));
  return view.Resize(arguments.shape).status();
}

absl::Status RunUpdateAttributes(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const Json changes, ParseFlag(arguments.attributes, "ATTRIBUTES"));
  IXFORM_ASSIGN_OR_RETURN(Node node,
                          OpenNode(arguments.target, ForWriting(arguments), CommandContext()));
  if (Group* group = std::get_if<Group>(&node.value)) return group->UpdateAttributes(changes);
  return std::get<View>(node.value).UpdateAttributes(changes).status();
}

absl::Status RunConsolidate(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const Group group,
                          OpenGroup(arguments.target, ForWriting(arguments), CommandContext()));
  return group.Consolidate();
}

}  // namespace ixform::cli
