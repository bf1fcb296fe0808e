// The commands that move values into arrays and out of them.

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/element/numbers.h"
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

// Loading a .npy file whole also serves a pipe.
absl::StatusOr<Node> OpenInput(const std::string& input, const std::string& selection,
                               const std::string& concat) {
  std::error_code ignored;
  if (!std::filesystem::is_fifo(input, ignored)) return OpenSource(input, selection, concat);
  IXFORM_ASSIGN_OR_RETURN(const View file, LoadNpy(input));
  IXFORM_ASSIGN_OR_RETURN(View selected, Select(file, selection));
  return Node{std::move(selected)};
}

// A .npy file has no description, so it is written as an array in memory is: integers as stored
// numbers, and floats for an array of integers as what those stand for.
absl::StatusOr<View> ValuesFor(const View& target, const Node& input) {
  IXFORM_ASSIGN_OR_RETURN(View values, OneArray(input));
  const bool needs_encoding =
      values.dtype().kind() == DataType::Kind::kDatetime ||
      (internal::IsReal(values.dtype()) && internal::IsInteger(target.dtype()));
  if (values.info().format != "npy" || needs_encoding) return values;
  return values.Raw();
}

}  // namespace

absl::Status RunRead(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const Node node,
                          OpenSource(arguments.source, arguments.selection, arguments.concat,
                                     {.missing = arguments.missing}));
  const ReadStatsScope scope;
  if (arguments.output.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const auto arrays, ArraysOf(node));
    for (const auto& [name, view] : arrays) {
      IXFORM_ASSIGN_OR_RETURN(const std::string text, FormatValues(view));
      if (!name.empty()) std::cout << Printable(name) << ":\n";
      std::cout << text << "\n";
    }
  } else {
    IXFORM_ASSIGN_OR_RETURN(const View view, OneArray(node));
    IXFORM_RETURN_IF_ERROR(CheckIsNoSource(arguments.output, arguments.source, {view}));
    IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.output, ".npy"));
    const auto write = [&](AppendBytes append) { return WriteNpy(view, append, ShowProgress); };
    IXFORM_RETURN_IF_ERROR(WriteLocalFile(arguments.output, write, /*sync=*/false));
  }
  if (arguments.stats) PrintStats(scope.stats());
  return absl::OkStatus();
}

absl::Status RunWrite(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View whole,
                          Open(arguments.target, ForWriting(arguments), CommandContext()));
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(whole, arguments.selection));
  IXFORM_ASSIGN_OR_RETURN(const Node input, OpenInput(arguments.input, "", ""));
  IXFORM_ASSIGN_OR_RETURN(const View values, ValuesFor(view, input));
  IXFORM_ASSIGN_OR_RETURN(const Index count, view.domain().CountElements());
  const Index total = count * view.dtype().item_size();
  const ProgressScope scope(
      [&](const Progress& now) { ShowProgress(std::min(now.bytes_written, total - 1), total); });
  IXFORM_RETURN_IF_ERROR(view.Write(values));
  ShowProgress(total, total);
  return absl::OkStatus();
}

absl::Status RunAppend(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const Node target,
                          OpenNode(arguments.target, ForWriting(arguments), CommandContext()));
  IXFORM_ASSIGN_OR_RETURN(const Node input,
                          OpenInput(arguments.input, arguments.selection, arguments.concat));
  const std::string& name = arguments.axis.empty() ? arguments.concat : arguments.axis;
  if (const Group* group = std::get_if<Group>(&target.value)) {
    if (name.empty()) return absl::InvalidArgumentError("give --axis, the label to append along");
    IXFORM_ASSIGN_OR_RETURN(const Group dataset, input.ToGroup());
    return group->Append(dataset, name);
  }
  const View& array = std::get<View>(target.value);
  IXFORM_ASSIGN_OR_RETURN(const View values, ValuesFor(array, input));
  return array.Append(values, ToDimension(name.empty() ? "0" : name)).status();
}

}  // namespace ixform::cli
