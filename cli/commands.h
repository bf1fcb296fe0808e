// The subcommands. Each prints its result to standard output.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ixform/transform/index.h"

namespace ixform::cli {

struct Arguments {
  std::string source;
  std::string target;
  std::string selection;
  bool json = false;

  std::string output;  // read
  std::string input;   // write

  // For explain's picture.
  std::vector<std::string> draw;
  std::string svg;

  // For a new array, or a grid to price.
  std::vector<Index> shape;
  std::vector<Index> chunks;
  std::vector<Index> shards;
  std::string dtype;
  std::string codecs;
  std::string fill_value;
  std::string attributes;
  std::vector<std::string> labels;
  int zarr_format = 3;
  bool overwrite = false;
  bool no_sync = false;

  Index memory = Index{512} << 20;

  // For advise.
  std::vector<std::string> selections;
  std::vector<double> weights;
  std::vector<std::vector<Index>> candidates;
};

absl::Status RunInfo(const Arguments& arguments);
absl::Status RunExplain(const Arguments& arguments);
absl::Status RunAdvise(const Arguments& arguments);

absl::Status RunRead(const Arguments& arguments);
absl::Status RunWrite(const Arguments& arguments);
absl::Status RunCopy(const Arguments& arguments);
absl::Status RunCreate(const Arguments& arguments);
absl::Status RunResize(const Arguments& arguments);

}  // namespace ixform::cli
