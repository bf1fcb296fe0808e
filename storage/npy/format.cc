// A .npy file as a source, which is read by byte range in slabs.

#include <algorithm>
#include <filesystem>

#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/node.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/npy/header.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr Index kSlabBytes = Index{4} << 20;

// Each slab is one stretch of the file.
RankVector<Index> SlabShape(const NpyHeader& header) {
  const size_t rank = header.shape.size();
  RankVector<Index> slab(rank);
  Index room = kSlabBytes / header.dtype.item_size();
  for (size_t i = 0; i < rank; ++i) {
    const size_t d = header.fortran_order ? i : rank - 1 - i;
    slab[d] = std::max<Index>(1, std::min(header.shape[d], room));
    room = slab[d] < header.shape[d] ? 1 : room / slab[d];
  }
  return slab;
}

// It holds no descriptor between reads.
class NpySource final : public ChunkedSource {
 public:
  NpySource(std::shared_ptr<Store> store, std::string key, NpyHeader header)
      : store_(std::move(store)), key_(std::move(key)), header_(std::move(header)) {}

  absl::Status Initialize(const Context& context) {
    IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::FromShape(header_.shape));
    const RankVector<Index> slab = SlabShape(header_);
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(slab));
    array_ = {.grid = grid.Clip(header_.shape),
              .dtype = header_.dtype,
              .chunk_bytes = SaturatingProduct(slab, header_.dtype.item_size()),
              .traits = store_->traits(),
              .context = context,
              .caching = Caching::kNever};
    info_ = {.domain = std::move(domain),
             .dtype = header_.dtype,
             .format = "npy",
             .location = Locate(*store_, key_)};
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index /*count*/) const override {
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> file,
                            At(store_->Open(key_, {0, header_.data_offset}), info_.location));
    if (file == nullptr) return absl::NotFoundError(absl::StrCat(info_.location, " is gone"));
    IXFORM_ASSIGN_OR_RETURN(const NpyHeader now, At(ReadNpyHeader(*file), info_.location));
    if (now != header_) return DataLoss(info_.location, " has another shape or type by now");
    return std::make_unique<Finder>(*this, std::move(file));
  }

 private:
  class Finder final : public ChunkFinder {
   public:
    Finder(const NpySource& source, std::unique_ptr<Handle> file)
        : source_(source), file_(std::move(file)) {}

    absl::StatusOr<StoredChunk> Open(IndexSpan chunk, FirstRead /*first_read*/) const override {
      const NpyHeader& header = source_.header_;
      const ChunkGrid& grid = source_.array_.grid;
      IXFORM_ASSIGN_OR_RETURN(ChunkFormat format,
                              ChunkFormat::Plain(header.dtype, grid.ClippedShape(chunk)));
      format.byte_strides = header.ByteStrides();
      format.swap_unit = header.swap_unit;
      const ByteRange range{header.data_offset + Dot(grid.ChunkOrigin(chunk), format.byte_strides),
                            format.decoded_bytes};
      return StoredChunk{std::make_unique<WindowHandle>(*file_, range),
                         std::make_shared<const ChunkFormat>(std::move(format))};
    }

    std::string Name(IndexSpan /*chunk*/) const override { return source_.info_.location; }

   private:
    const NpySource& source_;
    const std::unique_ptr<Handle> file_;
  };

  const std::shared_ptr<Store> store_;
  const std::string key_;
  const NpyHeader header_;
};

absl::StatusOr<Node> OpenNpy(const OpenedFile& file, const std::string& inner_path,
                             const Context& context, const OpenOptions& options) {
  const std::string& location = file.location();
  if (!inner_path.empty()) {
    return absl::NotFoundError(
        absl::StrCat(location, " is an array, and has no member ", inner_path));
  }
  if (options.writable) {
    return absl::FailedPreconditionError(
        absl::StrCat(location, " is read-only: a .npy file cannot be written in place"));
  }
  IXFORM_ASSIGN_OR_RETURN(NpyHeader header, At(ReadNpyHeader(*file.handle), location));
  auto source = std::make_shared<NpySource>(file.store(), file.key(), std::move(header));
  IXFORM_RETURN_IF_ERROR(source->Initialize(context));
  return Node{View(std::move(source))};
}

}  // namespace
}  // namespace internal

void AddNpy(Context& context) {
  context.AddFormat(".npy", {internal::IsNpy, internal::OpenNpy, {".npy"}});
}

}  // namespace ixform
