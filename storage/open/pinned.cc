#include "ixform/storage/open/pinned.h"

#include "absl/crc/crc32c.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<uint32_t> ChecksumOfValues(const View& view) {
  IXFORM_ASSIGN_OR_RETURN(const Array values, view.Read());
  if (!values.dtype().is_variable_length()) {
    const size_t size = values.num_elements() * values.dtype().item_size();
    return static_cast<uint32_t>(
        absl::ComputeCrc32c({reinterpret_cast<const char*>(values.data()), size}));
  }
  IXFORM_ASSIGN_OR_RETURN(const auto texts, values.Values<std::string_view>());
  const std::string_view separator("\0", 1);
  return static_cast<uint32_t>(absl::ComputeCrc32c(absl::StrJoin(texts, separator)));
}

SourceInfo DescribePinned(const View& view) {
  SourceInfo info = DeriveInfo(view, view.info().format);
  info.writable = view.info().writable;
  info.read_only_reason = view.info().read_only_reason;
  return info;
}

class PinnedSource final : public DerivedSource {
 public:
  PinnedSource(const View& whole, FindPinned find)
      : DerivedSource(DescribePinned(whole), {whole}), find_(std::move(find)) {}

  Forwarding forwarding() const override { return Forwarding::kReadsAndWrites; }

  Recipe Describe(absl::Span<const size_t> /*needed*/) const override {
    const absl::StatusOr<std::vector<PinnedCoordinate>> coordinates = find_();
    if (!coordinates.ok()) return {.error = coordinates.status()};
    Recipe recipe{"pinned", {{"crc32c", Json::array()}}, {members()[0]}};
    for (const PinnedCoordinate& coordinate : *coordinates) {
      const absl::StatusOr<uint32_t> checksum = ChecksumOfValues(coordinate.as_joined);
      if (!checksum.ok()) return {.error = checksum.status()};
      recipe.arguments["crc32c"].push_back(*checksum);
      recipe.members.push_back(coordinate.stored);
    }
    return recipe;
  }

 private:
  const FindPinned find_;
};

}  // namespace

absl::StatusOr<View> PinToCoordinates(const View& view, FindPinned find) {
  const View whole(std::make_shared<PinnedSource>(View(view.source()), std::move(find)));
  return whole.Apply(view.transform());
}

absl::StatusOr<View> RemakePinned(const Recipe& recipe) {
  const Json& checksums = Member(recipe.arguments, "crc32c");
  if (!checksums.is_array() || checksums.size() + 1 != recipe.members.size())
    return InvalidArgument("pinned: the checksums do not fit the members");
  IXFORM_ASSIGN_OR_RETURN(const View view, recipe.members[0].Select(Ellipsis()));
  const auto compare = [view, checksums, members = recipe.members]() -> absl::StatusOr<View> {
    for (size_t i = 1; i < members.size(); ++i) {
      IXFORM_ASSIGN_OR_RETURN(const uint32_t checksum, ChecksumOfValues(members[i]));
      if (checksums[i - 1] == checksum) continue;
      return InvalidArgument("the coordinate ", members[i].info().location,
                             " has other values than when it was joined; join the files again");
    }
    return view;
  };
  return Defer(DescribePinned(view), recipe, compare, view.source()->concurrency());
}

}  // namespace ixform::internal
