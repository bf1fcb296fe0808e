// The commands that move values.

#include <iostream>

#include "absl/strings/str_split.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/npy/npy.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

using internal::Json;

// Calls visit(block) on slices along the first dimension, which share no shard and have about
// 256 MiB each, where the selection allows that.
absl::Status ForEachBlock(const View& view, SplitUnit unit,
                          absl::FunctionRef<absl::Status(const Selection&)> visit) {
  IXFORM_ASSIGN_OR_RETURN(const Index count, view.domain().CountElements());
  const Index total = internal::SaturatingProduct({count, view.dtype().item_size()});
  const Index blocks = internal::CeilDiv(total, Index{256} << 20);
  if (blocks <= 1) return visit(Selection());
  IXFORM_ASSIGN_OR_RETURN(const BlockSizes sizes,
                          view.Split(std::min({blocks, view.shape()[0], Index{1} << 20}), unit));
  Index start = 0;
  for (const Index size : sizes[0]) {
    IXFORM_RETURN_IF_ERROR(visit(Selection().Select(Slice(start, start + size))));
    start += size;
    ShowProgress(total / view.shape()[0] * start, total);
  }
  return absl::OkStatus();
}

absl::Status SaveNpy(const View& view, Appender append) {
  bool has_header = false;
  const auto save = [&](const Selection& block) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const View part, view.Select(block));
    IXFORM_ASSIGN_OR_RETURN(Array values, part.Read());
    if (const DataType type = internal::NpyTypeFor(values); type != values.dtype()) {
      IXFORM_ASSIGN_OR_RETURN(values, internal::Convert(values.ref(), type));
    }
    if (!std::exchange(has_header, true))
      IXFORM_RETURN_IF_ERROR(append(internal::NpyHeader(values.dtype(), view.shape())));
    return append({reinterpret_cast<const char*>(values.data()),
                   static_cast<size_t>(values.num_elements() * values.dtype().item_size())});
  };
  // The header needs the length of the longest string.
  return view.dtype().is_variable_length() ? save(Selection())
                                           : ForEachBlock(view, SplitUnit::kChunks, save);
}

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
    return SaveFile(arguments.output, [&](Appender append) { return SaveNpy(view, append); });
  IXFORM_ASSIGN_OR_RETURN(const std::string text, FormatValues(view));
  std::cout << text << "\n";
  return absl::OkStatus();
}

absl::Status RunWrite(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view,
                          OpenSelection(arguments.target, arguments.selection,
                                        {.writable = true, .sync = !arguments.no_sync}));
  IXFORM_ASSIGN_OR_RETURN(internal::NpyFile file, internal::LoadNpy(arguments.input));
  if (file.array.dtype != view.dtype()) {
    IXFORM_ASSIGN_OR_RETURN(
        const Array converted,
        internal::At(internal::Convert(file.array, view.dtype()), arguments.input));
    file = {converted.ref(), std::make_shared<Array>(converted)};
  }
  if (file.array.shape != view.shape()) return view.Write(file.array);
  // In blocks, to show progress.
  Index done = 0;
  return ForEachBlock(view, SplitUnit::kShards, [&](const Selection& block) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const View part, view.Select(block));
    ConstArrayRef values = file.array;
    values.shape = part.shape();
    if (part.rank() > 0)
      values.data += std::exchange(done, done + values.shape[0]) * values.byte_strides[0];
    return part.Write(values);
  });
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
