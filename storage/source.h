// What a view looks at. Implement Source to put views in front of your own storage:
//
//   absl::Status Read(absl::Span<const Transfer> transfers) const override {
//     for (const Transfer& transfer : transfers) {
//       // Or plan the transfer on your chunks, and Restrict it to each piece.
//       absl::Status status = transfer.CopyFrom(my_array_);
//       ...
//
// A source that wraps other views also overrides `members`. Explain, Split, blocks and the guard on
// Copy then see through it.
//
// Ownership: views share a source, and the last of them destroys it, on any thread. What `info` and
// `members` return must stay as it is for as long as the source lives. No argument outlives its
// call, nor does the memory that a transfer points at.
//
// Threads: every method is called from several threads at once. Read and Write may block, and one
// that waits for long should ask InterruptScope::Check(). An exception becomes an error.
//
// Calling back in: no lock of the library is held during a call, so a method may make, read and
// write other views. A source must not be among its own members, at any depth.

#pragma once

#include <cstddef>
#include <cstdint>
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

class View;
struct Recipe;

// An attribute as netCDF has it. JSON alone cannot tell float32 from float64.
struct Attribute {
  std::string name;
  nlohmann::json value;           // One number or text, or else a list of them. NaN is a number.
  std::optional<DataType> dtype;  // Of numbers. Text, and what came from JSON, has none.
};

// What an array or a group of an HDF5 or netCDF file is in netCDF's terms.
struct NetcdfInfo {
  std::vector<std::string> dimensions;  // One for each of an array's. They may repeat, or be empty.
  std::vector<Attribute> attributes;    // Without those that the format keeps for its own use.
  std::vector<std::string> unlimited;   // Those of an array's dimensions that can grow.
  bool contiguous = false;  // Whether the file has it in one piece, whatever chunks are shown.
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

  std::optional<NetcdfInfo> netcdf;

  // Ends the message that refuses a write, as in "HDF5 cannot be written".
  std::string read_only_reason;

  // The elements, if the source is an array in memory. A read or write that overlaps it is staged.
  std::optional<ConstArrayRef> memory;

  // Whether the elements come from arrays that are packed differently, which DecodeCf refuses.
  bool mixed_packing = false;
};

// A transfer from one of a source's members. Its `source` gives indices of that view.
struct MemberTransfer {
  size_t member;
  Transfer transfer;
};

// Transfers are never empty, and lie inside the domain.
class Source {
 public:
  // The operations that go straight to the members, by Route, and so never reach Read or Write.
  enum class Forwarding : std::uint8_t { kNone, kReads, kReadsAndWrites };

  virtual ~Source() = default;

  virtual const SourceInfo& info() const = 0;

  virtual absl::Status Read(absl::Span<const Transfer> transfers) const = 0;

  // How many threads a read of this source, and of others beside it, may use.
  virtual int concurrency() const { return 1; }

  // Of several values for one element, the last transfer's wins, and within it the last in C order.
  virtual absl::Status Write(absl::Span<const Transfer> transfers) const;

  // Changes the stored shape, and returns the source as it is afterwards.
  virtual absl::StatusOr<std::shared_ptr<const Source>> Resize(IndexSpan shape) const;

  // Adds `values` after the last index of dimension `axis`, and returns the source as it is
  // afterwards.
  virtual absl::StatusOr<std::shared_ptr<const Source>> Append(const ConstArrayRef& values,
                                                               int axis) const;

  // Sets the attributes that `changes` names, keeps the others, and returns the source as it is
  // afterwards.
  virtual absl::StatusOr<std::shared_ptr<const Source>> UpdateAttributes(
      const nlohmann::json& changes) const;

  // The cells of the layout's objects() that are stored. All others read as the fill value. By
  // default it is Unimplemented.
  virtual absl::StatusOr<std::vector<RankVector<Index>>> ListStored() const;

  // Equal for two sources only if they are one array, and the same in every process. It may hold
  // what a location leaves out, so it never appears in a message. By default it is the location.
  virtual std::string identity() const { return info().location; }

  // The views that the elements come from. By default there are none.
  virtual absl::Span<const View> members() const;

  // The elements of the members that a transfer needs, each paired with the place in memory that
  // depends on it. It does no I/O. By default a member of the source's shape gives the same
  // positions, and any other member is needed whole.
  virtual absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const;

  // A source that only moves its members' elements should forward, since a batch then decodes only
  // once a chunk that it shares with other views.
  virtual Forwarding forwarding() const { return Forwarding::kNone; }

  // What it makes need only serve reads and writes of the `needed` members, which are sorted. By
  // default a source with a location is "stored" there, and one in memory is "memory".
  virtual Recipe Describe(absl::Span<const size_t> needed) const;

  // Whether Read moves every element through a Pattern, once, and so can serve a sink.
  virtual bool internal_feeds_sinks() const { return false; }

 protected:
  // Read and Write for a source that forwards.
  absl::Status ReadMembers(absl::Span<const Transfer> transfers) const;
  absl::Status WriteMembers(absl::Span<const Transfer> transfers) const;
};

}  // namespace ixform
