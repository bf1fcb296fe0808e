#include "ixform/storage/hdf5/hyperslab.h"

#include <algorithm>
#include <iterator>

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"
#include "ixform/transform/selection.h"

namespace ixform::internal::hdf5 {
namespace {

// Of the runs along one dimension, and of the points of a selection that is no product.
constexpr Index kMostListed = Index{1} << 22;

Index ToIndex(hsize_t size) { return static_cast<Index>(std::min<hsize_t>(size, kInfIndex)); }

absl::Status TooIntricate() {
  return Unsupported("a mapping selects more than ", kMostListed, " separate pieces");
}

}  // namespace

Index Blocks::CountBelow(Index limit) const {
  const Index span = std::max<Index>(limit - start, 0);
  if (count == 1) return std::min(span, block);
  const Index whole = std::min(span / stride, count);
  return whole * block + (whole < count ? std::min(span % stride, block) : 0);
}

Index Blocks::LimitOf(Index n) const {
  if (n == 0) return 0;
  const Wide limit = start + Wide{(n - 1) / block} * stride + (n - 1) % block + 1;
  return static_cast<Index>(std::min<Wide>(limit, kInfIndex));
}

absl::StatusOr<StoredSelection> StoredSelection::Read(hid_t space) {
  if (H5Sget_select_type(space) == H5S_SEL_ALL) return StoredSelection();
  StoredSelection out{.rank = H5Sget_simple_extent_ndims(space)};
  if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || out.rank <= 0)
    return Unsupported("a mapping's selection is not a hyperslab");
  if (H5Sis_regular_hyperslab(space) > 0) {
    std::vector<Sizes> values(4, Sizes(out.rank));
    if (H5Sget_regular_hyperslab(space, values[0].data(), values[1].data(), values[2].data(),
                                 values[3].data()) < 0) {
      return LastError("read a mapping");
    }
    for (int d = 0; d < out.rank; ++d) {
      const Blocks blocks{ToIndex(values[0][d]), ToIndex(values[1][d]), ToIndex(values[2][d]),
                          ToIndex(values[3][d])};
      if (blocks.block == 0 || blocks.count == 0 ||
          (blocks.count > 1 && blocks.stride < blocks.block)) {
        return DataLoss("a mapping's blocks are empty or overlap");
      }
      out.regular.push_back(blocks);
    }
    return out;
  }
  const hssize_t count = H5Sget_select_hyper_nblocks(space);
  if (count <= 0) return LastError("read a mapping");
  if (count > kMostListed) return TooIntricate();
  std::vector<hsize_t> corners(2 * count * out.rank);
  if (H5Sget_select_hyper_blocklist(space, 0, count, corners.data()) < 0)
    return LastError("read a mapping");
  std::ranges::transform(corners, std::back_inserter(out.corners), ToIndex);
  return out;
}

std::optional<int> StoredSelection::UnlimitedDimension() const {
  const auto* found = std::ranges::find_if(regular, &Blocks::is_unlimited);
  if (found == regular.end()) return std::nullopt;
  return static_cast<int>(found - regular.begin());
}

absl::StatusOr<Hyperslab> Hyperslab::Create(const StoredSelection& stored, IndexSpan shape,
                                            Index limit) {
  if (stored.rank != 0 && stored.rank != std::ssize(shape))
    return DataLoss("it has rank ", shape.size(), ", but the mapping has rank ", stored.rank);
  Hyperslab out;
  out.runs_.resize(shape.size());
  if (!stored.corners.empty()) {
    IXFORM_RETURN_IF_ERROR(out.AddBoxes(stored));
    return out;
  }
  for (size_t d = 0; d < shape.size(); ++d) {
    const Blocks blocks = stored.rank == 0 ? Blocks{.block = shape[d]} : stored.regular[d];
    const Index end = blocks.is_unlimited() ? limit : kMaxFiniteIndex;
    const Index n = blocks.CountBelow(end);
    if (n == 0) continue;
    if (blocks.count == 1 || blocks.stride == blocks.block) {
      out.runs_[d].push_back({blocks.start, blocks.start + n});
      continue;
    }
    if (n / blocks.block > kMostListed) return TooIntricate();
    for (Index i = 0; i < CeilDiv(n, blocks.block); ++i) {
      const Index start = blocks.start + i * blocks.stride;
      out.runs_[d].push_back({start, std::min(start + blocks.block, end)});
    }
  }
  out.MergeRuns();
  return out;
}

