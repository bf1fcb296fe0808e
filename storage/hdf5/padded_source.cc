#include "ixform/storage/hdf5/padded_source.h"

#include <algorithm>

#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

class PaddedSource final : public Source {
 public:
  PaddedSource(std::shared_ptr<const Source> stored, SourceInfo info, ChunkedArray cells)
      : stored_(std::move(stored)), info_(std::move(info)), cells_(std::move(cells)) {}

  const SourceInfo& info() const override { return info_; }
  int concurrency() const override { return stored_->concurrency(); }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    Transfers of_stored;
    for (const Transfer& transfer : transfers) {
      IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, cells_.grid));
      for (const Piece& piece : plan) {
        IXFORM_ASSIGN_OR_RETURN(Transfer part, transfer.Restrict(piece));
        if (!stored_->info().domain.empty() && std::ranges::max(piece.chunk()) == 0) {
          of_stored.push_back(std::move(part));
        } else {
          cells_.Fill(part);
        }
      }
    }
    return of_stored.empty() ? absl::OkStatus() : stored_->Read(of_stored);
  }

 private:
  const std::shared_ptr<const Source> stored_;
  const SourceInfo info_;
  const ChunkedArray cells_;  // The first cell is what is stored.
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> MakePaddedSource(std::shared_ptr<const Source> stored,
                                                               IndexSpan shape, std::string fill,
                                                               const Context& context) {
  SourceInfo info{.dtype = stored->info().dtype};
  IXFORM_ASSIGN_OR_RETURN(info.domain, IndexDomain::FromShape(shape));
  std::vector<ChunkSizes> sizes;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Index first = std::max<Index>(stored->info().domain.shape()[d], 1);
    sizes.emplace_back(std::vector<Index>{first, std::max<Index>(shape[d] - first, 1)});
  }
  IXFORM_ASSIGN_OR_RETURN(ChunkGrid grid, ChunkGrid::Create(sizes));
  ChunkedArray cells{
      .grid = std::move(grid), .dtype = info.dtype, .fill = std::move(fill), .context = context};
  return std::make_shared<PaddedSource>(std::move(stored), std::move(info), std::move(cells));
}

}  // namespace ixform::internal::hdf5
