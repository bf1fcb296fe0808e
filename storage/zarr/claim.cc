#include "ixform/storage/zarr/claim.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/job.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Clock = std::chrono::system_clock;

// The difference allows for clocks that disagree, and for a write that is under way.
constexpr std::chrono::seconds kLease(180);
constexpr std::chrono::seconds kRenewal(5);

// How long an owner that is known to exist is waited for, with no sign that it is at work.
constexpr std::chrono::seconds kPatience(20);

// The claims of this process, and the threads that took them.
class LiveClaims {
 public:
  static LiveClaims& Get() {
    static auto* const claims = new LiveClaims;
    return *claims;
  }
  void Add(const std::string& token) {
    const std::scoped_lock lock(mutex_);
    threads_[token] = std::this_thread::get_id();
  }
  void Remove(const std::string& token) {
    const std::scoped_lock lock(mutex_);
    threads_.erase(token);
  }
  std::optional<std::thread::id> Find(const std::string& token) {
    const std::scoped_lock lock(mutex_);
    const auto found = threads_.find(token);
    if (found == threads_.end()) return std::nullopt;
    return found->second;
  }

 private:
  ForkSafeMutex mutex_;
  std::map<std::string, std::thread::id> threads_;
};

std::string MakeToken() {
  std::random_device random;
  return absl::StrCat(random(), "-", random(), "-", random(), "-", random());
}

// Nobody else sees a transaction, so there it is enough to exclude this process's threads.
ZarrPlace HolderFor(const ZarrPlace& place) {
  if (!place.store->traits().is_transactional) return place;
  static const auto* const memory = new std::shared_ptr<Store>(MakeMemoryStore());
  return {*memory, absl::BytesToHexString(place.Identify()) + "/"};
}

// A damaged mark tells of nothing to finish, and must not block the array.
absl::StatusOr<ClaimMark> ReadMark(const Handle& handle) {
  if (handle.size() > kMaxMetadataBytes) return ClaimMark();
  IXFORM_ASSIGN_OR_RETURN(const std::string text, ReadMetadata(handle));
  return ClaimMark::Parse(text).value_or(ClaimMark());
}

ProcessName ProcessOf(const Json& owner) {
  return {ToText(Member(owner, "machine")), IntegerOption(owner, "process", 0),
          ToText(Member(owner, "start"))};
}

absl::Status TakenOver() {
  return absl::AlreadyExistsError("another writer has taken this place over");
}

}  // namespace

absl::StatusOr<ClaimMark> ClaimMark::Parse(std::string_view text) {
  // The first release left an empty object.
  if (text.empty()) return ClaimMark{.is_copy = true, .work = nullptr};
  IXFORM_ASSIGN_OR_RETURN(const Json mark, ParseJson(text));
  if (!mark.contains("work")) return InvalidArgument("it records no work");
  return ClaimMark{Member(mark, "is_copy") == true, Member(mark, "work"), Member(mark, "owner")};
}

bool Claim::HasLiveOwner(const ZarrPlace& place, const ClaimMark& mark) {
  if (!mark.owner.is_object()) return false;
  const ProcessName process = ProcessOf(mark.owner);
  const ProcessName current = ProcessName::Current();
  const bool is_here = !process.machine.empty() && process.machine == current.machine;
  if (is_here && process == current)
    return LiveClaims::Get().Find(ToText(Member(mark.owner, "token"))).has_value();
  // Another process's claim in a private store is a copy, which its owner will never release.
  const Store::Traits traits = place.store->traits();
  if (process != current && (traits.is_private || traits.is_transactional)) return false;
  if (is_here && process.HasEnded()) return false;
  return Clock::to_time_t(Clock::now()) < ToInteger(Member(mark.owner, "expires")).value_or(0);
}

Claim::Claim(const ZarrPlace& place, Purpose purpose)
    : place_(place),
      holder_(HolderFor(place)),
      purpose_(purpose),
      process_(ProcessName::Current()),
      token_(MakeToken()) {
  LiveClaims::Get().Add(token_);
}

