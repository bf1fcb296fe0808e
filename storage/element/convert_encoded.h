// The rule of every write: values become the numbers that stand for them in the target. They may
// round to a floating-point type, and any other loss is an error.

#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/array.h"
#include "ixform/storage/element/cf_time.h"
#include "ixform/storage/encoding.h"

namespace ixform::internal {

struct StoredForm {
  static absl::StatusOr<StoredForm> Of(const DataType& dtype, const Attributes& attributes,
                                       nlohmann::json fill_value = nullptr);

  DataType dtype;
  Encoding encoding;
  nlohmann::json fill_value;  // What an element that was never written reads as.
};

// From the numbers of one form to those of another that mean the same.
class Recoder {
 public:
  // It fails if the types, or the units, are such that no value would do.
  static absl::StatusOr<Recoder> Between(StoredForm from, StoredForm to);

  // Whether every number stays as it is.
  bool is_identity() const;

  absl::StatusOr<Array> Apply(const Array& values) const;

 private:
  Recoder(StoredForm from, StoredForm to) : from_(std::move(from)), to_(std::move(to)) {}

  absl::Status FindTimeUnits();
  absl::StatusOr<Array> ConvertPresent(const Array& present) const;
  absl::StatusOr<Array> ConvertDurations(const ConstArrayRef& counts) const;
  absl::Status CheckNoneLooksMissing(const Array& stored) const;

  StoredForm from_;
  StoredForm to_;
  std::optional<TimeUnits> from_times_;  // Both are set only if the times need converting.
  std::optional<TimeUnits> to_times_;
  bool are_durations_ = false;  // Then only their steps count.
};

// For an array, which has no encoding. Its numbers are the stored ones, as a read gives them, but
// dates and durations are counted in the target's units. Where `mask`, of bools, is set, the
// elements are missing.
absl::StatusOr<Array> ConvertArray(const ConstArrayRef& values, const StoredForm& to,
                                   const std::optional<ConstArrayRef>& mask = std::nullopt);

// For dates in any calendar, as microseconds since 1970 with NaT. The target must hold times.
absl::StatusOr<Array> ConvertDatesIn(std::string_view calendar, const ConstArrayRef& microseconds,
                                     const StoredForm& to);

// The element that the form's attributes call missing, unless `element` is missing too.
std::optional<std::vector<std::byte>> FindMissingUnlike(const StoredForm& form,
                                                        const std::byte* element);

}  // namespace ixform::internal
