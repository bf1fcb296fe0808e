#include "ixform/storage/compute/write_view.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "ixform/storage/blocks.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/convert_encoded.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/storage/view/repeats.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// More than this is written block by block.
constexpr Index kMostWrittenAtOnce = Index{256} << 20;

// Recoding holds a few doubles for each element.
constexpr Index kMostRecodedAtOnce = Index{16} << 20;

class RecodedSource final : public Source {
 public:
  RecodedSource(SourceInfo info, View values, Recoder recoder)
      : info_(std::move(info)), values_(std::move(values)), recoder_(std::move(recoder)) {}

  const SourceInfo& info() const override { return info_; }
  absl::Span<const View> members() const override { return {&values_, 1}; }
  Recipe Describe(absl::Span<const size_t> /*needed*/) const override { return {}; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    for (const Transfer& transfer : transfers) {
      IXFORM_ASSIGN_OR_RETURN(const View wanted, values_.Apply(transfer.source));
      const auto deliver = [&](const Block& block, const Array& values) {
        return Deliver(transfer, block, values);
      };
      IXFORM_RETURN_IF_ERROR(ForEachBlock(wanted, {.memory = kMostRecodedAtOnce}, deliver));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Deliver(const Transfer& transfer, const Block& block, const Array& values) const {
    const absl::StatusOr<Array> stored = recoder_.Apply(values);
    RankVector<Dimension> box;
    for (int d = 0; d < std::ssize(block.shape); ++d) {
      const Index first = transfer.source.domain()[d].interval.inclusive_min() + block.origin[d];
      box.push_back({IndexInterval(Unchecked(), first, first + block.shape[d])});
    }
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::Create(std::move(box)));
    IXFORM_ASSIGN_OR_RETURN(Transfer part, Crop(transfer, domain));
    if (absl::IsInvalidArgument(stored.status())) return FindRefused(part.source, values);
    IXFORM_RETURN_IF_ERROR(stored.status());
    part.source = FromOrigin(domain);
    return part.CopyFrom(stored->ref());
  }

  // The error of the first element that is refused, with its position. `where` selected `values`.
  absl::Status FindRefused(const IndexTransform& where, const Array& values) const {
    const auto recode = [&](Index first, Index count) -> absl::Status {
      const Index size = values.dtype().item_size();
      IXFORM_ASSIGN_OR_RETURN(const Array some, Array::Allocate(values.dtype(), {count}));
      std::copy_n(values.data() + first * size, count * size, some.data());
      return recoder_.Apply(some).status();
    };
    Index first = 0;
    for (Index past = values.num_elements(); past - first > 1;) {
      const Index middle = first + (past - first) / 2;
      const absl::Status status = recode(first, middle - first);
      if (status.ok()) {
        first = middle;
      } else if (absl::IsInvalidArgument(status)) {
        past = middle;
      } else {
        return status;
      }
    }
    RankVector<Index> point = PositionOf(first, values.shape());
    for (int d = 0; d < where.input_rank(); ++d)
      point[d] += where.domain()[d].interval.inclusive_min();
    IXFORM_ASSIGN_OR_RETURN(const RankVector<Index> position, where(point));
    return WithPosition(recode(first, 1), position);
  }

  const SourceInfo info_;
  const View values_;
  const Recoder recoder_;
};

bool HasAllLabels(const View& view) {
  return std::ranges::none_of(view.domain().dimensions(),
                              [](const Dimension& dimension) { return dimension.label.empty(); });
}

// Starts at 0. Its dimensions are then those of the target by NumPy's rule, from the last
// backwards.
absl::StatusOr<View> MatchByLabels(const View& values, const View& target) {
  IXFORM_ASSIGN_OR_RETURN(View view, values.Select(Ellipsis()));
  const IndexDomain& ours = view.domain();
  const IndexDomain& theirs = target.domain();
  if (view.rank() == 0 || !HasAllLabels(view) || !HasAllLabels(target)) {
    for (int d = view.rank() - 1, at = target.rank() - 1; d >= 0; --d, --at) {
      const std::string& label = ours[d].label;
      if (label.empty() || at < 0 || theirs[at].label == label) continue;
      if (theirs[at].label.empty() && !theirs.Find(label).ok()) continue;
      return InvalidArgument(NameDimension(ours, d), " of the values would go to ",
                             NameDimension(theirs, at), " of the target; transpose or relabel it");
    }
    return view;
  }
  RankVector<Dimension> dimensions;
  for (const Dimension& dimension : theirs.dimensions())
    dimensions.push_back({.interval = IndexInterval(Unchecked(), 0, 1), .label = dimension.label});
  RankVector<OutputMap> maps;
  for (int d = 0; d < view.rank(); ++d) {
    if (const absl::StatusOr<int> at = theirs.Find(ours[d].label); at.ok()) {
      dimensions[*at] = ours[d];
      maps.push_back(OutputMap::Strided(*at));
    } else if (ours[d].interval.size() == 1) {
      maps.push_back(OutputMap::Constant(0));
    } else {
      return InvalidArgument("the target has no label for ", NameDimension(ours, d),
                             " of the values; relabel it");
    }
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::Create(std::move(dimensions)));
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform order, IndexTransform::Create(domain, maps));
  return view.Apply(order);
}

// What raw() gives. Arrays in memory cannot say which number is missing, so the target's serves.
bool HoldsStoredNumbers(const View& values, const StoredForm& target) {
  if (values.info().is_raw) return true;
  if (target.encoding.is_scaled() || (IsReal(values.dtype()) && IsInteger(target.dtype)))
    return false;
  if (IsTime(values.dtype())) return false;
  return std::ranges::all_of(AllSources(*values.source()), [](const Source* source) {
    const SourceInfo& info = source->info();
    return info.attributes.size() == 0 && (info.memory || !source->members().empty());
  });
}

