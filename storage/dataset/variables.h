// What the CF conventions say about the arrays of a dataset.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/element/cf_time.h"
#include "ixform/storage/node.h"

namespace ixform::internal {

using Names = std::vector<std::string>;

struct Variable {
  std::string name;
  View view;
};

// The arrays among a group's variables. One that cannot be opened says so when it is asked for, and
// does not spoil the others, unless the failure may pass.
absl::StatusOr<std::vector<Variable>> OpenVariables(const Group& group);

// Links may lead round in a circle.
absl::Status CheckDepth(int depth);

// Whether trying again could not help.
bool IsLasting(const absl::Status& error);

// The first dimension of this name, or -1.
int FindAxis(const View& view, std::string_view label);

// An error that lists the dimensions, unless some variable has this one.
absl::Status CheckLabel(absl::Span<const Variable> variables, const std::string& label);

// Whether it is text that is stored as characters along the last dimension.
bool IsCharacters(const View& view);

// Whether it has one dimension, which has its name.
bool IsDimensionCoordinate(std::string_view name, const View& view);

// The variables that hold the coordinates of an array or a group, and the edges of its cells.
Names ListedCoordinates(const Attributes& attributes);
std::string BoundsName(const View& view);

// Whether it has the shape of a coordinate's bounds: two numbers for each value.
bool MayBeBounds(const View& view);

// The variables that are coordinates or their bounds, and so are not data.
std::set<std::string> FindCoordinates(const Group& group, absl::Span<const Variable> variables);

std::string UnitsText(const View& view);

// None unless it holds dates: as datetime64, or as counts since an epoch that can be understood.
std::optional<TimeUnits> FindTimeUnits(const View& view);

// None unless they are those of a duration, such as "hours". The epoch is 0.
std::optional<TimeUnits> FindDurationUnits(std::string_view units);

// Whether two texts name one unit, as "K" and "kelvin" do.
bool AreSameUnits(std::string_view a, std::string_view b);
std::string UnitsDifference(std::string_view found, std::string_view wanted);
bool IsLongitude(std::string_view name, const View& view);

// The first attribute by which two arrays are encoded differently, or an empty name.
std::string_view FindOtherPacking(const SourceInfo& a, const SourceInfo& b);

// DecodeCf, for any type of element. Times in int64 keep their missing value, since a double would
// round them. Integers that xarray marks as booleans become those.
absl::StatusOr<View> DecodeVariable(const View& view);

// The same elements with other attributes.
absl::StatusOr<View> WithAttributes(const View& view, Attributes attributes);

// The same elements with the units and the calendar of `like`.
absl::StatusOr<View> WithUnitsOf(const View& view, const Attributes& like);

// A read-only view of `values`, which have the shape of `like`, with its labels.
absl::StatusOr<View> ViewOfValues(const Array& values, const View& like, Attributes attributes);

// The same, of the view's own values and attributes.
absl::StatusOr<View> LoadVariable(const View& view);

// One term for each dimension, as an outer product, after which the labels are as they were.
absl::StatusOr<View> SelectOuter(const View& view, std::vector<Term> terms);
absl::StatusOr<View> SelectAlong(const View& view, int axis, Term term);

// A slice, if the positions are evenly spaced.
Term TermOfPositions(const std::vector<Index>& positions);

}  // namespace ixform::internal
