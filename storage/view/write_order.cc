#include "ixform/storage/view/write_order.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "ixform/storage/base/parallel.h"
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

bool AreSurelyDistinct(absl::Span<const Leaves::Leaf> leaves) {
  std::set<std::string> seen;
  return std::ranges::all_of(leaves, [&](const Leaves::Leaf& leaf) {
    std::string identity = leaf.source->identity();
    return leaf.source->members().empty() && !identity.empty() &&
           seen.insert(std::move(identity)).second;
  });
}

// Past this many parts of one array, those whose boxes meet are taken to share elements.
constexpr size_t kMostComparedParts = 256;

std::vector<Index> SortedOutputs(const OutputMap& map, const IndexDomain& domain) {
  RankVector<Index> shape = domain.shape();
  for (int d = 0; d < domain.rank(); ++d) {
    if (!map.DependsOn(d)) shape[d] = 1;
  }
  std::vector<Index> outputs;
  ForEachOutput(map, domain, shape, [&](Index /*i*/, Index value) { outputs.push_back(value); });
  std::ranges::sort(outputs);
  return outputs;
}

// Whether they have no index in common along some dimension, as interleaved parts have not.
absl::StatusOr<bool> AreApart(const IndexTransform& a, const IndexTransform& b) {
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain a_box, a.OutputBox());
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain b_box, b.OutputBox());
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain shared, Intersect(a_box, b_box));
  if (shared.empty()) return true;
  for (int d = 0; d < a.output_rank(); ++d) {
    const OutputMap& ours = a.maps()[d];
    const OutputMap& theirs = b.maps()[d];
    if (ours.is_array() || theirs.is_array()) {
      const std::vector<Index> taken = SortedOutputs(ours, a.domain());
      const auto is_taken = [&](Index index) { return std::ranges::binary_search(taken, index); };
      if (std::ranges::none_of(SortedOutputs(theirs, b.domain()), is_taken)) return true;
      continue;
    }
    const Index period =
        std::gcd(ours.is_strided() ? ours.stride() : 0, theirs.is_strided() ? theirs.stride() : 0);
    const Index distance = a_box[d].interval.inclusive_min() - b_box[d].interval.inclusive_min();
    if (period != 0 && distance % period != 0) return true;
  }
  return false;
}

// Routing may gather the points of several dimensions into one, which changes their C order. That
// matters only if an index array then reaches an element twice.
bool IsShuffled(const Transfer& part) {
  if (std::ranges::none_of(part.source.maps(), &OutputMap::is_array)) return false;
  uint32_t latest = 0;
  for (const OutputMap& map : part.memory.transform.maps()) {
    const uint32_t inputs = InputMask(map);
    if (inputs == 0) continue;
    if (inputs < latest || !std::has_single_bit(inputs)) return true;
    latest = inputs;
  }
  return false;
}

// Whether a value may reach an element after another, and yet come before that one in C order.
absl::StatusOr<bool> AreOutOfOrder(const Parts& parts) {
  const std::vector<const Transfer*>& all = parts.transfers;
  IndexDomain reached;
  RankVector<Index> latest;
  for (size_t i = 0; i < all.size(); ++i) {
    if (IsShuffled(*all[i])) return true;
    if (all.size() == 1) break;
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain elements, all[i]->source.OutputBox());
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain positions, all[i]->memory.transform.OutputBox());
    if (i == 0) reached = elements;
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain shared, Intersect(reached, elements));
    if (!shared.empty() && positions.origin() < latest) {
      if (i > kMostComparedParts) return true;
      for (size_t earlier = 0; earlier < i; ++earlier) {
        IXFORM_ASSIGN_OR_RETURN(const bool apart, AreApart(all[earlier]->source, all[i]->source));
        if (!apart) return true;
      }
    }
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

absl::StatusOr<Leaves> WriteRouter::Route(const Source& source,
                                          absl::Span<const Transfer> transfers) {
  Leaves leaves(Leaves::Purpose::kWrite);
  const bool forwards = source.forwarding() == Source::Forwarding::kReadsAndWrites;
  for (const Transfer& transfer : transfers) {
    IXFORM_RETURN_IF_ERROR(forwards ? AddParts(source, transfer, leaves)
                                    : leaves.Add(source, Transfer(transfer)));
  }
  for (const Leaves::Leaf& leaf : leaves.all()) {
    const SourceInfo& info = leaf.source->info();
    if (info.writable) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(info.location.empty() ? "the array" : info.location, " is read-only",
                     info.read_only_reason.empty() ? "" : ": ", info.read_only_reason));
  }
  // A member that is opened late may be missing or read-only, which must show before any is
  // written.
  for (size_t i = 0; leaves.all().size() > 1 && i < leaves.all().size(); ++i) {
    const Leaves::Leaf& leaf = leaves.all()[i];
    IXFORM_ASSIGN_OR_RETURN(const auto current, leaf.source->internal_current());
    if (current) IXFORM_RETURN_IF_ERROR(WriteRouter().Route(*current, leaf.transfers).status());
  }
  return leaves;
}

absl::Status WriteRouter::AddParts(const Source& source, const Transfer& transfer, Leaves& leaves) {
  const IndexDomain& positions = transfer.source.domain();
  Leaves placed(Leaves::Purpose::kWrite);
  IXFORM_RETURN_IF_ERROR(
      placed.Add(source, {transfer.source, {.transform = IndexTransform::Identity(positions)}}));
  std::vector<Parts> arrays;
  std::map<const Source*, size_t> places;
  for (const auto& [leaf, transfers] : placed.all()) {
    const Source* const first = first_sources_.try_emplace(SameArrayKey(*leaf), leaf).first->second;
    const auto [place, is_new] = places.try_emplace(first, arrays.size());
    if (is_new) arrays.push_back({first});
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
  return absl::OkStatus();
}

absl::Status WriteLeaves(const Leaves& leaves) {
  const absl::Span<const Leaves::Leaf> all = leaves.all();
  int width = 1;
  if (all.size() > 1 && AreSurelyDistinct(all)) {
    for (const Leaves::Leaf& leaf : all) width = std::max(width, leaf.source->concurrency());
  }
  return ParallelFor(std::ssize(all), width,
                     [&](Index i) { return all[i].source->Write(all[i].transfers); });
}

absl::Status WriteThrough(const Source& source, absl::Span<const Transfer> transfers) {
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, WriteRouter().Route(source, transfers));
  return WriteLeaves(leaves);
}

}  // namespace ixform::internal