absl::StatusOr<Recoder> RecoderFor(const View& values, const View& target) {
  const SourceInfo& ours = values.info();
  const SourceInfo& theirs = target.info();
  IXFORM_ASSIGN_OR_RETURN(const StoredForm from,
                          StoredForm::Of(ours.dtype, values.attributes(), ours.fill_value));
  IXFORM_ASSIGN_OR_RETURN(const StoredForm to,
                          StoredForm::Of(theirs.dtype, target.attributes(), theirs.fill_value));
  if (theirs.is_raw || HoldsStoredNumbers(values, to))
    return Recoder::Between({from.dtype}, {to.dtype});
  const auto is_raw = [](const Source* source) { return source->info().is_raw; };
  if (to.encoding.is_scaled() && !from.encoding.is_scaled() && IsInteger(from.dtype) &&
      std::ranges::any_of(AllSources(*values.source()), is_raw)) {
    return InvalidArgument(
        "the target is packed, and integers that are computed from raw() could be values or "
        "stored numbers; write stored numbers to its raw(), and values as floats");
  }
  return Recoder::Between(from, to);
}

View Recoded(const View& values, const View& target, Recoder recoder) {
  SourceInfo info = DeriveInfo(values, "recoded");
  info.dtype = target.dtype();
  info.attributes = target.attributes();
  info.fill_value = target.info().fill_value;
  info.is_raw = target.info().is_raw;
  if (recoder.is_identity()) return Relabel(values, std::move(info));
  return View(std::make_shared<RecodedSource>(std::move(info), values, std::move(recoder)));
}

// Blocks would change which of several values for one element is the last, and what is read of an
// array that is being written.
bool MayWriteInBlocks(const View& values, const View& target) {
  if (std::ranges::any_of(target.transform().maps(), &OutputMap::is_array)) return false;
  std::set<std::string> written;
  for (const Source* source : AllSources(*target.source())) {
    for (const View& member : source->members()) {
      if (std::ranges::any_of(member.transform().maps(), &OutputMap::is_array)) return false;
      if (member.source()->members().empty() && !written.insert(PlaceOf(*member.source())).second)
        return false;
    }
  }
  written.insert(PlaceOf(*target.source()));
  return std::ranges::none_of(AllSources(*values.source()), [&](const Source* source) {
    return written.contains(PlaceOf(*source));
  });
}

absl::Status WriteInBlocks(const View& stored, const View& target, bool may_lose) {
  if (may_lose) {
    const auto drop = [](const Block&, const Array&) { return absl::OkStatus(); };
    IXFORM_RETURN_IF_ERROR(ForEachBlock(stored, {.memory = kMostWrittenAtOnce}, drop));
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain ours, IndexDomain::FromShape(stored.shape()));
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform broadcast, Align(ours, target.domain()));
  IXFORM_ASSIGN_OR_RETURN(const View all, stored.Apply(broadcast));
  IXFORM_ASSIGN_OR_RETURN(Blocks blocks, Blocks::Create(target, {.memory = kMostWrittenAtOnce,
                                                                 .unit = SplitUnit::kShards}));
  while (const std::optional<Block> block = blocks.Next()) {
    IXFORM_ASSIGN_OR_RETURN(const View from, all.Select(block->selection()));
    IXFORM_ASSIGN_OR_RETURN(const View to, target.Select(block->selection()));
    IXFORM_ASSIGN_OR_RETURN(const Array values, from.Read());
    IXFORM_RETURN_IF_ERROR(to.Write(ConstArrayRef(values.ref())));
  }
  return absl::OkStatus();
}

absl::Status WriteView(const View& values, const View& target) {
  IXFORM_ASSIGN_OR_RETURN(const View matched, MatchByLabels(values, target));
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain shape, IndexDomain::FromShape(matched.shape()));
  IXFORM_RETURN_IF_ERROR(Align(shape, target.domain()).status());
  IXFORM_ASSIGN_OR_RETURN(const Recoder recoder, RecoderFor(matched, target));
  IXFORM_RETURN_IF_ERROR(AwaitEarlierWrites(matched));
  IXFORM_ASSIGN_OR_RETURN(const View kept, KeepingRepeats(matched));
  const View stored = recoder.is_identity() ? kept : Recoded(kept, target, recoder);
  if (SaturatingProduct(stored.shape(), stored.dtype().item_size()) > kMostWrittenAtOnce &&
      MayWriteInBlocks(values, target))
    return WriteInBlocks(stored, target, /*may_lose=*/!recoder.is_identity());
  IXFORM_ASSIGN_OR_RETURN(const Array all, stored.Read());
  return target.Write(ConstArrayRef(all.ref()));
}

}  // namespace

absl::StatusOr<View> InStoredForm(const View& values, const View& target) {
  return NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const View matched, MatchByLabels(values, target));
    IXFORM_ASSIGN_OR_RETURN(Recoder recoder, RecoderFor(matched, target));
    return Recoded(matched, target, std::move(recoder));
  });
}

}  // namespace internal

absl::Status View::Write(const View& values) const {
  return internal::NoThrow([&] { return internal::WriteView(values, *this); });
}

absl::StatusOr<View> View::Append(const View& values, const DimensionId& axis) const {
  IXFORM_ASSIGN_OR_RETURN(const View stored, internal::InStoredForm(values, *this));
  IXFORM_RETURN_IF_ERROR(internal::AwaitEarlierWrites(stored));
  IXFORM_ASSIGN_OR_RETURN(const Array all, stored.Read());
  return Append(ConstArrayRef(all.ref()), axis);
}

}  // namespace ixform
