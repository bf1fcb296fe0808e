#include "ixform/storage/view/write_order.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The parts of a write that go to one array. Their memory is the positions in the whole write.
struct Parts {
  const Source* source;
  std::vector<const Transfer*> transfers;
};

// Equal for sources whose coordinates mean the same elements, and which are equally writable.
std::string SameArrayKey(const Source& source) {
  const SourceInfo& info = source.info();
  std::string key = source.identity();
  if (info.memory) {
    key = absl::StrCat(absl::Hex(info.memory->data), Tuple(info.memory->byte_strides));
  } else if (key.empty()) {
    key = absl::StrCat(absl::Hex(&source));
  }
  return absl::StrCat(key, Tuple(info.domain.shape()), info.writable);
}

// Whether a part may reach an element of an earlier one, and yet come before it in C order.
absl::StatusOr<bool> AreOutOfOrder(const Parts& parts) {
  if (parts.transfers.size() < 2) return false;
  IndexDomain reached;
  RankVector<Index> latest;
  for (const Transfer* part : parts.transfers) {
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain elements, part->source.OutputBox());
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain positions, part->memory.transform.OutputBox());
    if (part == parts.transfers[0]) reached = elements;
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain shared, Intersect(reached, elements));
    if (!shared.empty() && positions.origin() < latest) return true;
    IXFORM_ASSIGN_OR_RETURN(reached, Hull(reached, elements));
    RankVector<Index> last;
    for (const Dimension& d : positions.dimensions()) last.push_back(d.interval.inclusive_max());
    latest = std::max(latest, last);
  }
  return false;
}

// One list of points, in C order of their positions.
absl::StatusOr<Transfer> Merge(const Parts& parts, const IndexDomain& positions) {
  const int rank = parts.source->info().domain.rank();
  std::vector<std::vector<Index>> columns(rank + positions.rank());
  for (const Transfer* part : parts.transfers) {
    const IndexDomain& domain = part->source.domain();
    for (int c = 0; c < std::ssize(columns); ++c) {
      ForEachOutput(c < rank ? part->source.maps()[c] : part->memory.transform.maps()[c - rank],
                    domain, domain.shape(),
                    [&](Index /*i*/, Index value) { columns[c].push_back(value); });
    }
  }
  const Index count = std::ssize(columns[0]);
  std::vector<Index> flat(count);
  for (int d = 0; d < positions.rank(); ++d) {
    const IndexInterval interval = positions[d].interval;
    for (Index i = 0; i < count; ++i)
      flat[i] = flat[i] * interval.size() + (columns[rank + d][i] - interval.inclusive_min());
  }
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return flat[i]; });
  RankVector<OutputMap> maps[2];
  for (int c = 0; c < std::ssize(columns); ++c) {
    IndexBuffer sorted = AllocateIndices(count);
    for (Index i = 0; i < count; ++i) sorted[i] = columns[c][order[i]];
    maps[c < rank ? 0 : 1].push_back(OutputMap::Array(AdoptDense(std::move(sorted), {count})));
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain points, IndexDomain::FromShape({count}));
  Transfer merged;
  IXFORM_ASSIGN_OR_RETURN(merged.source, IndexTransform::Create(points, maps[0]));
  IXFORM_ASSIGN_OR_RETURN(merged.memory.transform, IndexTransform::Create(points, maps[1]));
  return merged;
}

}  // namespace

absl::StatusOr<Leaves> LeavesForWriting(const Source& source, const Transfer& transfer) {
  Leaves leaves(Leaves::Purpose::kWrite);
  if (source.forwarding() != Source::Forwarding::kReadsAndWrites) {
    IXFORM_RETURN_IF_ERROR(leaves.Add(source, Transfer(transfer)));
    return leaves;
  }
  const IndexDomain& positions = transfer.source.domain();
  Leaves placed(Leaves::Purpose::kWrite);
  IXFORM_RETURN_IF_ERROR(
      placed.Add(source, {transfer.source, {.transform = IndexTransform::Identity(positions)}}));
  std::vector<Parts> arrays;
  std::map<std::string, size_t> places;
  for (const auto& [leaf, transfers] : placed.all()) {
    const auto [place, is_new] = places.try_emplace(SameArrayKey(*leaf), arrays.size());
    if (is_new) arrays.push_back({leaf});
    for (const Transfer& part : transfers) arrays[place->second].transfers.push_back(&part);
  }
  for (Parts& parts : arrays) {
    IXFORM_ASSIGN_OR_RETURN(const bool out_of_order, AreOutOfOrder(parts));
    Transfer merged;
    if (out_of_order) {
      IXFORM_ASSIGN_OR_RETURN(merged, Merge(parts, positions));
      parts.transfers = {&merged};
    }
    for (const Transfer* part : parts.transfers) {
      const IndexTransform& where = part->memory.transform;
      Transfer to_memory{part->source, transfer.memory};
      IXFORM_ASSIGN_OR_RETURN(to_memory.memory.transform,
                              Substitute(where.domain(), where.maps(), transfer.memory.transform));
      IXFORM_RETURN_IF_ERROR(leaves.Add(*parts.source, std::move(to_memory)));
    }
  }
  return leaves;
}

}  // namespace ixform::internal
