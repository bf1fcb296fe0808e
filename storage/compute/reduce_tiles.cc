#include "ixform/storage/compute/reduce_tiles.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/job.h"
#include "ixform/storage/compute/reduce_block.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/storage/scatter/slabs.h"
#include "ixform/storage/view/computed_source.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Longer tasks merge less often, but a tile needs enough of them to keep many requests in flight.
constexpr Index kMostBlocksInTask = 32;
constexpr Index kWantedTasks = 32;

// So many tasks may leave their totals and go on, while an earlier one is unfinished.
constexpr size_t kMostParked = 8;

using TotalsOfEach = std::vector<Buffer>;

struct OpenTile {
  Tiling::Tile position;
  Index results = 0;
  Index blocks = 0;
  Index blocks_in_task = 1;
  Index tasks = 0;

  std::mutex mutex;
  std::condition_variable advanced;
  Index turn = 0;  // Only this task touches the totals.
  TotalsOfEach totals;
  std::map<Index, TotalsOfEach> parked;
};

struct BlockValues {
  std::vector<Buffer> buffers;
  std::vector<const std::byte*> inputs;
};

class TileReducer {
 public:
  explicit TileReducer(const ReductionRun& run) : run_(run), tiles_(run.tiling.CountTiles()) {}

  // Does the next task, and says whether there are more.
  absl::StatusOr<bool> Step() {
    std::unique_lock lock(mutex_);
    if (!tile_ || next_task_ == tile_->tasks) {
      if (next_tile_ == tiles_) return false;
      tile_ = Open(next_tile_++);
      next_task_ = 0;
    }
    const std::shared_ptr<OpenTile> tile = tile_;
    const Index task = next_task_++;
    const bool more = next_task_ < tile->tasks || next_tile_ < tiles_;
    lock.unlock();
    IXFORM_RETURN_IF_ERROR(run_.spread.groups ? AddInTurn(*tile, task) : AddApart(*tile, task));
    return more;
  }

 private:
  std::shared_ptr<OpenTile> Open(Index number) const {
    auto tile = std::make_shared<OpenTile>();
    tile->position = run_.tiling.TileAt(number);
    tile->results =
        SaturatingProduct(ResultsOf(run_.spread, run_.tiling.Box(tile->position)).shape());
    tile->blocks = run_.tiling.CountBlocks(tile->position);
    if (!run_.spread.groups)
      tile->blocks_in_task = std::clamp<Index>(tile->blocks / kWantedTasks, 1, kMostBlocksInTask);
    tile->tasks = CeilDiv(tile->blocks, tile->blocks_in_task);
    return tile;
  }

  absl::StatusOr<BlockValues> Read(const IndexDomain& block) const {
    const IndexTransform inside = IndexTransform::Identity(block);
    BlockValues values;
    Leaves leaves(Leaves::Purpose::kStage);
    for (const auto& [original, view] : run_.inputs) {
      const Index item_size = view.dtype().item_size();
      std::byte* data =
          values.buffers.emplace_back(SaturatingProduct(block.shape(), item_size)).data();
      IXFORM_ASSIGN_OR_RETURN(IndexTransform picked,
                              Substitute(block, inside.maps(), view.transform()));
      if (const std::optional<ConstArrayRef>& array = view.info().memory) {
        values.inputs.push_back(Gather(picked, array->data, array->byte_strides, item_size, data));
        continue;
      }
      values.inputs.push_back(data);
      IXFORM_RETURN_IF_ERROR(
          leaves.Add(*view.source(), {std::move(picked), DensePlacement(block, data, item_size)}));
    }
    IXFORM_RETURN_IF_ERROR(leaves.Read());
    return values;
  }

  TotalsOfEach Start(const OpenTile& tile) const {
    TotalsOfEach totals;
    for (const ReductionRun::Entry& entry : run_.entries) {
      const Accumulator& accumulator = entry.reduction->accumulator;
      std::byte* data =
          totals.emplace_back(SaturatingProduct({tile.results, accumulator.total_size})).data();
      if (accumulator.start != nullptr) accumulator.start({data, tile.results});
    }
    return totals;
  }

