// The commands that describe an array or a selection.

#include <iostream>

#include "absl/strings/str_format.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/output.h"
#include "ixform/cli/picture.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/advise.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/dataset.h"
#include "ixform/storage/file.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

using internal::Json;
using Report = std::vector<std::pair<std::string, Json>>;

std::string Show(const std::string& name, const Json& value) {
  if (name.starts_with("bytes") && value.get<Index>() >= 1024)
    return absl::StrCat(value.dump(), " (", FormatBytes(value.get<Index>()), ")");
  return value.is_string() ? Printable(value.get<std::string>()) : internal::DumpJson(value);
}

void Print(const Report& report, bool as_json) {
  Json object;
  for (const auto& [name, value] : report) {
    object[name] = value;
    if (as_json || (value.empty() && name != "shape")) continue;
    const Json lines = name == "notes" || name == "members" || name == "coordinates"
                           ? value
                           : Json::array({value});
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
          {"attributes", view.attributes().AsStored()},
          {"notes", info.notes}};
}

// Such as "float32 (time: 744, lat: 721)".
std::string Outline(const View& view) {
  std::vector<std::string> sizes = view.dimension_names();
  for (int d = 0; d < view.rank(); ++d)
    absl::StrAppend(&sizes[d], sizes[d].empty() ? "" : ": ", view.shape()[d]);
  return absl::StrCat(view.dtype().name(), " (", absl::StrJoin(sizes, ", "), ")");
}

// A member that does not open is listed with the reason, so that it does not hide the others.
absl::StatusOr<Report> DescribeGroup(const Group& group, bool as_json) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> members, group.ListMembers());
  size_t width = 0;
  for (const std::string& name : members) width = std::max(width, name.size());
  Json arrays = Json::object();
  std::vector<std::string> lines;
  std::vector<std::string> notes;
  for (const std::string& name : members) {
    const absl::StatusOr<Node> node = group.Open(name);
    if (absl::IsCancelled(node.status())) return node.status();
    std::string outline = node.ok() ? "group" : "does not open";
    if (!node.ok()) notes.emplace_back(node.status().message());
    if (const View* view = node.ok() ? std::get_if<View>(&node->value) : nullptr) {
      outline = Outline(*view);
      arrays[name] = {{"shape", IndexSpan(view->shape())},
                      {"dtype", view->dtype().name()},
                      {"dimensions", view->dimension_names()}};
    }
    lines.push_back(absl::StrFormat("%-*s  %s", width, name, outline));
  }
  const absl::StatusOr<std::vector<CoordinateRange>> ranges = ListCoordinateRanges(group);
  if (!ranges.ok() && notes.empty()) notes.emplace_back(ranges.status().message());
  Json coordinates = as_json ? Json::object() : Json::array();
  for (const auto& [name, first, last] : ranges.value_or(std::vector<CoordinateRange>())) {
    if (as_json) {
      coordinates[name] = {first, last};
    } else {
      coordinates.push_back(absl::StrFormat("%-*s  %s to %s", width, name, first, last));
    }
  }
  return Report{{"kind", "group"},
                {"format", group.info().format},
                {"attributes", group.info().attributes.AsStored()},
                {"members", as_json ? members : lines},
                {"arrays", as_json ? arrays : Json()},
                {"coordinates", coordinates},
                {"notes", notes}};
}

absl::Status ExplainGroup(const Node& group, bool as_json) {
  IXFORM_ASSIGN_OR_RETURN(const auto arrays, ArraysOf(group));
  std::vector<std::string> names;
  Cost total;
  for (const auto& [name, view] : arrays) {
    IXFORM_ASSIGN_OR_RETURN(const Cost cost, view.Explain());
    names.push_back(name);
    for (Index Cost::* const field : {&Cost::chunks_touched, &Cost::shards_touched,
                                      &Cost::bytes_selected, &Cost::bytes_decoded})
      total.*field += std::min(cost.*field, kMaxFiniteIndex - total.*field);
  }
  Print({{"arrays", names},
         {"chunks_touched", total.chunks_touched},
         {"shards_touched", total.shards_touched},
         {"bytes_selected", total.bytes_selected},
         {"bytes_decoded", total.bytes_decoded}},
        as_json);
  return absl::OkStatus();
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
  ids.reserve(arguments.draw.size());
  for (const std::string& word : arguments.draw) ids.push_back(ToDimension(word));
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
  IXFORM_ASSIGN_OR_RETURN(const Node node,
                          OpenSource(arguments.source, arguments.selection, arguments.concat));
  if (const View* view = std::get_if<View>(&node.value)) {
    Print(DescribeArray(*view), arguments.json);
    return absl::OkStatus();
  }
  IXFORM_ASSIGN_OR_RETURN(const Report report,
                          DescribeGroup(std::get<Group>(node.value), arguments.json));
  Print(report, arguments.json);
  return absl::OkStatus();
}

absl::Status RunExplain(const Arguments& arguments) {
  IXFORM_ASSIGN_OR_RETURN(const Node node,
                          OpenSource(arguments.source, arguments.selection, arguments.concat));
  const bool draws = !arguments.draw.empty() || !arguments.svg.empty();
  const bool has_grid = !arguments.chunks.empty() || !arguments.shards.empty();
  if (std::holds_alternative<Group>(node.value) && !draws && !has_grid)
    return ExplainGroup(node, arguments.json);
  IXFORM_ASSIGN_OR_RETURN(const View view, OneArray(node));
  std::optional<ChunkLayout> layout;
  if (view.source()->members().empty() || has_grid || draws) {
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
