#include "ixform/storage/hdf5/virtual_source.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/chunked/raw_reader.h"
#include "ixform/storage/hdf5/virtual_parts.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

// A part whose source is open. It pairs the two selections' dimensions from the last backwards, for
// as long as their counts agree. Those before, if any, are reshaped one element at a time.
struct OpenPart {
  static absl::StatusOr<OpenPart> Create(const Part& part, View view) {
    IXFORM_ASSIGN_OR_RETURN(const Hyperslab selected,
                            Hyperslab::Create(part.source, view.shape(), part.source_limit));
    const IndexSpan ours = part.place.counts();
    const IndexSpan theirs = selected.counts();
    if (SaturatingProduct(ours) != SaturatingProduct(theirs) ||
        SaturatingProduct(ours) > kMaxFiniteIndex) {
      return DataLoss("it gives ", Tuple(theirs), " elements for a place of ", Tuple(ours));
    }
    OpenPart out{std::move(view)};
    IXFORM_ASSIGN_OR_RETURN(out.selected, selected.ToTransform());
    out.partners.assign(theirs.size(), -1);
    int d = static_cast<int>(ours.size()) - 1;
    for (int e = static_cast<int>(theirs.size()) - 1; e >= 0 && part.place.is_product(); --e) {
      if (theirs[e] == 1) continue;
      while (ours[d] == 1) --d;
      if (ours[d] != theirs[e]) break;
      out.paired_elements *= theirs[e];
      out.partners[e] = d--;
    }
    out.is_reshaped = out.paired_elements != SaturatingProduct(theirs);
    return out;
  }

  View view;
  IndexTransform selected;
  RankVector<int> partners;  // For each dimension of `selected`, the place's, or -1.
  Index paired_elements = 1;
  bool is_reshaped = false;
  Transfers transfers;
};

// Sets the maps of the source's unpaired dimensions to arrays.
absl::Status Reshape(const Part& part, const OpenPart& open, const IndexTransform& local,
                     IndexSpan origin, RankVector<OutputMap>& maps) {
  RankVector<int> unpaired;
  uint32_t inputs = 0;
  for (int d = 0; d < local.output_rank(); ++d) {
    if (std::ranges::count(open.partners, d) > 0) continue;
    unpaired.push_back(d);
    inputs |= InputMask(local.maps()[d]);
  }
  const RankVector<Index> shape = MaskedShape(local.domain(), inputs);
  const Index count = SaturatingProduct(shape);
  std::vector<Index> points(count * origin.size());
  for (Index i = 0; i < count; ++i) std::ranges::copy(origin, &points[i * origin.size()]);
  for (const int d : unpaired) {
    ForEachOutput(local.maps()[d], local.domain(), shape,
                  [&](Index i, Index offset) { points[i * origin.size() + d] += offset; });
  }
  std::vector<Index> rest(count);
  for (Index i = 0; i < count; ++i)
    rest[i] =
        part.place.Ordinal({&points[i * origin.size()], origin.size()}) / open.paired_elements;
  std::vector<Index> indices(count);
  for (int e = open.selected.input_rank() - 1; e >= 0; --e) {
    if (open.partners[e] >= 0) continue;
    const Index size = open.selected.domain()[e].interval.size();
    for (Index i = 0; i < count; ++i) {
      indices[i] = rest[i] % size;
      rest[i] /= size;
    }
    IXFORM_ASSIGN_OR_RETURN(IndexArray array, IndexArray::From(indices, shape));
    maps[e] = OutputMap::Array(std::move(array));
    IXFORM_RETURN_IF_ERROR(Normalize(maps[e], false));
  }
  return absl::OkStatus();
}

// Turns a transform that counts from `origin`, in a box inside the part, into one to its source.
absl::StatusOr<IndexTransform> ToSource(const Part& part, const OpenPart& open,
                                        const IndexTransform& local, IndexSpan origin) {
  RankVector<OutputMap> maps(open.partners.size());
  for (size_t e = 0; e < maps.size(); ++e) {
    const int d = open.partners[e];
    if (d < 0) continue;
    maps[e] = local.maps()[d];
    maps[e].internal_offset() += part.place.Ordinal(d, origin[d]);
  }
  if (open.is_reshaped) IXFORM_RETURN_IF_ERROR(Reshape(part, open, local, origin, maps));
  IXFORM_ASSIGN_OR_RETURN(IndexTransform result, Substitute(local.domain(), maps, open.selected));
  for (int d = 0; d < result.output_rank(); ++d) {
    const absl::Status inside =
        CheckOutputs(result.maps()[d], result.domain(), open.view.domain(), d);
    if (!inside.ok()) return DataLoss("it is too short: ", inside.message());
  }
  return result;
}

// Gathers the transfers of one read by source, and reads a few sources at a time.
class Batch {
 public:
  Batch(const VirtualParts& parts, int width) : parts_(parts), width_(width) {}