  BlockWork WorkOf(size_t number, const OpenTile& tile, const BlockValues& values,
                   const TotalsOfEach& totals) const {
    const ReductionRun::Entry& entry = run_.entries[number];
    return {entry.reduction,
            &run_.inputs[entry.input].view.dtype(),
            values.inputs[entry.input],
            {totals[number].data(), tile.results}};
  }

  absl::Status Add(const OpenTile& tile, const IndexDomain& block, const BlockValues& values,
                   const TotalsOfEach& totals) const {
    absl::InlinedVector<BlockWork, 4> works;
    for (size_t i = 0; i < totals.size(); ++i) {
      if (run_.entries[i].reduction->choose == nullptr)
        works.push_back(WorkOf(i, tile, values, totals));
    }
    return works.empty() ? absl::OkStatus() : AddBlock(run_.spread, block, works);
  }

  // Returns with the lock held, once it is the task's turn or fewer than `room` are parked.
  static absl::StatusOr<std::unique_lock<std::mutex>> Wait(OpenTile& tile, Index task,
                                                           size_t room) {
    const auto may_go_on = [&] { return tile.turn == task || tile.parked.size() < room; };
    while (true) {
      std::unique_lock lock(tile.mutex);
      if (tile.advanced.wait_for(lock, kPollInterval, may_go_on)) return lock;
      lock.unlock();
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    }
  }

  absl::Status AddInTurn(OpenTile& tile, Index task) const {
    const IndexDomain block = run_.tiling.Block(tile.position, task);
    IXFORM_ASSIGN_OR_RETURN(const BlockValues values, Read(block));
    IXFORM_RETURN_IF_ERROR(Wait(tile, task, 0).status());
    if (task == 0) tile.totals = Start(tile);
    IXFORM_RETURN_IF_ERROR(Add(tile, block, values, tile.totals));
    if (task + 1 == tile.tasks) return Finish(tile, values);
    const std::scoped_lock lock(tile.mutex);
    ++tile.turn;
    tile.advanced.notify_all();
    return absl::OkStatus();
  }

  absl::Status AddApart(OpenTile& tile, Index task) const {
    TotalsOfEach totals = Start(tile);
    BlockValues values;
    const Index first = task * tile.blocks_in_task;
    for (Index i = first; i < std::min(first + tile.blocks_in_task, tile.blocks); ++i) {
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
      const IndexDomain block = run_.tiling.Block(tile.position, i);
      values = {};
      IXFORM_ASSIGN_OR_RETURN(values, Read(block));
      IXFORM_RETURN_IF_ERROR(Add(tile, block, values, totals));
    }
    IXFORM_ASSIGN_OR_RETURN(std::unique_lock lock, Wait(tile, task, kMostParked));
    const bool is_early = tile.turn != task;
    tile.parked.emplace(task, std::move(totals));
    if (is_early) return absl::OkStatus();
    while (auto next = tile.parked.extract(tile.turn)) {
      lock.unlock();
      Merge(std::move(next.mapped()), tile);
      lock.lock();
      ++tile.turn;
      tile.advanced.notify_all();
    }
    const bool is_whole = tile.turn == tile.tasks;
    lock.unlock();
    return is_whole ? Finish(tile, values) : absl::OkStatus();
  }

  void Merge(TotalsOfEach later, OpenTile& tile) const {
    for (size_t i = 0; i < tile.totals.size(); ++i) {
      run_.entries[i].reduction->accumulator.merge({later[i].data(), tile.results},
                                                   {tile.totals[i].data(), tile.results});
    }
    if (tile.totals.empty()) tile.totals = std::move(later);
  }

