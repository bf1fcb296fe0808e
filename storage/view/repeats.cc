#include "ixform/storage/view/repeats.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/view/computed_source.h"
#include "ixform/storage/view/distinct.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// What is kept for a selection from a source. The entry does not keep it alive.
struct KeptResults : absl::flat_hash_map<std::pair<std::shared_ptr<const Source>, IndexTransform>,
                                         std::weak_ptr<const Source>> {};

namespace {

constexpr Index kMostKeptBytes = Index{64} << 20;
constexpr Index kMostKeptBytesOfReduction = Index{1} << 30;
constexpr Index kMostKeptBytesUnrepeated = Index{1} << 20;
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

// Stands for the input of a kept reduction. When that is read, and so it is known which of its
// operands' elements are needed, those that are kept already are not computed again.
class SharingSource final : public DerivedSource {
 public:
  SharingSource(const std::shared_ptr<const Source>& input, std::shared_ptr<const KeptResults> kept)
      : DerivedSource(input->info(), {View(input)}), kept_(std::move(kept)) {}

  const KeptResults* internal_kept() const override { return kept_.get(); }

 private:
  const std::shared_ptr<const KeptResults> kept_;
};

bool IsReduction(const Source& source) {
  const ComputedSource* computed = source.internal_computed();
  return computed != nullptr && computed->program() == nullptr;
}

bool IsWorthKeeping(const View& view, const Nesting& below) {
  const auto is_long_list = [](const OutputMap& map) {
    return map.is_array() && SaturatingProduct(map.array().shape()) > kMostListedRepeats;
  };
  if (view.info().memory || std::ranges::any_of(view.transform().maps(), is_long_list))
    return false;
  const Index distinct = Distinct::CountAtMost(view.transform(), view.info().domain);
  const Index most = below.reductions > 0 ? kMostKeptBytesOfReduction : kMostKeptBytes;
  const Index bytes = SaturatingProduct({distinct, view.dtype().item_size()});
  if (below.is_tangled() && IsReduction(*view.source()) && bytes <= kMostKeptBytesUnrepeated)
    return true;
  return distinct <= SaturatingProduct(view.shape()) / 2 && bytes <= most;
}

View WithSource(const View& view, std::shared_ptr<const Source> source) {
  return {{}, std::move(source), IndexTransform(view.transform())};
}

bool CanBeRewired(const Source& source) {
  return source.internal_computed() != nullptr || source.forwarding() != Source::Forwarding::kNone;
}

std::shared_ptr<const Source> Rewire(const std::shared_ptr<const Source>& source,
                                     std::vector<View> members) {
  if (const ComputedSource* computed = source->internal_computed())
    return computed->WithMembers(std::move(members)).source();
  return std::make_shared<RewiredSource>(source, std::move(members));
}

class RepeatKeeper {
 public:
  // By how many reductions lie within one another. A batch then waits only for shallower ones.
  using Batches = std::map<int, std::shared_ptr<KeptBatch>>;

  // `batches` is null unless the view is an operand of an expression. The result has its domain.
  absl::StatusOr<View> Visit(const View& view, Batches* batches, int level) {
    if (view.domain().empty() || level > kMostLevelsSearched) return view;
    const Source& source = *view.source();
    if (const KeptResults* shared = source.internal_kept()) {
      for (const auto& [selected, kept] : *shared) {
        if (!kept.expired()) kept_->emplace(selected, kept);
      }
      return Visit(WithSource(view, source.members()[0].source()), batches, level + 1);
    }
    const Nesting below = Nesting::Of({&view, 1});
    if ((batches != nullptr || below.reductions > 0) && IsWorthKeeping(view, below)) {
      Batches own;
      return Keep(view, (batches != nullptr ? *batches : own)[std::max(below.reductions, 1)]);
    }
    if (below.depth == 0 || !CanBeRewired(source)) return view;
    return VisitMembers(view, level);
  }

 private:
  absl::StatusOr<View> VisitMembers(const View& view, int level) {
    // An expression takes the selection to its members, so that only what is selected is kept.
    const ComputedSource* computed = view.source()->internal_computed();
    const bool is_expression = computed != nullptr && computed->program() != nullptr;
    IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
    Batches batches;
    std::vector<View> members;
    bool has_changed = false;
    for (View member : view.source()->members()) {
      if (is_expression) {
        IXFORM_ASSIGN_OR_RETURN(member, member.Apply(from_zero.transform()));
      }
      IXFORM_ASSIGN_OR_RETURN(View kept,
                              Visit(member, is_expression ? &batches : nullptr, level + 1));
      has_changed |= kept.source() != member.source();
      members.push_back(std::move(kept));
    }
    if (!has_changed) return view;
    return View({}, Rewire(view.source(), std::move(members)),
                is_expression ? FromOrigin(view.domain()) : IndexTransform(view.transform()));
  }

  absl::StatusOr<View> Keep(const View& view, std::shared_ptr<KeptBatch>& batch) {
    IXFORM_ASSIGN_OR_RETURN(Distinct distinct, Distinct::Of(view.transform()));
    std::weak_ptr<const Source>& known = (*kept_)[{view.source(), distinct.picks}];
    std::shared_ptr<const Source> kept = known.lock();
    if (!kept) {
      if (!batch) batch = std::make_shared<KeptBatch>();
      const View once({}, Share(view.source(), 0), std::move(distinct.picks));
      known = kept = std::make_shared<KeptSource>(once, batch);
    }
    return View({}, std::move(kept), std::move(distinct.places));
  }

  // An equal source, whose outermost reductions know what is kept.
  std::shared_ptr<const Source> Share(const std::shared_ptr<const Source>& source, int level) {
    const View whole(source);
    if (level > kMostLevelsSearched || !CanBeRewired(*source) ||
        Nesting::Of({&whole, 1}).reductions < 2)
      return source;
    std::shared_ptr<const Source>& shared = shared_[source];
    if (shared) return shared;
    const bool is_reduction = IsReduction(*source);
    std::vector<View> members;
    for (const View& member : source->members()) {
      const auto& input = member.source();
      members.push_back(
          WithSource(member, is_reduction ? SharingInput(input) : Share(input, level + 1)));
    }
    return shared = Rewire(source, std::move(members));
  }

  // One for each input, so that its mean and its deviation still go through the same blocks.
  std::shared_ptr<const Source> SharingInput(const std::shared_ptr<const Source>& input) {
    std::shared_ptr<const Source>& sharing = inputs_[input];
    if (!sharing) sharing = std::make_shared<SharingSource>(input, kept_);
    return sharing;
  }

  const std::shared_ptr<KeptResults> kept_ = std::make_shared<KeptResults>();
  std::map<std::shared_ptr<const Source>, std::shared_ptr<const Source>> shared_;
  std::map<std::shared_ptr<const Source>, std::shared_ptr<const Source>> inputs_;
};

}  // namespace

absl::StatusOr<View> KeepingRepeats(const View& view) {
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
  return NoThrow([&] { return RepeatKeeper().Visit(from_zero, nullptr, 0); });
}

}  // namespace ixform::internal
