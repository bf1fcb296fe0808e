// A source whose elements are computed from those of its members.
//
// A small transfer is staged: the members' elements are read along with everything else in the
// batch, and so share its chunks, and are computed afterwards. A large one is cut into blocks.

#pragma once

#include <functional>
#include <vector>

#include "ixform/storage/view/derived.h"

namespace ixform::internal {

class Program;

// What lies below some views, through sources of any kind.
struct Nesting {
  static Nesting Of(absl::Span<const View> views);

  // Whether so many ways lead to reductions that their results must be held, whatever their size.
  bool is_tangled() const { return reductions > 0 && paths > 16; }

  int depth = 0;    // Of computed sources within one another.
  Index paths = 0;  // How many ways lead down through them. A plan follows each.
  int concurrency = 1;
  int reductions = 0;  // The most that lie within one another.
};

Index SumItemSizes(absl::Span<const View> views);

class ComputedSource : public DerivedSource {
 public:
  struct Staged {
    std::vector<MemberTransfer> reads;  // Into memory that `finish` owns.
    std::function<absl::Status()> finish;
  };

  struct Request {
    const ComputedSource* source;
    Transfer transfer;
  };

  // A view of the source, unless it is past the limits of depth and size.
  static absl::StatusOr<View> Checked(std::shared_ptr<const ComputedSource> source);

  Forwarding forwarding() const override { return Forwarding::kNone; }
  int concurrency() const final { return nesting_.concurrency; }
  bool internal_feeds_sinks() const final { return true; }
  const ComputedSource* internal_computed() const final { return this; }

  const Nesting& nesting() const { return nesting_; }

  // That of an expression, whose members have its domain. A reduction has none.
  virtual const Program* program() const { return nullptr; }

  // The same computation on other members. Those of a reduction have the shapes of the old ones.
  virtual View WithMembers(std::vector<View> members) const = 0;

  virtual Index StagedBytes(const Transfer& transfer) const = 0;
  virtual absl::StatusOr<Staged> Stage(const Transfer& transfer) const = 0;

  // The requests are all for expressions, or all for reductions, as this source is.
  virtual absl::Status ReadInBlocks(absl::Span<const Request> requests) const = 0;

 protected:
  ComputedSource(SourceInfo info, std::vector<View> members, Recipe recipe, bool is_reduction);

 private:
  Nesting nesting_;
};

}  // namespace ixform::internal