absl::Status Hyperslab::AddBoxes(const StoredSelection& stored) {
  const size_t rank = stored.rank;
  std::vector<std::pair<IndexSpan, RankVector<Index>>> boxes;  // Origins and shapes.
  Wide total = 0;
  for (size_t i = 0; i < stored.corners.size(); i += 2 * rank) {
    auto& [origin, shape] = boxes.emplace_back(IndexSpan(&stored.corners[i], rank), rank);
    for (size_t d = 0; d < rank; ++d) {
      shape[d] = stored.corners[i + rank + d] + 1 - origin[d];
      if (shape[d] <= 0) return DataLoss("a mapping has an empty box");
      runs_[d].push_back({origin[d], origin[d] + shape[d]});
    }
    total += SaturatingProduct(shape);
  }
  MergeRuns();
  if (total == SaturatingProduct(counts_)) return absl::OkStatus();
  if (total > kMostListed) return TooIntricate();
  for (const auto& [origin, shape] : boxes) {
    for (Index i = 0; i < SaturatingProduct(shape); ++i) {
      RankVector<Index>& point = points_.emplace_back(origin.begin(), origin.end());
      for (Index d = stored.rank - 1, rest = i; d >= 0; rest /= shape[d--])
        point[d] += rest % shape[d];
    }
  }
  std::sort(points_.begin(), points_.end());
  counts_ = {std::ssize(points_)};
  corners_ = stored.corners;
  return absl::OkStatus();
}

void Hyperslab::MergeRuns() {
  for (std::vector<Run>& runs : runs_) {
    std::ranges::sort(runs, {}, &Run::start);
    std::vector<Run> merged;
    Index count = 0;
    for (const Run& run : runs) {
      if (merged.empty() || run.start > merged.back().stop)
        merged.push_back({run.start, run.start, count});
      count += std::max<Index>(run.stop - merged.back().stop, 0);
      merged.back().stop = std::max(merged.back().stop, run.stop);
    }
    runs = std::move(merged);
    counts_.push_back(count);
  }
}

bool Hyperslab::Contains(IndexSpan point) const {
  if (!is_product()) {
    return std::binary_search(points_.begin(), points_.end(),
                              RankVector<Index>(point.begin(), point.end()));
  }
  for (size_t d = 0; d < runs_.size(); ++d) {
    const auto run = std::ranges::upper_bound(runs_[d], point[d], {}, &Run::stop);
    if (run == runs_[d].end() || point[d] < run->start) return false;
  }
  return true;
}

Index Hyperslab::Ordinal(IndexSpan point) const {
  if (!is_product()) {
    return std::lower_bound(points_.begin(), points_.end(),
                            RankVector<Index>(point.begin(), point.end())) -
           points_.begin();
  }
  Index ordinal = 0;
  for (int d = 0; d < std::ssize(runs_); ++d) ordinal = ordinal * counts_[d] + Ordinal(d, point[d]);
  return ordinal;
}

Index Hyperslab::Ordinal(int dimension, Index index) const {
  const Run& run = *std::ranges::upper_bound(runs_[dimension], index, {}, &Run::stop);
  return run.ordinal + index - run.start;
}

void Hyperslab::AddEdges(std::vector<std::vector<Index>>& edges) const {
  const size_t rank = runs_.size();
  for (size_t d = 0; d < rank; ++d) {
    for (const Run& run : runs_[d]) edges[d].insert(edges[d].end(), {run.start, run.stop});
  }
  for (size_t i = 0; i < corners_.size(); ++i)
    edges[i % rank].push_back(corners_[i] + static_cast<Index>(i / rank % 2));
}

absl::StatusOr<IndexTransform> Hyperslab::ToTransform() const {
  std::vector<Term> terms;
  for (size_t d = 0; d < runs_.size(); ++d) {
    std::vector<Index> starts;
    std::vector<Index> stops;
    if (!is_product()) {
      for (const RankVector<Index>& point : points_) starts.push_back(point[d]);
      terms.push_back(Indices(starts));
      continue;
    }
    for (const Run& run : runs_[d]) {
      starts.push_back(run.start);
      stops.push_back(run.stop);
    }
    terms.push_back(starts.size() == 1 ? Term(Slice(starts[0], stops[0])) : Ranges(starts, stops));
  }
  IXFORM_ASSIGN_OR_RETURN(IndexDomain everything,
                          IndexDomain::FromShape(RankVector<Index>(runs_.size(), kMaxFiniteIndex)));
  return Selection()
      .Then(is_product() ? Selection::Mode::kOuter : Selection::Mode::kVectorized, std::move(terms))
      .Apply(IndexTransform::Identity(std::move(everything)));
}

}  // namespace ixform::internal::hdf5
