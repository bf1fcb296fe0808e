// The right to make, replace or reshape what is in a folder, which one operation has at a time.
//
// It is an object in that folder. It names its owner, and records the work in progress, so that
// whoever comes after a dead owner can finish or undo that work. On the owner's machine, death is
// seen at once. Anywhere, it is presumed once the owner has not renewed the claim for a while.

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "ixform/storage/base/process.h"
#include "ixform/storage/zarr/place.h"

namespace ixform::internal {

inline constexpr std::string_view kClaimKey = ".unfinished-copy";

// What a claim's object says.
struct ClaimMark {
  static absl::StatusOr<ClaimMark> Parse(std::string_view text);

  bool is_copy = false;
  Json work = Json::object();  // Null for a mark that has no record.
  Json owner;
};

class Claim {
 public:
  enum class Purpose : std::uint8_t {
    kChange,  // Others wait for it.
    kCopy,    // It may take hours, so others are refused.
  };

  // It waits only for as long as the owner in the way shows signs of life.
  static absl::StatusOr<std::unique_ptr<Claim>> Take(const ZarrPlace& place, Purpose purpose);

  // A folder's claim, without taking it. Nothing if there is none.
  static absl::StatusOr<std::optional<ClaimMark>> Peek(const ZarrPlace& place);
  static bool HasLiveOwner(const ZarrPlace& place, const ClaimMark& mark);

  Claim(const ZarrPlace& place, Purpose purpose);
  Claim(const Claim&) = delete;

  // Leaves any recorded work to the next owner.
  ~Claim();

  const ZarrPlace& place() const { return place_; }

  // At first, what a dead owner recorded.
  const Json& work() const { return work_; }

  // These fail if another has taken the claim over. Only Keep may be called from several threads,
  // and it seldom asks the store. Only Record needs room there.
  absl::Status Record(Json work);
  absl::Status Keep();
  absl::Status Check() const;
  absl::Status Release();

 private:
  // Holds the mark that is in the way, if there is one.
  absl::StatusOr<std::optional<ClaimMark>> TryTake();
  absl::Status RefuseToWaitFor(const ClaimMark& other) const;

  absl::Status Abandon();
  absl::Status ReplaceIfOwned(const std::string& text);
  std::string Text(const Json& work, bool is_owned) const;
  bool IsOurs(const ClaimMark& mark) const;

  const ZarrPlace place_;
  const ZarrPlace holder_;  // Where the object is.
  const Purpose purpose_;
  const ProcessName process_;
  const std::string token_;
  Json work_ = Json::object();
  bool may_be_stored_ = false;
  std::mutex renewal_mutex_;
  std::chrono::system_clock::time_point renewed_;
  std::chrono::system_clock::time_point tried_;  // To renew it.
};

// Runs what must follow a failure, even if that was an interrupt. It is stopped only after a while.
absl::Status Uninterrupted(absl::FunctionRef<absl::Status()> cleanup);

}  // namespace ixform::internal
