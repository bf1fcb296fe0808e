// The commands that move values between arrays and .npy files.

#include <algorithm>
#include <iostream>

#include "absl/strings/numbers.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/read_stats.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

// A view of an array in memory. It is converted whole, so that a value which would be lost is found
// before anything is written.
absl::StatusOr<View> LoadAs(const std::string& path, const DataType& dtype) {
  IXFORM_ASSIGN_OR_RETURN(View file, LoadNpy(path));
  if (file.dtype() == dtype) return file;
  IXFORM_ASSIGN_OR_RETURN(const Array converted,
                          internal::At(internal::Convert(*file.info().memory, dtype), path));
  return FromArray(converted);
}

void PrintStats(const ReadStats& stats) {
  std::cerr << "requests        " << stats.requests << "\n"
            << "bytes_fetched   " << stats.bytes_fetched << "\n"
            << "chunks_decoded  " << stats.chunks_decoded << "\n"
            << "cache_hits      " << stats.cache_hits << "\n";
}

}  // namespace

absl::Status RunRead(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view, OpenSelection(arguments.source, arguments.selection,
                                                         {.missing = arguments.missing}));
  const ReadStatsScope scope;
  if (arguments.output.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const std::string text, FormatValues(view));
    std::cout << text << "\n";
  } else {
    IXFORM_RETURN_IF_ERROR(SaveFile(
        arguments.output, [&](Appender append) { return WriteNpy(view, append, ShowProgress); }));
  }
  if (arguments.stats) PrintStats(scope.stats());
  return absl::OkStatus();
}

absl::Status RunWrite(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view,
                          OpenSelection(arguments.target, arguments.selection,
                                        {.writable = true, .sync = !arguments.no_sync}));
  IXFORM_ASSIGN_OR_RETURN(const View file, LoadAs(arguments.input, view.dtype()));
  const ConstArrayRef& values = *file.info().memory;
  // Blocks only serve to show progress. With an index array they could change which of several
  // values for one element comes last.
  if (values.shape != view.shape() ||
      std::ranges::any_of(view.transform().maps(), &OutputMap::is_array))
    return view.Write(values);
  IXFORM_ASSIGN_OR_RETURN(const Index count, view.domain().CountElements());
  IXFORM_ASSIGN_OR_RETURN(Blocks blocks, Blocks::Create(view, {.unit = SplitUnit::kShards}));
  Index done = 0;
  while (const std::optional<Block> block = blocks.Next()) {
    IXFORM_ASSIGN_OR_RETURN(const View part, view.Select(block->selection()));
    ConstArrayRef inside = values;
    inside.shape = block->shape;
    for (int d = 0; d < view.rank(); ++d) inside.data += block->origin[d] * values.byte_strides[d];
    IXFORM_RETURN_IF_ERROR(part.Write(inside));
    done += part.domain().CountElements().value_or(0);
    ShowProgress(done * view.dtype().item_size(), count * view.dtype().item_size());
  }
  return absl::OkStatus();
}

absl::Status RunAppend(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view, Open(arguments.target, CommandContext(),
                                                {.writable = true, .sync = !arguments.no_sync}));
  IXFORM_ASSIGN_OR_RETURN(const View file, LoadAs(arguments.input, view.dtype()));
  int number = 0;
  const DimensionId axis =
      absl::SimpleAtoi(arguments.axis, &number) ? DimensionId(number) : DimensionId(arguments.axis);
  return view.Append(*file.info().memory, axis).status();
}

}  // namespace ixform::cli
