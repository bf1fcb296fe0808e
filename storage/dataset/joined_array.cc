#include "ixform/storage/dataset/joined_array.h"

#include <algorithm>
#include <numeric>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/dataset/common_form.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/open/pinned.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<std::vector<PinnedCoordinate>> FindAxes(const JoinMember& member, Names dimensions) {
  std::erase_if(dimensions, [&](const std::string& name) { return !member.Has(name); });
  std::vector<PinnedCoordinate> axes;
  for (const std::string& name : dimensions) {
    IXFORM_ASSIGN_OR_RETURN(const Node node, member.group.Open(name));
    const View* stored = std::get_if<View>(&node.value);
    if (stored == nullptr || !(stored->rank() == 0 || IsDimensionCoordinate(name, *stored)))
      continue;
    const auto loaded = member.loaded.find(name);
    axes.push_back({*stored, loaded != member.loaded.end() ? loaded->second : *stored});
  }
  return axes;
}

// Makes the members' parts of one array. The parts that are opened later share it.
struct PartMaker {
  // With the label, and with the member's length along it.
  absl::StatusOr<View> Open(size_t i) const {
    const JoinMember& member = aligner->members()[i];
    const std::string& label = aligner->options().label;
    IXFORM_ASSIGN_OR_RETURN(View view, aligner->Align(i, name));
    if (!member.loaded.contains(name)) {
      Names dimensions = view.dimension_names();
      if (repeats) dimensions.push_back(label);
      const auto find = [owner = aligner, &member, dimensions] {
        return FindAxes(member, dimensions);
      };
      IXFORM_ASSIGN_OR_RETURN(view, PinToCoordinates(view, find));
    }
    if (decodes) {
      IXFORM_ASSIGN_OR_RETURN(view, DecodeVariable(view));
    }
    if (repeats) return Repeated(view, axis, label, member.length);
    if (view.shape()[axis] == member.length) return view;
    return InvalidArgument(member.name, ": '", name, "' has the length ", view.shape()[axis],
                           " along \"", label, "\", but the dataset has ", member.length);
  }

  absl::StatusOr<View> Conform(size_t i, View view) const {
    const std::string difference = form.FindDifference(view);
    if (!difference.empty()) return aligner->Mismatch(i, name, difference);
    if (drops_packing) {
      IXFORM_ASSIGN_OR_RETURN(view, view.Raw());
    }
    return At(form.Apply(view), aligner->members()[i].name, ": '", name, "', joined to that of ",
              aligner->OwnerOfModel(name).name);
  }

  absl::StatusOr<View> OpenLater(size_t i) const {
    IXFORM_ASSIGN_OR_RETURN(View view, Open(i));
    IXFORM_ASSIGN_OR_RETURN(view, Conform(i, view));
    if (const std::string_view packing = FindOtherPacking(shared, view.info()); !packing.empty())
      return aligner->Mismatch(i, name, absl::StrCat("has not the same ", packing));
    for (const char* flags : {"flag_meanings", "flag_values", "flag_masks"}) {
      const Json& ours = view.info().attributes[flags];
      const Json& claimed = shared.attributes[flags];
      if (ours.is_null() || claimed.is_null() || SameJson(ours, claimed)) continue;
      return aligner->Mismatch(
          i, name, absl::StrCat("has the ", flags, " ", Brief(ours), ", not ", Brief(claimed)));
    }
    return WithUnitsOf(view, shared.attributes);
  }

  std::shared_ptr<const Aligner> aligner;
  std::string name;
  int axis = 0;
  bool repeats = false;  // Whether the variable lacks the label.
  bool decodes = false;
  bool drops_packing = false;
  CommonForm form;
  SourceInfo shared;  // What holds for the parts that were opened at once.
};

using Parts = std::vector<std::optional<View>>;

// Opens the members that tell the array's form. In a lazy join, one that fails is left for a read.
absl::StatusOr<Parts> OpenSamples(const PartMaker& maker, const View& model, bool is_lazy) {
  const Aligner& aligner = *maker.aligner;
  std::vector<size_t> samples = aligner.options().samples;
  // Each file has its own width of text and its own epoch, and from xarray its own unit of
  // duration.
  const bool is_duration = ToText(model.info().attributes["dtype"]).starts_with("timedelta");
  if (IsText(model.dtype()) || FindTimeUnits(model) || is_duration ||
      maker.name == aligner.options().label) {
    samples.resize(aligner.members().size());
    std::iota(samples.begin(), samples.end(), 0);
  }
  const size_t owner = &aligner.OwnerOfModel(maker.name) - aligner.members().data();
  if (std::ranges::count(samples, owner) == 0) samples.push_back(owner);
  Parts parts(aligner.members().size());
  const auto open = [&](Index sample) {
    const size_t i = samples[sample];
    absl::StatusOr<View> part = maker.Open(i);
    if (part.ok()) parts[i] = *part;
    return is_lazy && i != owner && IsLasting(part.status()) ? absl::OkStatus() : part.status();
  };
  IXFORM_RETURN_IF_ERROR(
      ParallelFor(std::ssize(samples), CountOpensAtOnce(aligner.members()[0].group), open));
  return parts;
}