  // A reduction that chooses has tiles of one block, whose values these are.
  absl::Status Finish(OpenTile& tile, const BlockValues& values) const {
    const TotalsOfEach totals = std::move(tile.totals);
    const IndexDomain box = run_.tiling.Box(tile.position);
    const IndexTransform results = IndexTransform::Identity(ResultsOf(run_.spread, box));
    for (size_t i = 0; i < totals.size(); ++i) {
      const Index item_size = run_.entries[i].reduction->result.item_size();
      const Buffer out(tile.results * item_size);
      IXFORM_RETURN_IF_ERROR(
          FinishTile(run_.spread, box, WorkOf(i, tile, values, totals), out.data()));
      for (Placement to : run_.entries[i].targets) {
        IXFORM_ASSIGN_OR_RETURN(to.transform,
                                Substitute(results.domain(), results.maps(), to.transform));
        Deliver(out.data(), item_size, std::move(to));
      }
    }
    return absl::OkStatus();
  }

  const ReductionRun& run_;
  const Index tiles_;
  std::mutex mutex_;
  Index next_tile_ = 0;
  Index next_task_ = 0;
  std::shared_ptr<OpenTile> tile_;
};

// The totals of a tile without groups take about as much as a block, and are not counted.
Index CountBytesOfGroups(const ReductionRun& run) {
  if (!run.spread.groups) return 0;
  RankVector<Index> results = run.tiling.LargestBlock();
  for (int d = 0; d < std::ssize(results); ++d) {
    if (run.spread.grain.axes[d].is_grouped)
      results[d] = run.spread.target.transform.domain()[d].interval.size();
  }
  return SaturatingProduct(results, kBytesOfTotals);
}

bool HaveSameGroups(const Spread& a, const Spread& b) {
  return a.groups && b.groups ? *a.groups == *b.groups : a.groups == b.groups;
}

}  // namespace

bool ReductionRun::TryAdd(const ReductionJob& job, const Tiling& its_tiling, const View& kept) {
  if (job.spread.grain.axes != spread.grain.axes || its_tiling != tiling ||
      !HaveSameGroups(job.spread, spread))
    return false;
  const size_t input =
      std::ranges::find_if(inputs,
                           [&](const Input& other) {
                             return other.view.source() == job.input.source() &&
                                    other.view.transform() == job.input.transform();
                           }) -
      inputs.begin();
  if (input == kMostSharingBlocks) return false;
  // Groups that were set apart to save memory would come together again.
  if (input == inputs.size() && CountSideBySide() < 2) return false;
  if (input == inputs.size()) inputs.push_back({job.input, kept});
  auto entry = std::ranges::find_if(entries, [&](const Entry& other) {
    return other.reduction == job.reduction && other.input == input;
  });
  if (entry == entries.end()) entry = entries.insert(entries.end(), {job.reduction, input});
  entry->targets.push_back(job.spread.target);
  return true;
}

int ReductionRun::CountSideBySide() const {
  const Index bytes = SaturatingProduct({CountBytesOfGroups(*this), std::ssize(inputs)});
  return static_cast<int>(std::max<Index>(WorkingMemory() / std::max<Index>(bytes, 1), 1));
}

absl::Status ReductionRun::Run() const {
  Index element_bytes = 0;
  int concurrency = 1;
  bool keeps_repeats = false;
  for (const auto& [view, kept] : inputs) {
    element_bytes += 2 * view.dtype().item_size();
    concurrency = std::max(concurrency, Nesting::Of({&kept, 1}).concurrency);
    keeps_repeats |= kept.source() != view.source();
  }
  TileReducer reducer(*this);
  // The first task reads what is kept, with all the threads to itself.
  if (keeps_repeats || (tiling.CountTiles() == 1 && tiling.CountBlocks(tiling.TileAt(0)) == 1)) {
    IXFORM_ASSIGN_OR_RETURN(const bool more, reducer.Step());
    if (!more) return absl::OkStatus();
  }
  // The threads that work on one tile share its totals.
  const Index totals = CountBytesOfGroups(*this) / tiling.CountBlocks(tiling.TileAt(0));
  return RunSteps(tiling.Width(concurrency, element_bytes, totals), [&] { return reducer.Step(); });
}

}  // namespace ixform::internal
