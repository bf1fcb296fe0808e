// What the library's own sources with members have in common.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// The attributes that say how values are packed.
inline constexpr std::string_view kPackingAttributes[] = {"scale_factor", "add_offset", "_Unsigned",
                                                          "_FillValue", "missing_value"};

class DerivedSource : public Source {
 public:
  DerivedSource(SourceInfo info, std::vector<View> members)
      : info_(std::move(info)), members_(std::move(members)) {}
  ~DerivedSource() override;

  const SourceInfo& info() const final { return info_; }
  absl::Span<const View> members() const final { return members_; }
  Forwarding forwarding() const override { return Forwarding::kReads; }

  absl::Status Read(absl::Span<const Transfer> transfers) const final {
    return ReadMembers(transfers);
  }
  absl::Status Write(absl::Span<const Transfer> transfers) const final {
    return WriteMembers(transfers);
  }

 private:
  SourceInfo info_;
  std::vector<View> members_;
};

// The info of a read-only source that has the shape, labels, type and attributes of `view`, which
// starts at 0.
SourceInfo DeriveInfo(const View& view, std::string format);

// An attribute with its type where that is known. Its value is null if there is none.
Attribute FindAttribute(const SourceInfo& info, std::string_view name);
void EraseAttribute(SourceInfo& info, std::string_view name);

// The first of kPackingAttributes on which the two differ, or an empty name.
std::string_view FindPackingDifference(const SourceInfo& a, const SourceInfo& b);

// The parts of an info that a derived source uses. Stored pickles depend on this form.
Json InfoToJson(const SourceInfo& info);
absl::StatusOr<SourceInfo> InfoFromJson(const Json& saved);

// Equality in which NaN equals NaN.
bool SameJson(const Json& a, const Json& b);

}  // namespace ixform::internal
