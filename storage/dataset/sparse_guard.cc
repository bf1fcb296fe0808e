#include "ixform/storage/dataset/sparse_guard.h"

#include <cstdint>
#include <mutex>

#include "absl/crc/crc32c.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/dataset/sparse_tables.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

std::uint32_t ChecksumOf(const Array& names) {
  absl::crc32c_t checksum{0};
  for (Index i = 0, count = names.num_elements(); i < count; ++i) {
    checksum = absl::ExtendCrc32c(absl::ExtendCrc32c(checksum, ElementOf(names, i)), "\n");
  }
  return static_cast<std::uint32_t>(checksum);
}

SourceInfo InfoOf(const View& view) {
  SourceInfo info = DeriveInfo(view, std::string(kGuardKind));
  info.location = view.info().location;
  return info;
}

class GuardSource : public DerivedSource {
 public:
  GuardSource(const View& view, const Group& group, const std::string& path, std::uint32_t checksum,
              std::string version)
      : DerivedSource(
            InfoOf(view), {view},
            {std::string(kGuardKind), {{"path", path}, {"crc32c", checksum}}, {view}, {group}}),
        unguarded_(InfoOf(view), {view}),
        group_(group),
        path_(path),
        checksum_(checksum),
        version_(std::move(version)) {}

  Forwarding forwarding() const override { return Forwarding::kNone; }
  int concurrency() const override { return members()[0].source()->concurrency(); }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    return ParallelFor(2, {/*busy=*/1, /*total=*/2},
                       [&](Index i) { return i == 0 ? Check() : unguarded_.Read(transfers); });
  }

 private:
  absl::Status Check() const {
    IXFORM_ASSIGN_OR_RETURN(const View names, OpenList(group_, path_));
    const std::string& version = names.info().version;
    if (const std::scoped_lock lock(mutex_); !version.empty() && version == version_) {
      return absl::OkStatus();
    }
    IXFORM_ASSIGN_OR_RETURN(const Array now, names.Read());
    if (ChecksumOf(now) != checksum_) {
      return Error(absl::StatusCode::kFailedPrecondition, names.info().location,
                   " has other names, or another order, than when the view was made; open the ",
                   "file again");
    }
    const std::scoped_lock lock(mutex_);
    version_ = version;
    return absl::OkStatus();
  }

  const DerivedSource unguarded_;
  const Group group_;
  const std::string path_;
  const std::uint32_t checksum_;
  mutable ForkSafeMutex mutex_;
  mutable std::string version_;  // The last that had these names.
};

}  // namespace

absl::StatusOr<View> Guard(const View& view, const ReadNames& names) {
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
  return View(std::make_shared<GuardSource>(from_zero, names.group, names.path,
                                            ChecksumOf(names.values), names.version));
}

absl::StatusOr<View> RemakeGuard(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, recipe.members.at(0).Select(Ellipsis()));
  return View(std::make_shared<GuardSource>(
      from_zero, recipe.groups.at(0), recipe.arguments.at("path").get<std::string>(),
      recipe.arguments.at("crc32c").get<std::uint32_t>(), ""));
}

}  // namespace ixform::internal::csr