Claim::~Claim() {
  // A forked child only has a copy. If the store fails here, the claim ends with its lease.
  if (may_be_stored_ && getpid() == process_.id)
    Uninterrupted([&] { return Abandon(); }).IgnoreError();
  LiveClaims::Get().Remove(token_);
}

absl::StatusOr<std::unique_ptr<Claim>> Claim::Take(const ZarrPlace& place, Purpose purpose) {
  auto claim = std::make_unique<Claim>(place, purpose);
  IXFORM_ASSIGN_OR_RETURN(std::optional<ClaimMark> other, claim->TryTake());
  while (other) {
    IXFORM_RETURN_IF_ERROR(claim->RefuseToWaitFor(*other));
    const Json owner = other->owner;
    const auto has_moved = [&]() -> absl::StatusOr<bool> {
      IXFORM_ASSIGN_OR_RETURN(other, claim->TryTake());
      return !other || other->owner != owner;
    };
    // Elsewhere the owner may be dead, which shows only when its lease ends.
    const ProcessName process = ProcessOf(owner);
    const auto limit = process.machine == claim->process_.machine ? kPatience : kLease + kPatience;
    IXFORM_ASSIGN_OR_RETURN(const bool moved,
                            WaitUntil(has_moved, std::chrono::milliseconds(50), limit));
    if (moved) continue;
    return absl::UnavailableError(
        absl::StrCat(place.Locate(), " is being changed by process ", process.id,
                     ", which has shown no progress for ", limit.count(),
                     " seconds; try again when it has ended, or in ", kLease.count(), " seconds"));
  }
  return claim;
}

