// The sources that hold elements, found by looking through those that have members.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ixform/storage/view.h"
#include "ixform/storage/view/computed_source.h"

namespace ixform::internal {

// Transfers, grouped by the source that holds their elements, in their order.
class Leaves {
 public:
  // Reads and writes stop at a source that does not forward them. Plans look through every source.
  // kStage is a read that also goes on to the members of computed sources, and so takes memory.
  enum class Purpose : std::uint8_t { kRead, kWrite, kPlan, kStage };

  struct Leaf {
    const Source* source;
    Transfers transfers;
  };

  explicit Leaves(Purpose purpose = Purpose::kRead) : purpose_(purpose) {}

  // Checks the transfer against the source's domain. An empty one adds nothing.
  absl::Status Add(const Source& source, Transfer&& transfer);

  // The same for kStage, with a block that is staged whatever its size.
  absl::Status AddBlock(const Source& source, Transfer&& transfer);

  // The leaves of a view for planning, with the view's domain standing for memory.
  static absl::StatusOr<Leaves> Of(const View& view);

  absl::Span<const Leaf> all() const { return leaves_; }

  // Whether an array in memory among the leaves may share bytes with `array`.
  bool Overlap(const ConstArrayRef& array) const;

  absl::Status Read() const;

 private:
  using Pending = std::vector<std::pair<const Source*, Transfer>>;

  bool LooksThrough(const Source& source) const;
  absl::Status Follow(Pending pending);
  absl::Status Stage(const ComputedSource& source, const Transfer& transfer, Pending& pending);
  absl::Status ReadSources() const;
  absl::Status ReadComputed() const;
  absl::Status CheckSinks() const;
  void AddLeaf(const Source& source, Transfer&& transfer);

  Purpose purpose_;
  absl::InlinedVector<Leaf, 1> leaves_;
  std::map<const Source*, size_t> places_;    // Of all but the first, which is often the only one.
  std::vector<std::shared_ptr<Sink>> sinks_;  // Each comes after the one that it feeds.

  // For kStage. A step comes before those that make its inputs.
  std::vector<std::function<absl::Status()>> staged_steps_;
  Index staged_bytes_ = 0;
  std::vector<ComputedSource::Request> large_;
};

// An array for all of a view's elements, not yet read.
absl::StatusOr<Array> AllocateResult(const View& view);

// Pairs all of a view with an array of its shape.
absl::Status AddTransfer(Leaves& leaves, const View& view, const ArrayRef& array,
                         StringPool* strings);

// Checks a routed transfer against its member, and restates it for that member's source.
absl::StatusOr<const Source*> EnterMember(const Source& source, MemberTransfer& routed);

// `source` and every source below it, once each, whether or not a selection touches them.
std::vector<const Source*> AllSources(const Source& source);

}  // namespace ixform::internal
