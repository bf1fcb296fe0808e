// The commands that describe an array or a selection.

#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/picture.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/advise.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/file.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

using internal::Json;
using Report = std::vector<std::pair<std::string, Json>>;

// Text that came from a file is shown as JSON wherever it could disturb a terminal.
std::string Show(const std::string& name, const Json& value) {
  if (name.starts_with("bytes") && value.get<Index>() >= 1024)
    return absl::StrCat(value.dump(), " (", FormatBytes(value.get<Index>()), ")");
  const std::string text = internal::DumpJson(value);
  return value.is_string() && text.find("\\u") == std::string::npos ? value.get<std::string>()
                                                                    : text;
}

void Print(const Report& report, bool as_json) {
  Json object;
  for (const auto& [name, value] : report) {
    object[name] = value;
    if (as_json || (value.empty() && name != "shape")) continue;
    const Json lines = name == "notes" || name == "members" ? value : Json::array({value});
    for (size_t i = 0; i < lines.size(); ++i)
      std::cout << absl::StrFormat("%-16s%s\n", i == 0 ? name : "", Show(name, lines[i]));
  }
  // Strict JSON, in which a number that is not finite becomes null.
  if (as_json) std::cout << object.dump(2, ' ', false, Json::error_handler_t::replace) << "\n";
}

// As Zarr spells a grid: for each dimension a size, or a list of sizes and of [size, count].
Json SizesOf(const ChunkGrid& grid) {
  Json axes = Json::array();
  for (int d = 0; d < grid.rank(); ++d) {
    Json runs = Json::array();
    for (const auto [size, count] : grid[d].runs())
      runs.push_back(count == 1 ? Json(size) : Json::array({size, count}));
    axes.push_back(grid[d].regular_size() != 0 ? Json(grid[d].regular_size()) : runs);
  }
  return axes;
}

Report DescribeArray(const View& view) {
  const SourceInfo& info = view.info();
  std::vector<std::string> labels;
  for (const Dimension& dimension : view.domain().dimensions()) labels.push_back(dimension.label);
  return {{"kind", "array"},
          {"format", info.format},
          {"shape", IndexSpan(view.shape())},
          {"dtype", info.dtype.name()},
          {"labels", absl::StrJoin(labels, "").empty() ? Json() : Json(labels)},
          {"chunks", info.layout ? SizesOf(info.layout->chunks) : Json()},
          {"shards", info.layout && info.layout->shards ? SizesOf(*info.layout->shards) : Json()},
          {"bytes", internal::SaturatingProduct(view.shape(), info.dtype.item_size())},
          {"fill_value", info.fill_value},
          {"codecs", info.codecs},
          {"attributes", info.attributes.AsStored()},
          {"notes", info.notes}};
}

absl::StatusOr<ChunkLayout> LayoutToPrice(const Arguments& arguments, const SourceInfo& info) {
  const auto to_grid = [&](IndexSpan sizes, const char* option) -> absl::StatusOr<ChunkGrid> {
    if (std::ssize(sizes) != info.domain.rank()) {
      return internal::InvalidArgument(option, " has rank ", sizes.size(),
                                       ", but the array has rank ", info.domain.rank());
    }
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(sizes));
    return grid.Clip(info.domain.shape());
  };
  if (arguments.chunks.empty() && !info.layout)
    return internal::InvalidArgument("the array has no chunks; give --chunks");
  ChunkLayout layout = arguments.chunks.empty() ? *info.layout : ChunkLayout();
  if (!arguments.chunks.empty()) {
    IXFORM_ASSIGN_OR_RETURN(layout.chunks, to_grid(arguments.chunks, "--chunks"));
  }
  if (!arguments.shards.empty()) {
    IXFORM_ASSIGN_OR_RETURN(layout.shards, to_grid(arguments.shards, "--shards"));
  }
  return layout;
}

