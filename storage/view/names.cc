#include "ixform/storage/view/names.h"

namespace ixform {

absl::StatusOr<Statistic> ParseStatistic(std::string_view name) {
  return internal::ParseName<Statistic>("reduction", internal::kStatisticNames, name);
}

absl::StatusOr<PadMode> ParsePadMode(std::string_view name) {
  return internal::ParseName<PadMode>("mode", internal::kPadModeNames, name);
}

absl::StatusOr<DownsampleMethod> ParseDownsampleMethod(std::string_view name) {
  return internal::ParseName<DownsampleMethod>("method", internal::kDownsampleMethodNames, name);
}

}  // namespace ixform
