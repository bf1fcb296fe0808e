#include "ixform/storage/hdf5/virtual_parts.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "ixform/storage/hdf5/links.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

constexpr Index kLongestSeries = Index{1} << 20;

std::string Numbered(const std::string& name, Index number) {
  return absl::StrReplaceAll(name, {{"%b", absl::StrCat(number)}, {"%%", "%"}});
}

}  // namespace

absl::Status VirtualParts::Initialize(const Layout& layout) {
  shape_ = layout.shape;
  for (const Mapping& mapping : layout.mappings) {
    const std::optional<int> d = mapping.place.UnlimitedDimension();
    if (!d) continue;
    if (mapping.place.rank != std::ssize(shape_)) return DataLoss("a mapping has another rank");
    IXFORM_ASSIGN_OR_RETURN(const Index length, FindLength(mapping, *d));
    shape_[*d] = std::max(shape_[*d], length);
  }
  for (const Mapping& mapping : layout.mappings) IXFORM_RETURN_IF_ERROR(Add(mapping));
  return absl::OkStatus();
}

// An unlimited mapping has one source that can grow, or else a numbered source for each block.
absl::StatusOr<Index> VirtualParts::FindLength(const Mapping& mapping, int dimension) const {
  const Blocks& place = mapping.place.regular[dimension];
  IXFORM_ASSIGN_OR_RETURN(const View first,
                          Open(Numbered(mapping.file, 0), Numbered(mapping.path, 0)));
  if (const std::optional<int> d = mapping.source.UnlimitedDimension()) {
    if (first.rank() != mapping.source.rank) return DataLoss("a source has another rank");
    return place.LimitOf(mapping.source.regular[*d].CountBelow(first.shape()[*d]));
  }
  for (Index count = 1; count <= kLongestSeries; ++count) {
    const std::string file = Numbered(mapping.file, count);
    const std::string path = Numbered(mapping.path, count);
    absl::Status found = Open(file, path).status();
    if (found.ok()) continue;
    // Only a source that is not there ends the series. One that cannot be read is an error.
    absl::Status absence =
        file == "." ? absl::OkStatus() : file_->Beside(file, options_.context()).status();
    if (absence.ok()) {
      IXFORM_ASSIGN_OR_RETURN(const Neighbour next, FindNeighbour(file_, file, options_));
      absence = OpenDataset(next.file, TidyPath(path), next.options).status();
    }
    if (!absl::IsNotFound(absence)) return found;
    return place.LimitOf(SaturatingProduct({count, place.block}));
  }
  return Unsupported("a series has more than ", kLongestSeries, " sources");
}

absl::Status VirtualParts::Add(const Mapping& mapping) {
  const auto add = [&](const StoredSelection& place, Index number, Index limit,
                       Index source_limit) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(Hyperslab slab, Hyperslab::Create(place, shape_, limit));
    parts_.push_back({Numbered(mapping.file, number), Numbered(mapping.path, number),
                      std::move(slab), mapping.source, source_limit});
    return absl::OkStatus();
  };
  const std::optional<int> d = mapping.place.UnlimitedDimension();
  if (!d) return add(mapping.place, 0, 0, 0);
  const Blocks& blocks = mapping.place.regular[*d];
  const Index count = blocks.CountBelow(shape_[*d]);
  if (const std::optional<int> along = mapping.source.UnlimitedDimension())
    return add(mapping.place, 0, shape_[*d], mapping.source.regular[*along].LimitOf(count));
  if (count / blocks.block > kLongestSeries)
    return Unsupported("a series has more than ", kLongestSeries, " sources");
  StoredSelection one = mapping.place;
  for (Index i = 0; i < CeilDiv(count, blocks.block); ++i) {
    one.regular[*d] = {.start = blocks.start + i * blocks.stride, .block = blocks.block};
    IXFORM_RETURN_IF_ERROR(add(one, i, 0, 0));
  }
  return absl::OkStatus();
}

absl::StatusOr<View> VirtualParts::Open(const std::string& file, const std::string& path) const {
  if (const std::shared_ptr<const View> kept = sources_.Find(file + '\0' + path)) return *kept;
  IXFORM_ASSIGN_OR_RETURN(const Neighbour next, FindNeighbour(file_, file, options_));
  absl::StatusOr<View> view = OpenDataset(next.file, TidyPath(path), next.options);
  if (!view.ok()) {
    const absl::Status& status = view.status();
    return At(absl::IsNotFound(status) ? DataLoss(status.message()) : status, "its source ",
              next.file->location(), TidyPath(path));
  }
  sources_.Put(file + '\0' + path, std::make_shared<const View>(*view), 1);
  return view;
}

void VirtualParts::Forget(const Part& part) const { sources_.Erase(part.file + '\0' + part.path); }

}  // namespace ixform::internal::hdf5
