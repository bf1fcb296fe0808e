#include "ixform/storage/compute/broadcast.h"

#include <algorithm>

#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool IsLabelled(const View& view) {
  return std::ranges::count(view.domain().dimensions(), "", &Dimension::label) == 0;
}

// Adds the dimensions of `view` to `common`, and says where each went.
absl::StatusOr<RankVector<int>> MatchDimensions(const View& view, bool by_label,
                                                IndexDomain& common) {
  RankVector<Dimension>& dimensions = common.internal_dimensions();
  RankVector<int> places;
  for (int d = 0; d < view.rank(); ++d) {
    const Dimension& own = view.domain()[d];
    const auto labelled = static_cast<int>(
        std::ranges::find(dimensions, own.label, &Dimension::label) - dimensions.begin());
    const int place = places.emplace_back(by_label ? labelled : common.rank() - view.rank() + d);
    if (place == common.rank()) dimensions.push_back(own);
    Dimension& shared = dimensions[place];
    if (!own.label.empty() && own.label != shared.label) {
      if (!shared.label.empty() || labelled < common.rank()) {
        return InvalidArgument(NameDimension(view.domain(), d), " of one operand meets ",
                               NameDimension(common, place),
                               " of the others; transpose it, or label every dimension so that "
                               "they are matched by label");
      }
      shared.label = own.label;
    }
    if (shared.interval.size() == 1) shared.interval = own.interval;
    if (own.interval.size() != 1 && own.interval != shared.interval) {
      return InvalidArgument("the ", own.interval.size(), " values of an operand of shape ",
                             Tuple(view.shape()), " do not broadcast to ",
                             NameDimension(common, place), ", which has size ",
                             shared.interval.size());
    }
  }
  return places;
}

absl::StatusOr<View> Stretch(const View& view, absl::Span<const int> places,
                             const IndexDomain& domain) {
  if (view.domain() == domain) return view;
  RankVector<OutputMap> maps;
  for (int d = 0; d < view.rank(); ++d) {
    const bool follows = view.domain()[d].interval == domain[places[d]].interval;
    maps.push_back(follows ? OutputMap::Strided(places[d]) : OutputMap::Constant(0));
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform transform,
                          IndexTransform::Create(domain, std::move(maps)));
  return view.Apply(transform);
}

absl::Status CheckEpochs(absl::Span<const View> views) {
  std::optional<Encoding> first;
  for (const View& view : views) {
    IXFORM_ASSIGN_OR_RETURN(const Encoding encoding, view.info().encoding());
    if (!encoding.has_epoch()) continue;
    if (!first) first = encoding;
    if (first->HasEpochOf(encoding)) continue;
    return InvalidArgument(
        "one operand counts \"", first->units, "\" and another \"", encoding.units, "\"",
        first->units == encoding.units ? " in another calendar" : "",
        "; astype('datetime64[s]') gives the dates of each, and rescale() converts numbers and "
        "drops their units");
  }
  return absl::OkStatus();
}

bool IsConstantNumber(const Operand& operand) {
  const absl::StatusOr<View> view = operand.internal_view();
  return view.ok() && view->rank() == 0 && view->info().memory && !view->info().writable &&
         IsNumeric(view->dtype());
}

}  // namespace

absl::StatusOr<std::vector<View>> Broadcast(absl::Span<const Operand> operands,
                                            std::string_view step) {
  std::vector<View> views;
  int rank = 0;
  for (const Operand& operand : operands) {
    IXFORM_ASSIGN_OR_RETURN(View view, operand.internal_view());
    IXFORM_RETURN_IF_ERROR(CheckNotEncoded(view, step));
    IXFORM_ASSIGN_OR_RETURN(view, view.Select(Ellipsis()));
    rank = std::max(rank, view.rank());
    views.push_back(std::move(view));
  }
  IXFORM_RETURN_IF_ERROR(At(CheckEpochs(views), step));
  const bool by_label = std::ranges::all_of(views, IsLabelled);
  IndexDomain domain;
  if (!by_label) domain.internal_dimensions().resize(rank, {IndexInterval({}, 0, 1)});
  std::vector<RankVector<int>> places;
  for (const View& view : views) {
    IXFORM_ASSIGN_OR_RETURN(places.emplace_back(),
                            At(MatchDimensions(view, by_label, domain), step));
  }
  IXFORM_ASSIGN_OR_RETURN(domain, IndexDomain::Create(domain.dimensions()));
  for (size_t i = 0; i < views.size(); ++i) {
    IXFORM_ASSIGN_OR_RETURN(views[i], Stretch(views[i], places[i], domain));
  }
  return views;
}

absl::StatusOr<BroadcastOperands> BroadcastOperands::Of(absl::Span<const Operand> operands,
                                                        std::string_view step,
                                                        Expression& expression) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<View> views, Broadcast(operands, step));
  BroadcastOperands broadcast{views[0].domain(), views};
  // An expression needs an input, even if all its operands are constants.
  bool needs_input = std::ranges::all_of(operands, IsConstantNumber);
  const bool are_all_numbers = std::ranges::all_of(operands, &Operand::internal_is_number);
  for (size_t i = 0; i < views.size(); ++i) {
    const bool may_be_input = !operands[i].internal_is_number() || are_all_numbers;
    const bool is_input =
        !IsConstantNumber(operands[i]) || (may_be_input && std::exchange(needs_input, false));
    IXFORM_ASSIGN_OR_RETURN(
        broadcast.values.emplace_back(),
        is_input ? expression.Input(views[i]) : expression.Constant(operands[i]));
  }
  return broadcast;
}

}  // namespace ixform::internal
