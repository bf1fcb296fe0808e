#include "ixform/storage/view/pending_writes.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

struct WriteTurn::Line {
  const int generation = ForkGeneration();
  std::mutex mutex;
  std::condition_variable shortened;
  std::list<std::vector<Reach>> turns;

  // Only the line's own thread uses these.
  std::vector<std::weak_ptr<WriteHolder>> holders;
  std::vector<std::weak_ptr<const HeldAppends>> appends;
};

namespace {

// Trivially destructible, since exit handlers write after the thread's other variables are gone.
thread_local std::shared_ptr<WriteTurn::Line>* own_line = nullptr;

struct LineOwner {
  ~LineOwner() { delete std::exchange(own_line, nullptr); }
};

bool HasOwnLine() { return own_line != nullptr && (*own_line)->generation == ForkGeneration(); }

const std::shared_ptr<WriteTurn::Line>& OwnLine() {
  thread_local const LineOwner owner;
  // An inherited line is left alone: its lock may be held for ever.
  if (!HasOwnLine()) own_line = new std::shared_ptr(std::make_shared<WriteTurn::Line>());
  return *own_line;
}

using Holders = std::vector<std::shared_ptr<WriteHolder>>;

// Those of the calling thread that a write to the view does not go through.
Holders OtherHolders(const View& view) {
  std::vector<std::weak_ptr<WriteHolder>>& own = OwnLine()->holders;
  std::erase_if(own, [](const std::weak_ptr<WriteHolder>& holder) { return holder.expired(); });
  Holders others;
  for (const std::weak_ptr<WriteHolder>& each : own) {
    std::shared_ptr<WriteHolder> holder = each.lock();
    if (holder && !holder->IsBehind(*view.source())) others.push_back(std::move(holder));
  }
  return others;
}

// Where the view's elements lie, once the holders have let go of them.
absl::StatusOr<std::vector<Reach>> ReleaseReaches(const View& view, const Holders& holders) {
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(view));
  std::vector<Reach> reaches;
  for (const auto& [source, transfers] : leaves.all()) {
    Reach& reach = reaches.emplace_back(Reach{PlaceOf(*source)});
    for (const Transfer& transfer : transfers) {
      if (source->info().memory) break;
      IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, transfer.source.OutputBox());
      IXFORM_ASSIGN_OR_RETURN(reach.box,
                              Hull(&transfer == transfers.data() ? box : reach.box, box));
    }
    for (const auto& holder : holders) IXFORM_RETURN_IF_ERROR(holder->Release(reach));
  }
  return reaches;
}

bool AnyMeet(const std::vector<Reach>& ours, const std::vector<Reach>& theirs) {
  for (const Reach& reach : ours) {
    if (std::ranges::any_of(theirs, [&](const Reach& other) { return reach.Meets(other); }))
      return true;
  }
  return false;
}

}  // namespace

std::string PlaceOf(const Source& source) {
  if (source.info().memory) return "";
  std::string identity = source.identity();
  return identity.empty() ? absl::StrCat(absl::Hex(&source)) : identity;
}

bool Reach::Meets(const Reach& other) const {
  for (int d = 0; d < box.rank() && box.rank() == other.box.rank(); ++d) {
    if (Intersect(box[d].interval, other.box[d].interval).empty()) return false;
  }
  return place == other.place;
}

void AddWriteHolder(const std::shared_ptr<WriteHolder>& holder) {
  std::vector<std::weak_ptr<WriteHolder>>& holders = OwnLine()->holders;
  const auto is_this = [&](const std::weak_ptr<WriteHolder>& each) {
    return each.lock() == holder;
  };
  if (std::ranges::none_of(holders, is_this)) holders.push_back(holder);
}

absl::Status AwaitEarlierWrites(const View& view) {
  if (!HasOwnLine()) return absl::OkStatus();
  return NoThrow([&]() -> absl::Status {
    const Holders holders = OtherHolders(view);
    // Each turn shares the line.
    if (own_line->use_count() == 1 && holders.empty()) return absl::OkStatus();
    IXFORM_ASSIGN_OR_RETURN(std::vector<Reach> reaches, ReleaseReaches(view, holders));
    return WriteTurn(OwnLine(), std::move(reaches)).Await();
  });
}

void AddHeldAppends(const std::shared_ptr<const HeldAppends>& held) {
  std::vector<std::weak_ptr<const HeldAppends>>& appends = OwnLine()->appends;
  std::erase_if(appends, [&](const auto& each) { return each.expired() || each.lock() == held; });
  appends.push_back(held);
}

void StoreEarlierAppends(absl::Span<const std::string> places, const HeldAppends* except) {
  if (!HasOwnLine()) return;
  // A copy, since storing may call code that appends.
  for (const auto& each : std::vector(OwnLine()->appends)) {
    const std::shared_ptr<const HeldAppends> held = each.lock();
    if (held && held.get() != except &&
        std::ranges::find_first_of(places, held->places) != places.end())
      held->store();
  }
}

absl::StatusOr<std::shared_ptr<WriteTurn>> WriteTurn::Take(const View& target) {
  IXFORM_ASSIGN_OR_RETURN(std::vector<Reach> reaches, ReleaseReaches(target, OtherHolders(target)));
  return std::make_shared<WriteTurn>(OwnLine(), std::move(reaches));
}

WriteTurn::WriteTurn(std::shared_ptr<Line> line, std::vector<Reach> reaches)
    : line_(std::move(line)) {
  const std::scoped_lock lock(line_->mutex);
  place_ = line_->turns.insert(line_->turns.end(), std::move(reaches));
}

WriteTurn::~WriteTurn() {
  if (line_->generation != ForkGeneration()) return;
  const std::scoped_lock lock(line_->mutex);
  line_->turns.erase(place_);
  line_->shortened.notify_all();
}

absl::Status WriteTurn::Await() const {
  const auto is_due = [&] {
    return std::none_of(
        std::make_reverse_iterator(place_), line_->turns.rend(),
        [&](const std::vector<Reach>& earlier) { return AnyMeet(*place_, earlier); });
  };
  const auto wait_for = [&](auto time) {
    std::unique_lock lock(line_->mutex);
    return line_->shortened.wait_for(lock, time, is_due);
  };
  return internal::Await(wait_for).status();
}

}  // namespace ixform::internal
