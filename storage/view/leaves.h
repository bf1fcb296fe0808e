// The sources that hold elements, found by looking through concatenations.

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// A rectilinear grid whose cells are views.
class ConcatSource final : public Source {
 public:
  ConcatSource(SourceInfo info, ChunkGrid grid, std::vector<View> members, int axis)
      : info_(std::move(info)), grid_(std::move(grid)), members_(std::move(members)), axis_(axis) {}
  ~ConcatSource() override;

  const SourceInfo& info() const override { return info_; }
  absl::Status Read(absl::Span<const Transfer> transfers) const override;
  absl::Status Write(absl::Span<const Transfer> transfers) const override;

  const ChunkGrid& grid() const { return grid_; }
  int axis() const { return axis_; }

  // Their domains start at 0. None is empty along the axis, unless it is the only one.
  const std::vector<View>& members() const { return members_; }

 private:
  SourceInfo info_;
  ChunkGrid grid_;
  mutable std::vector<View> members_;  // Only the destructor changes it.
  int axis_;
};

class MemorySource final : public Source {
 public:
  MemorySource(SourceInfo info, ArrayRef array, std::shared_ptr<const void> owner)
      : info_(std::move(info)), array_(std::move(array)), owner_(std::move(owner)) {}

  const SourceInfo& info() const override { return info_; }
  absl::Status Read(absl::Span<const Transfer> transfers) const override;
  absl::Status Write(absl::Span<const Transfer> transfers) const override;

  const ArrayRef& array() const { return array_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  SourceInfo info_;
  ArrayRef array_;
  std::shared_ptr<const void> owner_;
};

// Transfers, grouped by the source that holds their elements, in their order.
class Leaves {
 public:
  struct Leaf {
    const Source* source;
    Transfers transfers;
  };

  // Checks the transfer against the source's domain. An empty one adds nothing.
  absl::Status Add(const Source& source, Transfer transfer);

  // The leaves of a view, with the view's domain standing for memory.
  static absl::StatusOr<Leaves> Of(const View& view);

  absl::Span<const Leaf> all() const { return leaves_; }

  // Whether an array in memory among the leaves may share bytes with `array`.
  bool Overlap(const ConstArrayRef& array) const;

  absl::Status Read() const;
  absl::Status Write() const;

 private:
  void AddLeaf(const Source& source, Transfer transfer);

  std::vector<Leaf> leaves_;
  std::map<const Source*, size_t> places_;
};

}  // namespace ixform::internal