std::vector<View> ListOpened(const Parts& parts) {
  std::vector<View> opened;
  for (const std::optional<View>& part : parts) {
    if (part) opened.push_back(*part);
  }
  return opened;
}

// The description of a part that is not open, but for its length.
absl::StatusOr<SourceInfo> DescribeUnopened(const std::vector<View>& opened, int axis) {
  IXFORM_ASSIGN_OR_RETURN(const View all, Concat(opened, axis));
  SourceInfo info = DeriveInfo(all, "member");
  info.attributes.Erase("actual_range");
  const std::optional<ChunkLayout> layout = DeriveInfo(opened[0], "").layout;
  if (layout && layout->chunks[axis].regular_size() > 0) {
    RankVector<GridAxis> axes;
    for (int d = 0; d < all.rank(); ++d) {
      IXFORM_ASSIGN_OR_RETURN(
          GridAxis cells,
          d == axis ? GridAxis::Regular(layout->chunks[d].regular_size()) : layout->chunks[d]);
      axes.push_back(std::move(cells));
    }
    info.layout = ChunkLayout{ChunkGrid(std::move(axes))};
  }
  return info;
}

absl::StatusOr<View> JoinParts(PartMaker given, const View& model, bool is_lazy) {
  const auto maker = std::make_shared<PartMaker>(std::move(given));
  const std::vector<JoinMember>& members = maker->aligner->members();
  const bool is_loaded = members[0].loaded.contains(maker->name);
  is_lazy &= maker->name != maker->aligner->options().label;
  IXFORM_ASSIGN_OR_RETURN(Parts parts, OpenSamples(*maker, model, is_lazy));
  std::vector<View> opened = ListOpened(parts);
  IXFORM_ASSIGN_OR_RETURN(maker->form, CommonForm::Of(opened, maker->axis));
  // Those who ask for the stored numbers get them, but with no claim that they are packed alike.
  maker->drops_packing =
      is_lazy && !FindTimeUnits(model) && std::ranges::any_of(opened, [&](const View& part) {
        return !FindOtherPacking(opened[0].info(), part.info()).empty();
      });
  for (size_t i = 0; i < parts.size(); ++i) {
    std::optional<View>& part = parts[i];
    if (!part) continue;
    absl::StatusOr<View> conformed = maker->Conform(i, *part);
    if (!conformed.ok() && !(is_lazy && IsLasting(conformed.status()))) return conformed;
    part = conformed.ok() ? std::optional(*conformed) : std::nullopt;
  }
  opened = ListOpened(parts);
  if (opened.size() == parts.size()) {
    IXFORM_ASSIGN_OR_RETURN(View joined, At(Concat(opened, maker->axis), maker->name));
    return is_loaded ? LoadVariable(joined) : joined;
  }
  IXFORM_ASSIGN_OR_RETURN(maker->shared, At(DescribeUnopened(opened, maker->axis), maker->name));
  const int concurrency = CountOpensAtOnce(members[0].group);
  std::vector<View> all;
  all.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    if (const std::optional<View>& part = parts[i]) {
      all.push_back(*part);
      continue;
    }
    SourceInfo info = maker->shared;
    info.domain.internal_dimensions()[maker->axis].interval = {Unchecked(), 0, members[i].length};
    const auto open = [maker, i] { return maker->OpenLater(i); };
    all.push_back(Defer(std::move(info), {}, open, concurrency));
  }
  return At(Concat(std::move(all), maker->axis), maker->name);
}

// An array without the label, on which all members must agree.
absl::StatusOr<View> ShareArray(const std::shared_ptr<const Aligner>& aligner,
                                const std::string& name, const JoinOptions& options) {
  const size_t owner = &aligner->OwnerOfModel(name) - aligner->members().data();
  IXFORM_ASSIGN_OR_RETURN(View view, aligner->Align(owner, name));
  // It is what the members' axes are compared with, before any of their values is given.
  const bool is_axis = IsDimensionCoordinate(name, view);
  if (options.decodes) {
    IXFORM_ASSIGN_OR_RETURN(view, DecodeVariable(view));
  }
  if (is_axis && options.is_lazy) return view;
  const int concurrency = CountOpensAtOnce(aligner->members()[0].group);
  const auto check = [=]() -> absl::StatusOr<View> {
    IXFORM_RETURN_IF_ERROR(ParallelFor(std::ssize(aligner->members()), concurrency,
                                       [&](Index i) { return aligner->CheckSame(i, name); }));
    return view;
  };
  if (!options.is_lazy) return check();
  return Defer(DeriveInfo(view, "member"), {}, check, concurrency);
}

}  // namespace

absl::StatusOr<View> JoinArray(const std::shared_ptr<const Aligner>& aligner,
                               const std::string& name, const JoinOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const View model, aligner->Model(name));
  const int axis = FindAxis(model, options.label);
  if (axis < 0) {
    IXFORM_ASSIGN_OR_RETURN(const bool varies,
                            IsDimensionCoordinate(name, model) ? false : aligner->Varies(name));
    if (!varies) return ShareArray(aligner, name, options);
  }
  return JoinParts({aligner, name, std::max(axis, 0), axis < 0, options.decodes}, model,
                   options.is_lazy);
}

}  // namespace ixform::internal
