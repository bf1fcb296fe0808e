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
#include "ixform/transform/index_transform.h"
#include "nlohmann/json.hpp"

namespace ixform {

// Where elements lie in memory: point x is at data + byte_strides · transform(x).
struct Placement {
  std::byte* data = nullptr;
  RankVector<Index> byte_strides;
  IndexTransform transform;

  // Keeps the text of variable-length elements that a read delivers.
  StringPool* strings = nullptr;
};

// Pairs elements of a source with places in memory. The two transforms have one finite domain.
struct Transfer {
  IndexTransform source;
  Placement memory;

  // The part in one piece of a plan of `source`, counted from that chunk's first index.
  absl::StatusOr<Transfer> Restrict(const Piece& piece) const;

  // Carry out a read or a write, given an array of the source's type that `source` points into.
  absl::Status CopyFrom(const ConstArrayRef& array) const;
  absl::Status CopyTo(const ArrayRef& array) const;
};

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

namespace internal {

// Transfer::Restrict without its copy. It may throw bad_alloc.
void RestrictInPlace(Transfer& transfer, const Piece& piece);
// Between two arrays of one type and shape that do not overlap.
absl::Status CopyArray(const ConstArrayRef& from, const ArrayRef& to);

}  // namespace internal
}  // namespace ixform