absl::Status Claim::RefuseToWaitFor(const ClaimMark& other) const {
  const ProcessName process = ProcessOf(other.owner);
  if (other.is_copy) {
    return absl::AlreadyExistsError(absl::StrCat(
        place_.Locate(), " is the target of a copy that is still running, in process ", process.id,
        process.machine == process_.machine
            ? ""
            : absl::StrCat(" of another machine; if that has died, try again in ", kLease.count(),
                           " seconds")));
  }
  if (process == process_ &&
      LiveClaims::Get().Find(ToText(Member(other.owner, "token"))) == std::this_thread::get_id()) {
    return absl::AlreadyExistsError(
        absl::StrCat(place_.Locate(), " is being changed by a call that this one is inside"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<ClaimMark>> Claim::TryTake() {
  std::optional<ClaimMark> other;
  const auto take = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    if (current == nullptr) {
      work_ = Json::object();
    } else {
      IXFORM_ASSIGN_OR_RETURN(ClaimMark mark, ReadMark(*current));
      if (!IsOurs(mark) && HasLiveOwner(place_, mark)) {
        other.emplace(std::move(mark));
        return absl::AlreadyExistsError("it has an owner");
      }
      work_ = std::move(mark.work);
    }
    may_be_stored_ = true;
    return std::vector{Text(work_, /*is_owned=*/true)};
  };
  renewed_ = Clock::now();
  const absl::Status status =
      holder_.store->Update(holder_.Key(kClaimKey), /*needs_current=*/true, take);
  if (!other) IXFORM_RETURN_IF_ERROR(At(status, place_.Locate(kClaimKey)));
  return other;
}

absl::StatusOr<std::optional<ClaimMark>> Claim::Peek(const ZarrPlace& place) {
  const ZarrPlace holder = HolderFor(place);
  const absl::StatusOr<std::unique_ptr<Handle>> handle =
      holder.store->Open(holder.Key(kClaimKey), Store::kWholeObject);
  // A bucket that may not be listed answers 403 for a missing key.
  if (handle.ok() ? !*handle : absl::IsPermissionDenied(handle.status())) return std::nullopt;
  if (!handle.ok()) return At(handle.status(), place.Locate(kClaimKey));
  return At(ReadMark(**handle), place.Locate(kClaimKey));
}

absl::Status Claim::Record(Json work) {
  const Clock::time_point now = Clock::now();
  const std::string text = Text(work, /*is_owned=*/true);
  if (std::ssize(text) > kMaxMetadataBytes)
    return InvalidArgument("the metadata is past the limit of ", kMaxMetadataBytes, " bytes");
  IXFORM_RETURN_IF_ERROR(ReplaceIfOwned(text));
  work_ = std::move(work);
  renewed_ = now;
  return absl::OkStatus();
}

absl::Status Claim::Keep() {
  const std::scoped_lock lock(renewal_mutex_);
  const Clock::time_point now = Clock::now();
  // On a full disk the work can still be undone, while the lease lasts.
  const bool has_time = now - renewed_ < kLease / 2;
  if (has_time && now - std::max(renewed_, tried_) < kRenewal) return absl::OkStatus();
  absl::Status status = ReplaceIfOwned(Text(work_, /*is_owned=*/true));
  if (status.ok()) renewed_ = now;
  if (!has_time || absl::IsAlreadyExists(status) || absl::IsCancelled(status)) return status;
  tried_ = now;
  return absl::OkStatus();
}

absl::Status Claim::Check() const {
  IXFORM_ASSIGN_OR_RETURN(const std::optional<ClaimMark> mark, Peek(place_));
  return mark && IsOurs(*mark) ? absl::OkStatus() : At(TakenOver(), place_.Locate());
}

absl::Status Claim::Release() {
  // The work is done, and so it is no failure if the claim has already passed to another.
  bool is_lost = false;
  const auto remove = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    if (current == nullptr) return Store::Contents();
    IXFORM_ASSIGN_OR_RETURN(const ClaimMark mark, ReadMark(*current));
    is_lost = !IsOurs(mark);
    if (is_lost) return absl::AlreadyExistsError("it has another owner");
    return Store::Contents();
  };
  work_ = Json::object();
  const absl::Status status =
      holder_.store->Update(holder_.Key(kClaimKey), /*needs_current=*/true, remove);
  if (!is_lost) IXFORM_RETURN_IF_ERROR(At(status, place_.Locate(kClaimKey)));
  may_be_stored_ = false;
  return absl::OkStatus();
}

absl::Status Claim::Abandon() {
  return work_ == Json::object() ? Release() : ReplaceIfOwned(Text(work_, /*is_owned=*/false));
}

absl::Status Claim::ReplaceIfOwned(const std::string& text) {
  const auto replace = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    if (current != nullptr) {
      IXFORM_ASSIGN_OR_RETURN(const ClaimMark mark, ReadMark(*current));
      if (IsOurs(mark)) return std::vector{text};
    }
    return TakenOver();
  };
  return At(holder_.store->Update(holder_.Key(kClaimKey), /*needs_current=*/true, replace),
            place_.Locate());
}

std::string Claim::Text(const Json& work, bool is_owned) const {
  Json mark = {{"is_copy", purpose_ == Purpose::kCopy}, {"work", work}};
  if (is_owned) {
    mark["owner"] = {{"token", token_},
                     {"machine", process_.machine},
                     {"process", process_.id},
                     {"start", process_.start},
                     {"expires", Clock::to_time_t(Clock::now() + kLease)}};
  }
  return DumpJson(mark);
}

bool Claim::IsOurs(const ClaimMark& mark) const { return Member(mark.owner, "token") == token_; }

absl::Status Uninterrupted(absl::FunctionRef<absl::Status()> cleanup) {
  constexpr std::chrono::seconds kLongest(30);
  ThreadState& thread = ThisThread();
  const absl::Cleanup restore = [&thread, job = std::exchange(thread.job, nullptr),
                                 scope = std::exchange(thread.scope, nullptr)] {
    thread.job = job;
    thread.scope = scope;
  };
  const auto end = std::chrono::steady_clock::now() + kLongest;
  const InterruptScope deadline([end] {
    return std::chrono::steady_clock::now() < end
               ? absl::OkStatus()
               : absl::DeadlineExceededError("the rest is left to the next writer");
  });
  return NoThrow(cleanup);
}

}  // namespace ixform::internal
