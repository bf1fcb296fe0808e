// The subcommands. Each prints its result to standard output.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ixform/storage/node.h"

namespace ixform::cli {

struct Arguments {
  std::string source;
  std::string target;
  std::string selection;
  std::string concat;
  bool json = false;

  // For read.
  std::string output;
  bool stats = false;
  Missing missing = Missing::kFill;

  // For write and append.
  std::string input;
  std::string axis;

  // For explain's picture.
  std::vector<std::string> draw;
  std::string svg;

  // For a new array, or a grid to price.
  std::vector<Index> shape;
  std::vector<Index> chunks;
  std::vector<Index> shards;
  std::map<std::string, Index> chunks_by_label;
  std::map<std::string, Index> shards_by_label;
  std::string dtype;
  std::string codecs;
  std::string fill_value;
  std::string attributes;
  std::vector<std::string> labels;
  int zarr_format = 3;
  bool null_fill_value = false;
  bool overwrite = false;
  bool no_sync = false;

  Index memory = Index{512} << 20;

  // For pyramid.
  std::optional<int> levels;
  std::string method = "mean";
  std::vector<double> scale;

  // For advise.
  std::vector<std::string> selections;
  std::vector<double> weights;
  std::vector<std::vector<Index>> candidates;
};

inline OpenOptions ForWriting(const Arguments& arguments) {
  return {.writable = true, .sync = !arguments.no_sync};
}

absl::Status RunInfo(const Arguments& arguments);
absl::Status RunExplain(const Arguments& arguments);
absl::Status RunAdvise(const Arguments& arguments);

absl::Status RunRead(const Arguments& arguments);
absl::Status RunWrite(const Arguments& arguments);
absl::Status RunAppend(const Arguments& arguments);

absl::Status RunCopy(const Arguments& arguments);
absl::Status RunPyramid(const Arguments& arguments);
absl::Status RunSave(const Arguments& arguments);
absl::Status RunCreate(const Arguments& arguments);
absl::Status RunCreateGroup(const Arguments& arguments);
absl::Status RunResize(const Arguments& arguments);
absl::Status RunUpdateAttributes(const Arguments& arguments);
absl::Status RunConsolidate(const Arguments& arguments);

}  // namespace ixform::cli
