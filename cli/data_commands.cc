// The commands that move values.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_split.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/create.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/npy.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

using internal::Json;

absl::StatusOr<CreateOptions> ToCreateOptions(const Arguments& arguments, const DataType& dtype) {
  CreateOptions options{.chunks = {arguments.chunks.begin(), arguments.chunks.end()},
                        .shards = {arguments.shards.begin(), arguments.shards.end()},
                        .zarr_format = arguments.zarr_format,
                        .labels = arguments.labels,
                        .overwrite = arguments.overwrite,
                        .sync = !arguments.no_sync};
  if (const std::string& codecs = arguments.codecs; codecs.find_first_of("[{") == 0) {
    IXFORM_ASSIGN_OR_RETURN(options.codecs, internal::At(internal::ParseJson(codecs), "--codecs"));
  } else if (!codecs.empty()) {
    options.codecs = codecs == "none" ? std::vector<std::string>()
                                      : std::vector<std::string>(absl::StrSplit(codecs, ','));
  }
  if (const std::string& fill = arguments.fill_value; !fill.empty()) {
    options.fill_value =
        internal::IsText(dtype) ? Json(fill) : internal::ParseJson(fill).value_or(Json(fill));
  }
  if (!arguments.attributes.empty()) {
    IXFORM_ASSIGN_OR_RETURN(
        options.attributes,
        internal::At(internal::ParseJson(arguments.attributes), "--attributes"));
  }
  return options;
}

}  // namespace

absl::Status RunRead(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view, OpenSelection(arguments.source, arguments.selection));
  if (!arguments.output.empty())
    return SaveFile(arguments.output,
                    [&](Appender append) { return WriteNpy(view, append, ShowProgress); });
  IXFORM_ASSIGN_OR_RETURN(const std::string text, FormatValues(view));
  std::cout << text << "\n";
  return absl::OkStatus();
}

absl::Status RunWrite(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view,
                          OpenSelection(arguments.target, arguments.selection,
                                        {.writable = true, .sync = !arguments.no_sync}));
  IXFORM_ASSIGN_OR_RETURN(View values, LoadNpy(arguments.input));
  // All at once, so that a value which does not fit stops the write before it starts.
  if (values.dtype() != view.dtype()) {
    IXFORM_ASSIGN_OR_RETURN(
        const Array converted,
        internal::At(internal::Convert(*values.info().memory, view.dtype()), arguments.input));
    IXFORM_ASSIGN_OR_RETURN(values, FromArray(converted));
  }
  const ConstArrayRef& all = *values.info().memory;
  if (all.shape != view.shape()) return view.Write(all);
  // In blocks, to show progress. A cut across an index array could change which duplicate wins.
  if (std::ranges::any_of(view.transform().maps(), &OutputMap::is_array)) return view.Write(all);
  IXFORM_ASSIGN_OR_RETURN(Blocks blocks, Blocks::Create(view, {.unit = SplitUnit::kShards}));
  const Index total = internal::SaturatingProduct(all.shape, all.dtype.item_size());
  Index done = 0;
  while (const std::optional<Block> block = blocks.Next()) {
    IXFORM_ASSIGN_OR_RETURN(const View part, view.Select(block->selection()));
    IXFORM_RETURN_IF_ERROR(
        part.Write({all.dtype, all.data + internal::Dot(block->origin, all.byte_strides),
                    block->shape, all.byte_strides}));
    done += internal::SaturatingProduct(block->shape, all.dtype.item_size());
    ShowProgress(done, total);
  }
  return absl::OkStatus();
}

absl::Status RunCopy(const Arguments& arguments) {
  Context reading = CommandContext();
  reading.set_bytes_in_flight(arguments.memory / 4);
  IXFORM_ASSIGN_OR_RETURN(const View whole, Open(arguments.source, reading));
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(whole, arguments.selection));
  IXFORM_ASSIGN_OR_RETURN(CreateOptions target, ToCreateOptions(arguments, view.dtype()));
  return Copy(view, arguments.target, {std::move(target), arguments.memory, ShowProgress},
              CommandContext())
      .status();
}

absl::Status RunCreate(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const DataType dtype, DataType::Parse(arguments.dtype));
  IXFORM_ASSIGN_OR_RETURN(const CreateOptions options, ToCreateOptions(arguments, dtype));
  return Create(arguments.target, arguments.shape, dtype, options, CommandContext()).status();
}

absl::Status RunResize(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view,
                          Open(arguments.target, CommandContext(), {.writable = true}));
  return view.Resize(arguments.shape).status();
}

}  // namespace ixform::cli
