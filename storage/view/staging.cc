#include "ixform/storage/view/staging.h"

#include <algorithm>
#include <map>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr Index kStagedBytes = Index{8} << 20;

Index StagedBytes(const Transfer& transfer, Index item_size) {
  if (!transfer.memory.internal_sink) return 0;
  return SaturatingProduct(transfer.source.domain().shape(), item_size);
}

absl::Status ReadTogether(const Source& source, absl::Span<const Transfer> transfers) {
  const Index item_size = source.info().dtype.item_size();
  std::vector<Transfer> staged(transfers.begin(), transfers.end());
  std::vector<Buffer> buffers;
  for (Transfer& transfer : staged) {
    if (!transfer.memory.internal_sink) continue;
    const Buffer& buffer = buffers.emplace_back(StagedBytes(transfer, item_size));
    transfer.memory = DensePlacement(transfer.source.domain(), buffer.data(), item_size);
  }
  IXFORM_RETURN_IF_ERROR(source.Read(staged));
  for (size_t i = 0; i < staged.size(); ++i) {
    if (transfers[i].memory.internal_sink)
      Deliver(staged[i].memory.data, item_size, transfers[i].memory);
  }
  return absl::OkStatus();
}

// A grid whose cells are whole chunks, and have about kStagedBytes.
absl::StatusOr<ChunkGrid> StagingGrid(const Source& source) {
  const SourceInfo& info = source.info();
  const View whole(std::shared_ptr<const Source>(std::shared_ptr<void>(), &source));
  IXFORM_ASSIGN_OR_RETURN(RankVector<Index> cell, TypicalChunkShape(whole, SplitUnit::kChunks));
  RankVector<GridAxis> axes;
  for (int d = whole.rank() - 1; d >= 0; --d) {
    if (info.layout && info.layout->chunks[d].regular_size() == 0) {
      axes.insert(axes.begin(), info.layout->chunks[d]);
      continue;
    }
    const Index room = kStagedBytes / SaturatingProduct(cell, info.dtype.item_size());
    cell[d] *= std::clamp<Index>(room, 1, CeilDiv(info.domain[d].interval.size(), cell[d]));
    IXFORM_ASSIGN_OR_RETURN(GridAxis axis, GridAxis::Regular(cell[d]));
    axes.insert(axes.begin(), std::move(axis));
  }
  return ChunkGrid(std::move(axes));
}

}  // namespace

absl::Status ReadStaged(const Source& source, absl::Span<const Transfer> transfers) {
  Wide bytes = 0;
  for (const Transfer& transfer : transfers)
    bytes += StagedBytes(transfer, source.info().dtype.item_size());
  if (bytes <= kStagedBytes) return ReadTogether(source, transfers);
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, StagingGrid(source));
  std::map<RankVector<Index>, Transfers> cells;
  for (const Transfer& transfer : transfers) {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, grid));
    for (const Piece& piece : plan) {
      Transfer& part = cells[{piece.chunk().begin(), piece.chunk().end()}].emplace_back(transfer);
      piece.internal_narrow(part.source);
      piece.internal_narrow(part.memory.transform);
    }
  }
  for (const auto& [cell, parts] : cells) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    IXFORM_RETURN_IF_ERROR(ReadTogether(source, parts));
  }
  return absl::OkStatus();
}

}  // namespace ixform::internal
