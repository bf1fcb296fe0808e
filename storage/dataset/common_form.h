// The one type, width and units in which the parts of a joined array are given.

#pragma once

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "ixform/storage/element/cf_time.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

class CommonForm {
 public:
  // The first part is the model. Those that cannot be reconciled with it are passed over. If the
  // parts count time in different ways, it reads them.
  static absl::StatusOr<CommonForm> Of(absl::Span<const View> parts, int axis);

  // What keeps a part from having this form, as in "has the units ..., not ...", or nothing.
  std::string FindDifference(const View& part) const;

  // For a part without a difference. It reads text and times that need converting.
  absl::StatusOr<View> Apply(const View& part) const;

 private:
  absl::Status ChooseTimeUnits(absl::Span<const View> parts);
  void ChooseDurationUnits(absl::Span<const View> parts);
  absl::StatusOr<View> ConvertDates(const View& part) const;
  absl::StatusOr<View> ConvertDurations(const View& part) const;

  DataType dtype_;
  Attributes units_;  // With the calendar.
  bool may_lack_units_ = false;
  std::optional<Dimension> width_;  // Of characters.
  std::optional<TimeUnits> times_;
  std::optional<TimeUnits> durations_;
  bool converts_times_ = false;
  bool has_missing_times_ = false;
};

}  // namespace ixform::internal
