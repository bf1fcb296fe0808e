// From indices to a fully iterated plan.

#include <random>

#include "benchmark/benchmark.h"
#include "ixform/storage/create.h"

namespace ixform {
namespace {

// The rows of a sparse matrix, in one long sharded array.
constexpr Index kShard = 89'351'824;
constexpr Index kInner = 91'549;
constexpr Index kLength = 130 * kShard;
constexpr Index kRun = 1450;

IndexTransform Whole(Index length) {
  return IndexTransform::Identity(IndexDomain::FromShape({length}).value());
}

// Distinct multiples of `unit`.
std::vector<Index> SortedStarts(Index count, Index length, Index unit) {
  std::mt19937_64 random(1);
  std::vector<Index> starts(count);
  for (Index& start : starts) start = static_cast<Index>(random() % (length / unit - count));
  std::ranges::sort(starts);
  for (Index i = 0; i < count; ++i) starts[i] = (starts[i] + i) * unit;
  return starts;
}

std::vector<Index> SortedRuns(Index count) {
  std::vector<Index> indices;
  for (const Index start : SortedStarts(count, kLength, kRun)) {
    for (Index i = 0; i < kRun; ++i) indices.push_back(start + i);
  }
  return indices;
}

void Iterate(const IndexTransform& transform, Index chunk_size) {
  const Plan plan = Plan::Create(transform, ChunkGrid::Regular({chunk_size}).value()).value();
  for (const Piece& piece : plan) {
    Index chunk = piece.chunk()[0];
    benchmark::DoNotOptimize(chunk);
  }
}

void IterateShardsAndChunks(Term term) {
  const IndexTransform rows = Selection().Select(std::move(term)).Apply(Whole(kLength)).value();
  const Plan shards = Plan::Create(rows, ChunkGrid::Regular({kShard}).value()).value();
  for (const Piece& shard : shards) Iterate(shard.ChunkTransform().value(), kInner);
}

#if defined(__x86_64__)
[[gnu::target_clones("avx2", "default")]]
#endif
Index Maximum(const std::vector<Index>& values) {
  Index greatest = 0;
  for (const Index value : values) greatest = std::max(greatest, value);
  return greatest;
}

void MaximumPass(benchmark::State& state) {
  const std::vector<Index> indices = SortedRuns(state.range(0));
  while (state.KeepRunning()) {
    Index greatest = Maximum(indices);
    benchmark::DoNotOptimize(greatest);
    benchmark::ClobberMemory();
  }
}
BENCHMARK(MaximumPass)->Arg(1024)->Arg(4096)->Arg(8192);

void PlanFromArray(benchmark::State& state) {
  const std::vector<Index> indices = SortedRuns(state.range(0));
  while (state.KeepRunning()) IterateShardsAndChunks(Indices(indices));
}
BENCHMARK(PlanFromArray)->Arg(1024)->Arg(4096)->Arg(8192);

void PlanFromRanges(benchmark::State& state) {
  const std::vector<Index> starts = SortedStarts(state.range(0), kLength, kRun);
  std::vector<Index> stops = starts;
  for (Index& stop : stops) stop += kRun;
  while (state.KeepRunning()) IterateShardsAndChunks(Ranges(starts, stops));
}
BENCHMARK(PlanFromRanges)->Arg(8192);

// The arguments are the number of points, and a factor for the number of chunks. Without the
// factor there are ten chunks for each point.
void Scales(benchmark::Benchmark* benchmark) {
  benchmark->Args({100'000, 1})->Args({1'000'000, 1})->Args({1000, 1})->Args({1000, 1'000'000});
}
constexpr Index kChunk = 100;
Index LengthFor(const benchmark::State& state) {
  return 10 * kChunk * state.range(0) * state.range(1);
}

void PlanStrided(benchmark::State& state) {
  const Index length = LengthFor(state);
  const Selection selection = Selection().Select(Slice({}, {}, length / state.range(0)));
  while (state.KeepRunning()) Iterate(selection.Apply(Whole(length)).value(), kChunk);
}
BENCHMARK(PlanStrided)->Apply(Scales);

void PlanPoints(benchmark::State& state, bool shuffled) {
  const Index length = LengthFor(state);
  std::vector<Index> points = SortedStarts(state.range(0), length, 1);
  if (shuffled) std::ranges::shuffle(points, std::mt19937_64(1));
  while (state.KeepRunning())
    Iterate(Selection().Select(Indices(points)).Apply(Whole(length)).value(), kChunk);
}
void PlanSorted(benchmark::State& state) { PlanPoints(state, false); }
void PlanUnsorted(benchmark::State& state) { PlanPoints(state, true); }
BENCHMARK(PlanSorted)->Apply(Scales);
BENCHMARK(PlanUnsorted)->Apply(Scales);

void ReadOneMember(benchmark::State& state) {
  std::vector<View> members;
  members.reserve(state.range(0));
  for (Index i = 0; i < state.range(0); ++i) {
    members.push_back(Create(MakeMemoryStore(), "", {100 + i % 7}, DataType::Of<float>()).value());
  }
  const View joined = Concat(members).value();
  while (state.KeepRunning())
    benchmark::DoNotOptimize(joined.Select(Slice(-50, {}))->Read().value());
}
BENCHMARK(ReadOneMember)->Arg(10)->Arg(10'000);

}  // namespace
}  // namespace ixform