  absl::Status Add(const Part& part, const Transfer& local, IndexSpan origin) {
    if (!open_.contains(&part) && open_.size() == kMostOpenFiles / 2) {
      IXFORM_RETURN_IF_ERROR(Read());
      open_.clear();
    }
    if (!open_.contains(&part)) {
      IXFORM_ASSIGN_OR_RETURN(View view, parts_.Open(part.file, part.path));
      IXFORM_ASSIGN_OR_RETURN(OpenPart open, Blame(part, OpenPart::Create(part, std::move(view))));
      open_.emplace(&part, std::move(open));
    }
    OpenPart& open = open_.at(&part);
    if (!open.is_reshaped) return Queue(part, open, local, origin);
    // In slabs, which bound the arrays of indices.
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid slabs,
                            ChunkGrid::Regular(SlabShape(parts_.shape(), sizeof(Index))));
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(local.source, slabs));
    for (const Piece& piece : plan) {
      IXFORM_ASSIGN_OR_RETURN(const Transfer slab, local.Restrict(piece));
      RankVector<Index> start = slabs.ChunkOrigin(piece.chunk());
      for (size_t d = 0; d < start.size(); ++d) start[d] += origin[d];
      IXFORM_RETURN_IF_ERROR(Queue(part, open, slab, start));
      IXFORM_RETURN_IF_ERROR(Read());
    }
    return absl::OkStatus();
  }

  absl::Status Read() {
    std::vector<std::pair<const Part*, OpenPart*>> wanted;
    for (auto& [part, open] : open_) {
      if (!open.transfers.empty()) wanted.emplace_back(part, &open);
    }
    queued_ = 0;
    return ParallelFor(std::ssize(wanted), width_, [&](Index i) {
      const auto [part, open] = wanted[i];
      const absl::Status status = open->view.source()->Read(std::exchange(open->transfers, {}));
      if (!status.ok()) parts_.Forget(*part);
      return At(status, "its source");
    });
  }

 private:
  absl::Status Queue(const Part& part, OpenPart& open, const Transfer& local, IndexSpan origin) {
    constexpr Index kMostQueued = 4096;
    IXFORM_ASSIGN_OR_RETURN(IndexTransform source,
                            Blame(part, ToSource(part, open, local.source, origin)));
    open.transfers.push_back({std::move(source), local.memory});
    return ++queued_ < kMostQueued ? absl::OkStatus() : Read();
  }

  // The next read opens the source again, which may have grown by then.
  template <typename T>
  absl::StatusOr<T> Blame(const Part& part, absl::StatusOr<T> result) {
    if (!result.ok()) parts_.Forget(part);
    return At(std::move(result), "its source ", part.path, " in ", part.file);
  }

  const VirtualParts& parts_;
  const int width_;
  std::map<const Part*, OpenPart> open_;
  Index queued_ = 0;
};

class VirtualSource final : public Source {
 public:
  VirtualSource(std::shared_ptr<File> file, const DatasetOptions& options)
      : parts_(std::move(file), options), unmapped_{.context = options.context()} {}

  absl::Status Initialize(const Layout& layout) {
    IXFORM_RETURN_IF_ERROR(parts_.Initialize(layout));
    const IndexSpan shape = parts_.shape();
    info_.dtype = unmapped_.dtype = layout.dtype;
    unmapped_.fill = layout.fill;
    IXFORM_ASSIGN_OR_RETURN(info_.domain, IndexDomain::FromShape(shape));
    std::vector<std::vector<Index>> edges(shape.size());
    for (const Part& part : parts_.parts()) part.place.AddEdges(edges);
    RankVector<GridAxis> axes;
    for (size_t d = 0; d < shape.size(); ++d) {
      edges[d].push_back(std::max<Index>(shape[d], 1));
      std::ranges::sort(edges[d]);
      std::vector<GridAxis::Run> cells;
      Index last = 0;
      for (const Index edge : edges[d]) {
        if (edge > last) cells.push_back({edge - std::exchange(last, edge)});
      }
      IXFORM_ASSIGN_OR_RETURN(GridAxis axis, GridAxis::Rectilinear(cells));
      axes.push_back(std::move(axis));
    }
    cells_ = ChunkGrid(std::move(axes));
    return absl::OkStatus();
  }

  const SourceInfo& info() const override { return info_; }
  int concurrency() const override { return unmapped_.context.threads(); }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    Batch batch(parts_, concurrency());
    const auto parts = std::views::reverse(parts_.parts());
    for (const Transfer& transfer : transfers) {
      IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, cells_));
      for (const Piece& piece : plan) {
        IXFORM_ASSIGN_OR_RETURN(const Transfer local, transfer.Restrict(piece));
        const RankVector<Index> origin = cells_.ChunkOrigin(piece.chunk());
        const auto part = std::ranges::find_if(
            parts, [&](const Part& each) { return each.place.Contains(origin); });
        if (part == parts.end()) {
          unmapped_.Fill(local);
        } else {
          IXFORM_RETURN_IF_ERROR(batch.Add(*part, local, origin));
        }
      }
    }
    return batch.Read();
  }

 private:
  VirtualParts parts_;
  SourceInfo info_;
  ChunkedArray unmapped_;

  // Each cell lies wholly inside or wholly outside each part.
  ChunkGrid cells_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> MakeVirtualSource(std::shared_ptr<File> file,
                                                                const Layout& layout,
                                                                DatasetOptions options) {
  options.wanted_type = layout.memory_type;
  auto source = std::make_shared<VirtualSource>(std::move(file), options);
  IXFORM_RETURN_IF_ERROR(source->Initialize(layout));
  return source;
}

}  // namespace ixform::internal::hdf5
