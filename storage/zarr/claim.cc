#include "ixform/storage/zarr/claim.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>
#include <thread>

#include "absl/strings/escaping.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Clock = std::chrono::system_clock;

// The difference allows for clocks that disagree, and for a write that is under way.
constexpr std::chrono::seconds kLease(180);
constexpr std::chrono::seconds kRenewal(15);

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

// The first release left an empty object.
absl::StatusOr<Json> ReadMark(const Handle& handle) {
  IXFORM_ASSIGN_OR_RETURN(const std::string text, ReadMetadata(handle));
  if (text.empty()) return Json{{"is_copy", true}};
  return ParseJson(text);
}

ProcessName ProcessOf(const Json& owner) {
  return {ToText(Member(owner, "machine")), IntegerOption(owner, "process", 0),
          ToText(Member(owner, "start"))};
}

bool IsAlive(const Json& owner, const ProcessName& current) {
  if (!owner.is_object()) return false;
  const ProcessName process = ProcessOf(owner);
  if (process.machine.empty() || process.machine != current.machine)
    return Clock::to_time_t(Clock::now()) < ToInteger(Member(owner, "expires")).value_or(0);
  if (process != current) return !process.HasEnded();
  return LiveClaims::Get().Find(ToText(Member(owner, "token"))).has_value();
}

}  // namespace

Claim::Claim(const ZarrPlace& place, Purpose purpose)
    : place_(place),
      holder_(HolderFor(place)),
      purpose_(purpose),
      process_(ProcessName::Current()),
      token_(MakeToken()) {
  LiveClaims::Get().Add(token_);
}

Claim::~Claim() {
  // A forked child only has a copy. If the store fails here, the claim ends with the process.
  if (may_be_stored_ && getpid() == process_.id) NoThrow([&] { return Abandon(); }).IgnoreError();
  LiveClaims::Get().Remove(token_);
}

absl::StatusOr<std::unique_ptr<Claim>> Claim::Take(const ZarrPlace& place, Purpose purpose) {
  constexpr std::chrono::microseconds kLongestPause(50'000);
  auto claim = std::make_unique<Claim>(place, purpose);
  for (std::chrono::microseconds pause(200);; pause = std::min(2 * pause, kLongestPause)) {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Json> other, claim->TryTake());
    if (!other) return claim;
    const Json& owner = Member(*other, "owner");
    if (Member(*other, "is_copy") == true) {
      const ProcessName process = ProcessOf(owner);
      return absl::AlreadyExistsError(absl::StrCat(
          place.Locate(), " is the target of a copy that is still running, in process ", process.id,
          process.machine == claim->process_.machine
              ? ""
              : absl::StrCat(" of another machine; if that has died, try again in ", kLease.count(),
                             " seconds")));
    }
    if (ProcessOf(owner) == claim->process_ &&
        LiveClaims::Get().Find(ToText(Member(owner, "token"))) == std::this_thread::get_id()) {
      return absl::AlreadyExistsError(
          absl::StrCat(place.Locate(), " is being changed by a call that this one is inside"));
    }
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    std::this_thread::sleep_for(pause);
  }
}

absl::StatusOr<std::optional<Json>> Claim::TryTake() {
  std::optional<Json> other;
  const auto take = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    if (current == nullptr) {
      work_ = Json::object();
    } else {
      IXFORM_ASSIGN_OR_RETURN(Json mark, ReadMark(*current));
      if (!IsOurs(mark) && IsAlive(Member(mark, "owner"), process_)) {
        other.emplace(std::move(mark));
        return absl::AlreadyExistsError("it has an owner");
      }
      work_ = Member(mark, "work");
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

absl::StatusOr<std::optional<Json>> Claim::Peek(const ZarrPlace& place) {
  const ZarrPlace holder = HolderFor(place);
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle,
                          holder.store->Open(holder.Key(kClaimKey), Store::kWholeObject));
  if (!handle) return std::optional<Json>();
  IXFORM_ASSIGN_OR_RETURN(Json mark, ReadMark(*handle));
  return std::make_optional(std::move(mark));
}

absl::Status Claim::Record(Json work) {
  renewed_ = Clock::now();
  const std::string text = Text(work, /*is_owned=*/true);
  if (std::ssize(text) > kMaxMetadataBytes)
    return InvalidArgument("the metadata is past the limit of ", kMaxMetadataBytes, " bytes");
  IXFORM_RETURN_IF_ERROR(ReplaceIfOwned(text));
  work_ = std::move(work);
  return absl::OkStatus();
}

absl::Status Claim::Keep() {
  const std::scoped_lock lock(renewal_mutex_);
  const Clock::time_point now = Clock::now();
  if (now - renewed_ < kRenewal) return absl::OkStatus();
  IXFORM_RETURN_IF_ERROR(ReplaceIfOwned(Text(work_, /*is_owned=*/true)));
  renewed_ = now;
  return absl::OkStatus();
}

absl::Status Claim::Release() {
  // The work is done, and so it is no failure if the claim has already passed to another.
  bool is_lost = false;
  const auto remove = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    if (current == nullptr) return Store::Contents();
    IXFORM_ASSIGN_OR_RETURN(const Json mark, ReadMark(*current));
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
      IXFORM_ASSIGN_OR_RETURN(const Json mark, ReadMark(*current));
      if (IsOurs(mark)) return std::vector{text};
    }
    return absl::AlreadyExistsError("another writer has taken this place over");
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

bool Claim::IsOurs(const Json& mark) const {
  return Member(Member(mark, "owner"), "token") == token_;
}

}  // namespace ixform::internal
