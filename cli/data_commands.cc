// The commands that move values between arrays and .npy files.

#include <algorithm>
#include <iostream>

#include "absl/strings/numbers.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/file.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/progress.h"
#include "ixform/storage/read_stats.h"
#include "ixform/transform/status_macros.h"

namespace ixform::cli {
namespace {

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
    IXFORM_RETURN_IF_ERROR(CheckIsNoSource(arguments.output, arguments.source, {view}));
    IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.output, ".npy"));
    const auto write = [&](AppendBytes append) { return WriteNpy(view, append, ShowProgress); };
    IXFORM_RETURN_IF_ERROR(WriteLocalFile(arguments.output, write, /*sync=*/false));
  }
  if (arguments.stats) PrintStats(scope.stats());
  return absl::OkStatus();
}

absl::Status RunWrite(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view,
                          OpenSelection(arguments.target, arguments.selection,
                                        {.writable = true, .sync = !arguments.no_sync}));
  IXFORM_ASSIGN_OR_RETURN(const View file, LoadNpy(arguments.input));
  IXFORM_ASSIGN_OR_RETURN(const Index count, view.domain().CountElements());
  const Index total = count * view.dtype().item_size();
  const ProgressScope scope(
      [&](const Progress& now) { ShowProgress(std::min(now.bytes_written, total - 1), total); });
  IXFORM_RETURN_IF_ERROR(view.Write(*file.info().memory));
  ShowProgress(total, total);
  return absl::OkStatus();
}

absl::Status RunAppend(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view, Open(arguments.target, CommandContext(),
                                                {.writable = true, .sync = !arguments.no_sync}));
  IXFORM_ASSIGN_OR_RETURN(const View file, LoadNpy(arguments.input));
  int number = 0;
  const DimensionId axis =
      absl::SimpleAtoi(arguments.axis, &number) ? DimensionId(number) : DimensionId(arguments.axis);
  return view.Append(*file.info().memory, axis).status();
}

}  // namespace ixform::cli