absl::Status Draw(const Arguments& arguments, const View& view, const ChunkGrid& grid,
                  const Cost& cost) {
  const IndexDomain& array = view.info().domain;
  std::vector<DimensionId> ids;
  for (const std::string& word : arguments.draw) {
    int position = 0;
    ids.push_back(absl::SimpleAtoi(word, &position) ? DimensionId(position) : DimensionId(word));
  }
  for (int d = 0; arguments.draw.empty() && d < std::min(array.rank(), 2); ++d) ids.emplace_back(d);
  IXFORM_ASSIGN_OR_RETURN(const RankVector<int> dimensions, array.FindAll(ids));
  const bool as_svg = !arguments.svg.empty();
  IXFORM_ASSIGN_OR_RETURN(
      const Picture picture,
      MakePicture(view.transform(), array, grid, dimensions, as_svg ? 128 : 32, as_svg ? 128 : 40));
  if (!as_svg) {
    std::cout << "\n" << ToTerminal(picture);
    return absl::OkStatus();
  }
  const std::string title =
      absl::StrCat(cost.chunks_touched, " chunks touched: ", FormatBytes(cost.bytes_selected),
                   " selected of ", FormatBytes(cost.bytes_decoded));
  IXFORM_RETURN_IF_ERROR(CheckIsNoSource(arguments.svg, arguments.source, {view}));
  IXFORM_RETURN_IF_ERROR(CheckSuffix(arguments.svg, ".svg"));
  const auto write = [&](AppendBytes append) { return append(ToSvg(picture, title)); };
  return WriteLocalFile(arguments.svg, write, /*sync=*/false);
}

}  // namespace

absl::Status RunInfo(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, OpenNode(arguments.source, CommandContext()));
  if (const View* view = std::get_if<View>(&node.value)) {
    Print(DescribeArray(*view), arguments.json);
    return absl::OkStatus();
  }
  const auto& group = std::get<Group>(node.value);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> members, group.ListMembers());
  Print({{"kind", "group"},
         {"format", group.info().format},
         {"attributes", group.info().attributes.AsStored()},
         {"members", members}},
        arguments.json);
  return absl::OkStatus();
}

absl::Status RunExplain(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View view, OpenSelection(arguments.source, arguments.selection));
  const bool draws = !arguments.draw.empty() || !arguments.svg.empty();
  std::optional<ChunkLayout> layout;
  if (view.source()->members().empty() || !arguments.chunks.empty() || !arguments.shards.empty() ||
      draws) {
    IXFORM_ASSIGN_OR_RETURN(layout, LayoutToPrice(arguments, view.info()));
  }
  IXFORM_ASSIGN_OR_RETURN(
      const Cost cost,
      layout ? EstimateCost(view.transform(), *layout, view.dtype().item_size()) : view.Explain());
  Print({{"shape", IndexSpan(view.shape())},
         {"transform", view.transform().ToString()},
         {"chunks_touched", cost.chunks_touched},
         {"shards_touched", cost.shards_touched},
         {"bytes_selected", cost.bytes_selected},
         {"bytes_decoded", cost.bytes_decoded}},
        arguments.json);
  return draws ? Draw(arguments, view, layout->chunks, cost) : absl::OkStatus();
}

absl::Status RunAdvise(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const View whole, Open(arguments.source, CommandContext()));
  std::vector<WeightedView> reads;
  for (const std::string& selection : arguments.selections) {
    IXFORM_ASSIGN_OR_RETURN(View view, Select(whole, selection));
    reads.push_back({std::move(view), arguments.weights[reads.size()]});
  }
  IXFORM_ASSIGN_OR_RETURN(const Advice advice,
                          Advise(reads, {arguments.memory, arguments.candidates}));
  Json ranking = Json::array();
  std::string table =
      absl::StrFormat("measured: %.3g ms a request, %.0f MB/s a thread\n\n%12s  %-28s%s\n",
                      1e3 * advice.seconds_per_request, 1e-6 / advice.seconds_per_byte, "predicted",
                      "chunks", "shards");
  for (const auto& [chunks, shards, seconds] : advice.ranking) {
    ranking.push_back({{"chunks", IndexSpan(chunks)},
                       {"shards", shards.empty() ? Json() : Json(IndexSpan(shards))},
                       {"seconds", seconds}});
    absl::StrAppendFormat(&table, "%9.4g ms  %-28s%s\n", 1e3 * seconds, absl::StrJoin(chunks, ","),
                          shards.empty() ? "none" : absl::StrJoin(shards, ","));
  }
  if (arguments.json)
    Print({{"seconds_per_request", advice.seconds_per_request},
           {"seconds_per_chunk", advice.seconds_per_chunk},
           {"seconds_per_byte", advice.seconds_per_byte},
           {"ranking", ranking}},
          true);
  if (!arguments.json) std::cout << table;
  return absl::OkStatus();
}

}  // namespace ixform::cli
