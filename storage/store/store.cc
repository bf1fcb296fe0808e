#include "ixform/storage/store.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "ixform/storage/base/byte_text.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

// It follows the clock, so that the stores of other processes have other numbers too.
Index NextSerial() {
  static std::atomic<Index> last = 0;
  const Index now =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  Index seen = last;
  while (!last.compare_exchange_weak(seen, std::max(seen + 1, now))) {
  }
  return std::max(seen + 1, now);
}

}  // namespace

Store::Store() : serial_(NextSerial()) {}

std::string Store::identity() const { return absl::StrCat("store=", serial_, " ", location()); }

absl::StatusOr<std::optional<std::string>> Store::FindVersion(std::string_view key) const {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> object, Open(key, {0, 1}));
  return object ? std::optional(object->version()) : std::nullopt;
}

absl::StatusOr<std::vector<std::string>> Store::List(std::string_view /*folder*/) const {
  return internal::Unsupported("this store cannot list its keys");
}

absl::Status Store::Update(std::string_view /*key*/, bool /*needs_current*/, Updater /*update*/) {
  return absl::FailedPreconditionError("this store is read-only");
}

absl::Status Store::Move(std::string_view from, std::string_view to) {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> object, Open(from, kWholeObject));
  if (!object) return absl::NotFoundError("the object to be moved is gone");
  IXFORM_RETURN_IF_ERROR(
      Update(to, /*needs_current=*/false, [&](const Handle*) -> absl::StatusOr<Contents> {
        std::vector<std::string> parts;
        std::string& bytes = parts.emplace_back(object->size(), '\0');
        IXFORM_RETURN_IF_ERROR(object->Read({{0, internal::AsMutableBytes(bytes)}}));
        return parts;
      }));
  return Update(from, /*needs_current=*/false, [](const Handle*) { return Contents(); });
}

absl::Status Store::CheckExclusion(std::string_view /*folder*/) { return absl::OkStatus(); }

absl::Status Store::Prune(std::string_view /*folder*/) { return absl::OkStatus(); }

}  // namespace ixform
