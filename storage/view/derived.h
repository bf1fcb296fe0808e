// What the library's own sources with members have in common.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

class DerivedSource : public Source {
 public:
  DerivedSource(SourceInfo info, std::vector<View> members, Recipe recipe = {})
      : info_(std::move(info)), members_(std::move(members)), recipe_(std::move(recipe)) {}
  ~DerivedSource() override;

  const SourceInfo& info() const final { return info_; }
  absl::Span<const View> members() const final { return members_; }
  Forwarding forwarding() const override { return Forwarding::kReads; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override;
  absl::Status Write(absl::Span<const Transfer> transfers) const final {
    return WriteMembers(transfers);
  }

  Recipe Describe(absl::Span<const size_t> /*needed*/) const override { return recipe_; }

 private:
  SourceInfo info_;
  std::vector<View> members_;
  Recipe recipe_;
};

// The info of a read-only source that has the shape, labels, type and attributes of `view`, which
// starts at 0. It has the codecs too, and the layout if the view is all of its source.
SourceInfo DeriveInfo(const View& view, std::string format);

// It fails unless one encoding holds for all the elements.
absl::StatusOr<Encoding> FindEncoding(const SourceInfo& info);

// Those that say what the numbers stand for: the encoding, the units and the ranges.
Attributes MeaningIn(Attributes attributes);

// Refuses arrays whose numbers do not mean the same. Units other than those of times may differ
// if the arrays `are_variables`, each in a place of its own.
absl::Status CheckJoinable(const View& first, const View& other, bool are_variables = false);

}  // namespace ixform::internal
