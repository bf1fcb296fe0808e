// Each operation of the algebra, on rank 4.

#include "benchmark/benchmark.h"
#include "ixform/transform/dims.h"
#include "ixform/transform/json.h"
#include "ixform/transform/selection.h"

namespace ixform {
namespace {

IndexTransform Start() {
  const IndexDomain domain = IndexDomain::FromShape({90, 90, 90, 90}).value();
  return Selection::Parse("[5:, ::-1].T")->Apply(IndexTransform::Identity(domain)).value();
}

void Operation(benchmark::State& state, const auto& operation) {
  const IndexTransform start = Start();
  while (state.KeepRunning()) benchmark::DoNotOptimize(operation.Apply(start).value());
}
const IndexArray kRows = IndexArray::From(std::vector{7, 2, 30}).value();
BENCHMARK_CAPTURE(Operation, NumPy, Selection().Select(Slice(0, 80, 4), NewAxis(), Ellipsis(), 0));
BENCHMARK_CAPTURE(Operation, TranslateBy, Dims(0, 2).TranslateBy({5}));
BENCHMARK_CAPTURE(Operation, TranslateTo, Dims(0, 2).TranslateTo({5}));
BENCHMARK_CAPTURE(Operation, HalfOpen, Dims(0, 2).HalfOpen({5}, {50}, {2}));
BENCHMARK_CAPTURE(Operation, Closed, Dims(0, 2).Closed({5}, {50}));
BENCHMARK_CAPTURE(Operation, Sized, Dims(0, 2).Sized({5}, {50}));
BENCHMARK_CAPTURE(Operation, Box, Dims::All().Box(Start().domain()));
BENCHMARK_CAPTURE(Operation, Stride, Dims(0, 2).Stride({-3}));
BENCHMARK_CAPTURE(Operation, At, Dims(0, 2).At({5}));
BENCHMARK_CAPTURE(Operation, Transpose, Dims(3, 1, 0, 2).Transpose());
BENCHMARK_CAPTURE(Operation, Move, Dims(0).MoveToBack());
BENCHMARK_CAPTURE(Operation, AddNew, Dims(1).AddNew());
BENCHMARK_CAPTURE(Operation, Diagonal, Dims(0, 2).Diagonal());
BENCHMARK_CAPTURE(Operation, Label, Dims(0, 2).Label({"x", "y"}));
BENCHMARK_CAPTURE(Operation, MarkImplicit, Dims(0, 2).MarkImplicit(true, true));
BENCHMARK_CAPTURE(Operation, Oindex, Dims(0, 2).Oindex({kRows}));
BENCHMARK_CAPTURE(Operation, Vindex, Dims(0, 2).Vindex({kRows}));

void Compose(benchmark::State& state) {
  const IndexTransform second = Start();
  const IndexTransform first =
      Selection::Parse("[::3, 1::2]")->Apply(IndexTransform::Identity(second.domain())).value();
  while (state.KeepRunning()) benchmark::DoNotOptimize(first.Then(second).value());
}
BENCHMARK(Compose);

void Query(benchmark::State& state, auto query) {
  const IndexTransform start = Start();
  while (state.KeepRunning()) benchmark::DoNotOptimize(query(start).value());
}
BENCHMARK_CAPTURE(Query, Inverse, std::mem_fn(&IndexTransform::Inverse));
BENCHMARK_CAPTURE(Query, OutputBox, std::mem_fn(&IndexTransform::OutputBox));
BENCHMARK_CAPTURE(Query, Align,
                  [](const IndexTransform& t) { return Align(t.domain(), t.domain()); });
BENCHMARK_CAPTURE(Query, Intersect,
                  [](const IndexTransform& t) { return Intersect(t.domain(), t.domain()); });
BENCHMARK_CAPTURE(Query, Hull,
                  [](const IndexTransform& t) { return Hull(t.domain(), t.domain()); });
BENCHMARK_CAPTURE(Query, Json, [](const IndexTransform& t) {
  return TransformFromJson(TransformToJson(t).value());
});

void SliceArrayMap(benchmark::State& state) {
  std::vector<Index> values(state.range(0));
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = i * 7 % 80;
  const IndexTransform picked = Selection().Select(Indices(values)).Apply(Start()).value();
  const Selection slice = Selection().Select(Slice(1, {}, 2));
  while (state.KeepRunning()) benchmark::DoNotOptimize(slice.Apply(picked).value());
}
BENCHMARK(SliceArrayMap)->Arg(10)->Arg(10'000'000);

}  // namespace
}  // namespace ixform
