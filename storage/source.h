// What a view looks at. Implement Source to put views in front of your own storage:
//
//   absl::Status Read(absl::Span<const Transfer> transfers) const override {
//     for (const Transfer& transfer : transfers) {
//       absl::Status status = transfer.CopyFrom(my_array_);  // Or plan it, and Restrict to each
//       piece.
//       ...

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/resolve/cost.h"
#include "ixform/resolve/plan.h"
#include "ixform/storage/array.h"
#include "ixform/storage/transfer.h"
#include "ixform/transform/index_transform.h"
#include "nlohmann/json.hpp"

namespace ixform {

struct SourceInfo {
  IndexDomain domain;  // Starts at 0, with explicit bounds.
  DataType dtype;
  std::optional<ChunkLayout> layout;
  bool writable = false;

  std::string format;    // "zarr2", "zarr3", "hdf5", "memory", "concat", or your own word.
  std::string location;  // Empty if it has none.
  nlohmann::json fill_value;
  nlohmann::json codecs = nlohmann::json::array();  // {"name", "configuration"}, inside any shard.
  nlohmann::json attributes = nlohmann::json::object();
  std::vector<std::string> notes;  // What was forgiven in the metadata.
};

// All methods are called from several threads at once. Transfers are never empty, and lie inside
// the domain.
class Source {
 public:
  virtual ~Source() = default;

  virtual const SourceInfo& info() const = 0;

  virtual absl::Status Read(absl::Span<const Transfer> transfers) const = 0;

  // How many threads a read of this source, and of others beside it, may use.
  virtual int concurrency() const { return 1; }

  // Of several values for one element, the last transfer's wins, and within it the last in C order.
  virtual absl::Status Write(absl::Span<const Transfer> transfers) const;

  // Changes the stored shape, and returns the source as it is afterwards.
  virtual absl::StatusOr<std::shared_ptr<const Source>> Resize(IndexSpan shape) const;
};

}  // namespace ixform
