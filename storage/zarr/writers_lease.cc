#include "ixform/storage/zarr/writers_lease.h"

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/wait.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

struct Suspensions {
  std::atomic<int> count = 0;
  std::atomic<WritersLease::Clock::time_point> last_end = WritersLease::Clock::time_point();
};

}  // namespace

WritersLease::Suspension::Suspension() { ++ProcessWide<Suspensions>().count; }

WritersLease::Suspension::~Suspension() {
  Suspensions& all = ProcessWide<Suspensions>();
  const Clock::time_point now = Clock::now();
  Clock::time_point last = all.last_end;
  while (last < now && !all.last_end.compare_exchange_weak(last, now)) {
  }
  --all.count;
}

// Every way to the same objects must give the same length.
WritersLease::Clock::duration WritersLease::LengthIn(const Store& store) {
  const Store::Traits traits = store.traits();
  const bool is_far = traits.requests_in_flight > 0 && !traits.is_in_directory;
  return std::chrono::microseconds(is_far ? 500'000 : 500);
}

absl::Status WritersLease::Outwait(const Store& store, Clock::time_point refusing_since) {
  if (store.traits().is_private || store.traits().is_transactional) return absl::OkStatus();
  const Seconds left = refusing_since + LengthIn(store) - Clock::now();
  return left.count() > 0 ? Sleep(left) : absl::OkStatus();
}

bool WritersLease::Holds() const {
  const Suspensions& suspensions = ProcessWide<Suspensions>();
  const Clock::time_point looked = looked_;
  return suspensions.count == 0 && looked > suspensions.last_end.load() &&
         Clock::now() - looked <= length_;
}

bool WritersLease::IsToBeRenewed() {
  const Clock::time_point now = Clock::now();
  Clock::time_point asked = asked_;
  return now - asked > length_ / 2 && asked_.compare_exchange_strong(asked, now);
}

absl::Status WritersLease::Renew(absl::FunctionRef<absl::Status()> look) {
  const Clock::time_point start = Clock::now();
  IXFORM_RETURN_IF_ERROR(look());
  looked_ = asked_ = start;
  return absl::OkStatus();
}

}  // namespace ixform::internal
