// Runs the benchmarks, and then compares ratios between them with their goals.

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"

namespace {

struct Goal {
  const char* measured;
  const char* baseline;
  double most;
};

constexpr Goal kGoals[] = {
    {"PlanFromArray/1024", "MaximumPass/1024", 2},
    {"PlanFromArray/4096", "MaximumPass/4096", 2},
    {"PlanFromArray/8192", "MaximumPass/8192", 2},
    {"PlanFromRanges/8192", "MaximumPass/8192", 0.1},
    {"SliceArrayMap/10000000", "SliceArrayMap/10", 1.5},
    {"PlanStrided/1000000/1", "PlanStrided/100000/1", 12},
    {"PlanSorted/1000000/1", "PlanSorted/100000/1", 12},
    {"PlanUnsorted/1000000/1", "PlanUnsorted/100000/1", 12},
    {"PlanStrided/1000/1000000", "PlanStrided/1000/1", 1.5},
    {"PlanSorted/1000/1000000", "PlanSorted/1000/1", 1.5},
    {"PlanUnsorted/1000/1000000", "PlanUnsorted/1000/1", 1.5},
    {"ReadOneMember/10000", "ReadOneMember/10", 1.5},
};

class Recorder : public benchmark::ConsoleReporter {
 public:
  Recorder() : ConsoleReporter(OO_None) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration || run.aggregate_name == "median") {
        times[run.run_name.str()] = run.GetAdjustedRealTime();
      }
    }
    ConsoleReporter::ReportRuns(runs);
  }

  std::map<std::string, double> times;
};

}  // namespace

int main(int count, char** words) {
  benchmark::Initialize(&count, words);
  if (benchmark::ReportUnrecognizedArguments(count, words)) return 2;
  Recorder recorder;
  benchmark::RunSpecifiedBenchmarks(&recorder);
  int missed = 0;
  std::printf("\n");
  for (const auto& [measured, baseline, most] : kGoals) {
    if (!recorder.times.contains(measured) || !recorder.times.contains(baseline)) continue;
    const double ratio = recorder.times[measured] / recorder.times[baseline];
    std::printf("%-26s over %-22s %7.3f  (at most %g)%s\n", measured, baseline, ratio, most,
                ratio > most ? "  MISSED" : "");
    missed += ratio > most ? 1 : 0;
  }
  return missed == 0 ? 0 : 1;
}
