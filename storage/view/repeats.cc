#include "ixform/storage/view/repeats.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "ixform/storage/base/wait.h"
#include "ixform/storage/view/computed_source.h"
#include "ixform/storage/view/distinct.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr Index kMostKeptBytes = Index{64} << 20;
constexpr Index kMostKeptBytesOfReduction = Index{1} << 30;
constexpr Index kMostListedRepeats = Index{1} << 24;
constexpr int kMostLevelsSearched = 64;

// The repeated operands of one expression. They are read as a batch, and so share their work.
class KeptBatch {
 public:
  size_t Add(View view) {
    views_.push_back(std::move(view));
    return views_.size() - 1;
  }

  absl::StatusOr<Array> Get(size_t number) {
    std::unique_lock lock(mutex_);
    while (is_being_read_) {
      lock.unlock();
      IXFORM_RETURN_IF_ERROR(WaitForReader());
      lock.lock();
    }
    if (!arrays_.empty()) return arrays_[number];
    is_being_read_ = true;
    lock.unlock();
    absl::StatusOr<std::vector<Array>> arrays = ReadBatch(views_);
    lock.lock();
    is_being_read_ = false;
    was_read_.notify_all();
    IXFORM_ASSIGN_OR_RETURN(arrays_, std::move(arrays));
    return arrays_[number];
  }

 private:
  absl::Status WaitForReader() {
    return Await([this](std::chrono::nanoseconds time) {
             std::unique_lock lock(mutex_);
             return was_read_.wait_for(lock, time, [this] { return !is_being_read_; });
           })
        .status();
  }

  std::vector<View> views_;
  std::mutex mutex_;
  std::condition_variable was_read_;
  bool is_being_read_ = false;
  std::vector<Array> arrays_;
};

class KeptSource final : public DerivedSource {
 public:
  KeptSource(const View& view, std::shared_ptr<KeptBatch> batch)
      : DerivedSource(DeriveInfo(view, "kept"), {view}),
        batch_(std::move(batch)),
        number_(batch_->Add(view)) {}

  Forwarding forwarding() const override { return Forwarding::kNone; }
  bool internal_feeds_sinks() const override { return true; }

  // Blocks need not follow the chunks of what is read only once.
  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& /*transfer*/) const override {
    return std::vector<MemberTransfer>();
  }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    IXFORM_ASSIGN_OR_RETURN(const Array values, batch_->Get(number_));
    for (const Transfer& transfer : transfers)
      IXFORM_RETURN_IF_ERROR(transfer.CopyFrom(values.ref()));
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<KeptBatch> batch_;
  const size_t number_;
};

// A source that forwards, with equal views in place of its members.
class RewiredSource final : public DerivedSource {
 public:
  RewiredSource(std::shared_ptr<const Source> original, std::vector<View> members)
      : DerivedSource(original->info(), std::move(members)), original_(std::move(original)) {}

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    return original_->Route(transfer);
  }

 private:
  const std::shared_ptr<const Source> original_;
};

bool IsWorthKeeping(const View& view, const Nesting& below) {
  const auto is_long_list = [](const OutputMap& map) {
    return map.is_array() && SaturatingProduct(map.array().shape()) > kMostListedRepeats;
  };
  if (view.info().memory || std::ranges::any_of(view.transform().maps(), is_long_list))
    return false;
  const Index distinct = Distinct::CountAtMost(view.transform(), view.info().domain);
  const Index most = below.has_reduction ? kMostKeptBytesOfReduction : kMostKeptBytes;
  return distinct <= SaturatingProduct(view.shape()) / 2 &&
         SaturatingProduct({distinct, view.dtype().item_size()}) <= most;
}

// `batch` is null unless the view is an operand of an expression. The result has the view's domain.
absl::StatusOr<View> KeepRepeats(const View& view, std::shared_ptr<KeptBatch> batch, int level) {
  if (view.domain().empty() || level > kMostLevelsSearched) return view;
  const Nesting below = Nesting::Of({&view, 1});
  if ((batch || below.has_reduction) && IsWorthKeeping(view, below)) {
    IXFORM_ASSIGN_OR_RETURN(Distinct distinct, Distinct::Of(view.transform()));
    const View once({}, view.source(), std::move(distinct.picks));
    return View({},
                std::make_shared<KeptSource>(once, batch ? batch : std::make_shared<KeptBatch>()),
                std::move(distinct.places));
  }
  const Source& source = *view.source();
  const ComputedSource* computed = source.internal_computed();
  if (below.depth == 0 || (computed == nullptr && source.forwarding() == Source::Forwarding::kNone))
    return view;
  // An expression takes the selection to its members, so that only what is selected is kept.
  const bool is_expression = computed != nullptr && computed->program() != nullptr;
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
  batch = is_expression ? std::make_shared<KeptBatch>() : nullptr;
  std::vector<View> members;
  bool has_changed = false;
  for (View member : source.members()) {
    if (is_expression) {
      IXFORM_ASSIGN_OR_RETURN(member, member.Apply(from_zero.transform()));
    }
    IXFORM_ASSIGN_OR_RETURN(View kept, KeepRepeats(member, batch, level + 1));
    has_changed |= kept.source() != member.source();
    members.push_back(std::move(kept));
  }
  if (!has_changed) return view;
  const View remade =
      computed != nullptr
          ? computed->WithMembers(std::move(members))
          : View(std::make_shared<RewiredSource>(view.source(), std::move(members)));
  return View({}, remade.source(),
              is_expression ? FromOrigin(view.domain()) : IndexTransform(view.transform()));
}

}  // namespace

absl::StatusOr<View> KeepingRepeats(const View& view) {
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
  return NoThrow([&] { return KeepRepeats(from_zero, nullptr, 0); });
}

}  // namespace ixform::internal
