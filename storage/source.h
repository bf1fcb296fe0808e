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
#include "ixform/storage/attributes.h"
#include "ixform/storage/encoding.h"
#include "ixform/storage/transfer.h"
#include "ixform/transform/index_transform.h"
#include "nlohmann/json.hpp"

namespace ixform {

namespace internal {
class ChunkedSource;
class ComputedSource;
struct KeptResults;
}  // namespace internal

class View;
struct Access;
struct Recipe;

class Source;

// A dimension as its format has it. Unlike labels, these names may repeat.
struct StoredDimension {
  std::string name;
  bool is_unlimited = false;
};

// All that is known about a source. Its format fills it in, and each wrapper keeps it true.
struct SourceInfo {
  // What the stored numbers stand for.
  absl::StatusOr<Encoding> encoding() const { return Encoding::Of(attributes, dtype); }

  IndexDomain domain;  // Starts at 0, with explicit bounds.
  DataType dtype;
  std::optional<ChunkLayout> layout;
  bool writable = false;

  std::string format;    // "zarr2", "zarr3", "hdf5", "memory", "concat", or your own word.
  std::string location;  // Empty if it has none.
  nlohmann::json fill_value;
  nlohmann::json codecs = nlohmann::json::array();  // {"name", "configuration"}, inside any shard.
  Attributes attributes;
  std::vector<std::string> notes;  // What was forgiven in the metadata.

  std::vector<StoredDimension> dimensions;  // One for each, or none where the labels say it all.
  bool is_contiguous = false;  // Whether a file has it in one piece, whatever chunks are shown.

  // Ends the message that refuses a write, as in "HDF5 cannot be written".
  std::string read_only_reason;

  // The elements, if the source is an array in memory. A read or write that overlaps it is staged.
  std::optional<ConstArrayRef> memory;

  // Whether the elements come from arrays that are packed differently, which DecodeCf refuses.
  bool mixed_packing = false;

  // Whether the elements are the stored numbers that Raw gives, which a write does not convert.
  bool is_raw = false;

  // That of the file or the metadata, when this was read from it. Empty if unknown.
  std::string version;

  // How it was opened, which a pickle repeats. See recipe.h. Null unless it is stored.
  std::shared_ptr<const Access> access;
};

// A transfer from one of a source's members. Its `source` gives indices of that view.
struct MemberTransfer {
  size_t member;
  Transfer transfer;
};

// Changes a stored array's metadata. Each method returns the source as it is afterwards.
class SourceEditor {
 public:
  using Edited = absl::StatusOr<std::shared_ptr<const Source>>;

  virtual ~SourceEditor() = default;

  virtual Edited Resize(IndexSpan shape) const = 0;

  // Adds `values`, which have the stored type, after the last index of dimension `axis`.
  virtual Edited Append(const ConstArrayRef& values, int axis) const = 0;

  // Sets the attributes that `changes` names, and keeps the others.
  virtual Edited UpdateAttributes(const nlohmann::json& changes) const = 0;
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

  // Null if the shape and attributes cannot be changed, as by default. It lives as the source does.
  virtual const SourceEditor* editor() const { return nullptr; }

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

  // Itself, if the library's engine for chunked formats serves it.
  virtual const internal::ChunkedSource* internal_chunked() const { return nullptr; }

  // Itself, if it is one of the library's computed sources, which share their work in a batch.
  virtual const internal::ComputedSource* internal_computed() const { return nullptr; }

  // What a read holds already, if this only passes that on to the reductions within its one member.
  virtual const internal::KeptResults* internal_kept() const { return nullptr; }

  // For a source that only stands for another, as for the latest version of a file: the one that
  // would serve a read now, with the same indices. By default it is null.
  virtual absl::StatusOr<std::shared_ptr<const Source>> internal_current() const { return nullptr; }

 protected:
  // Read and Write for a source that forwards.
  absl::Status ReadMembers(absl::Span<const Transfer> transfers) const;
  absl::Status WriteMembers(absl::Span<const Transfer> transfers) const;
};

}  // namespace ixform
