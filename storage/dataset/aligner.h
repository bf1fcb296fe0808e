// Compares the members of a join or an append, and lays the arrays of each out as the first's.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ixform/storage/dataset/member.h"
#include "ixform/storage/dataset/memo.h"

namespace ixform::internal {

// The model of a variable is that of the first member that has it. Every error names the member and
// the model's. It may be used from several threads at once.
class Aligner {
 public:
  struct Options {
    std::string label;
    bool stacks = false;  // Whether the first member lacks the dimension, which its data then gain.
    bool may_omit_coordinates = false;

    // The members that tell whether a variable without the label varies.
    std::vector<size_t> samples;

    // That of the groups above, whose coordinates hold where these have none.
    std::shared_ptr<const Aligner> parent;
  };

  Aligner(std::vector<JoinMember> members, Options options);

  const std::vector<JoinMember>& members() const { return members_; }
  const Options& options() const { return options_; }

  // Those of all members, in the order in which they first appear.
  const Names& variables() const { return variables_; }
  const JoinMember& OwnerOfModel(const std::string& name) const;
  absl::StatusOr<View> Model(const std::string& name) const;

  // The member's array, with the model's dimensions and in the order of its coordinates.
  absl::StatusOr<View> Align(size_t member, const std::string& name) const;

  // For a variable without the label: that the member has the model's values.
  absl::Status CheckSame(size_t member, const std::string& name) const;

  // Whether it differs among the samples, and so has a value for each member. No grid does.
  absl::StatusOr<bool> Varies(const std::string& name) const;

  // "<member>: '<name>' <difference> as in <the model's member>".
  absl::Status Mismatch(size_t member, const std::string& name, std::string_view difference) const;

 private:
  // None if the member's axis is in order already.
  struct Reordering {
    std::optional<Term> term;
    Index size = 0;
  };

  absl::StatusOr<bool> IsCoordinate(const std::string& name) const;
  absl::StatusOr<View> Arrange(size_t member, const std::string& name) const;
  absl::StatusOr<View> MatchDimensions(size_t member, const std::string& name, View view,
                                       const View& model) const;
  absl::StatusOr<Reordering> FindReordering(size_t member, const std::string& dimension) const;
  absl::StatusOr<bool> HasModelValues(size_t member, const std::string& name) const;

  const std::vector<JoinMember> members_;
  const Options options_;
  Names variables_;
  std::map<std::string, size_t> first_with_;

  Memo<View> models_;
  Memo<Coordinate> axes_;
  Memo<std::set<std::string>> coordinate_names_;
  Memo<bool> varies_;
  std::vector<Memo<Reordering>> reorderings_;  // For each member.
  std::vector<Memo<bool>> has_model_values_;
};

// The view with a new dimension, along which its values repeat.
absl::StatusOr<View> Repeated(const View& view, int axis, const std::string& label, Index length);

}  // namespace ixform::internal
