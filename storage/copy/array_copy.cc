#include "ixform/storage/copy/array_copy.h"

#include <algorithm>
#include <set>

#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/copy/carry.h"
#include "ixform/storage/copy/copy_metadata.h"
#include "ixform/storage/progress.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/footprint.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/storage/view/repeats.h"
#include "ixform/storage/zarr/array.h"
#include "ixform/storage/zarr/compose.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// What a shard's writer keeps for each of its chunks, besides the bytes: mainly the index.
constexpr Index kBytesPerIndexEntry = 128;

// Moves blocks between two views of one shape, through one buffer.
class BlockMover {
 public:
  BlockMover(const View& from, const View& to) : from_(from), to_(to) {}

  absl::Status Move(const Block& block) {
    IXFORM_ASSIGN_OR_RETURN(const View source, from_.Select(block.selection()));
    IXFORM_ASSIGN_OR_RETURN(const View target, to_.Select(block.selection()));
    const DataType& dtype = from_.dtype();
    if (dtype.is_variable_length()) {
      IXFORM_ASSIGN_OR_RETURN(const Array values, source.Read());
      return target.Write(values.ref());
    }
    const Index count = SaturatingProduct(block.shape);
    if (!buffer_ || buffer_->num_elements() < count) {
      buffer_.reset();
      IXFORM_ASSIGN_OR_RETURN(buffer_, Array::Allocate(dtype, {count}));
    }
    const ArrayRef values{dtype, buffer_->data(), block.shape,
                          COrderStrides(block.shape, dtype.item_size())};
    IXFORM_RETURN_IF_ERROR(source.ReadInto(values));
    return target.Write(values);
  }

 private:
  const View& from_;
  const View& to_;
  std::optional<Array> buffer_;
};

absl::Status MoveCells(const View& from, const View& to, const ChunkGrid& grid,
                       absl::FunctionRef<void(Index)> progress) {
  IXFORM_ASSIGN_OR_RETURN(Blocks blocks, Blocks::Create(from, {.memory = 1, .grid = grid}));
  const Index total = SaturatingProduct(from.shape(), from.dtype().item_size());
  const auto to_read = static_cast<double>(std::max<Index>(CountBytesToRead(from).value_or(0), 1));
  // Within a block, reading and writing each count for half.
  const ProgressScope scope([&](const Progress& now) {
    const double share_read = std::min(static_cast<double>(now.bytes_read) / to_read, 1.0);
    const auto read = static_cast<Index>(share_read * static_cast<double>(total) / 2);
    progress(std::min(read + now.bytes_written / 2, total - 1));
  });
  BlockMover mover(from, to);
  Index done = 0;
  while (const std::optional<Block> block = blocks.Next()) {
    IXFORM_RETURN_IF_ERROR(mover.Move(*block));
    done += SaturatingProduct(block->shape, from.dtype().item_size());
    progress(done);
  }
  return absl::OkStatus();
}

// Whether what the source does not store may be left out of the target.
bool HaveOneFillValue(const SourceInfo& source, const SourceInfo& target) {
  if (target.fill_value.is_null()) return source.fill_value.is_null();
  const absl::StatusOr<std::string> fill = ParseFillValue(source.fill_value, source.dtype);
  return fill.ok() && fill == ParseFillValue(target.fill_value, target.dtype);
}

}  // namespace

ArrayCopy::ArrayCopy(View source, View result, CopyTarget target, ZarrDocuments documents,
                     Index memory, Context context)
    : source_(std::move(source)),
      result_(std::move(result)),
      target_(std::move(target)),
      documents_(std::move(documents)),
      memory_(memory),
      context_(std::move(context)) {}

absl::StatusOr<ArrayCopy> ArrayCopy::Plan(const View& source, const CopyTarget& target,
                                          const CopyOptions& options, const Context& context) {
  IXFORM_RETURN_IF_ERROR(AwaitEarlierWrites(source));
  IXFORM_ASSIGN_OR_RETURN(View from, source.Select(Ellipsis()));
  IXFORM_RETURN_IF_ERROR(from.domain().CountElements().status());
  IXFORM_ASSIGN_OR_RETURN(ZarrDocuments documents, ComposeCopy(from, options, context));
  IXFORM_ASSIGN_OR_RETURN(View result, ArrayDraft::Preview(target.place, documents, context));
  const Index item_size = from.dtype().item_size();
  ArrayCopy copy(std::move(from), std::move(result), target, std::move(documents), options.memory,
                 context);
  const Index least = copy.ObjectBytes(item_size) + copy.WorkingBytes(item_size);
  if (least > options.memory) {
    return InvalidArgument(
        "the memory of ", options.memory, " bytes is too small: a target chunk or shard of shape ",
        Tuple(LargestChunk(copy.result_.info().layout->objects())), " needs ", least);
  }
  return copy;
}

absl::StatusOr<View> ArrayCopy::Open(bool sync) const {
  return OpenPublished(target_.place, documents_, context_, sync);
}

Index ArrayCopy::total_bytes() const {
  return SaturatingProduct(source_.shape(), source_.dtype().item_size());
}

// The elements are held once as they are read, once laid out and once encoded.
bool ArrayCopy::FitsIn(Index memory) const {
  const absl::StatusOr<Cost> cost = source_.Explain();
  const Index object = SaturatingProduct(LargestChunk(result_.info().layout->objects()),
                                         source_.dtype().item_size());
  return cost.ok() && !source_.dtype().is_variable_length() &&
         std::max({total_bytes(), cost->bytes_decoded, object}) <= memory / 4;
}

Index ArrayCopy::ObjectBytes(Index item_size) const {
  RankVector<Index> object = LargestChunk(result_.info().layout->objects());
  const RankVector<Index> shape = source_.shape();
  for (size_t d = 0; d < shape.size(); ++d) object[d] = std::min(object[d], shape[d]);
  return std::min(SaturatingProduct(object, item_size), kMaxFiniteIndex / 4);
}

// Besides its elements, an object is held encoded. A chunk is laid out in between.
Index ArrayCopy::WorkingBytes(Index item_size) const {
  const ChunkLayout& layout = *result_.info().layout;
  if (!layout.shards) return 2 * ObjectBytes(item_size);
  const Index chunks = SaturatingProduct(LargestChunk(*layout.shards)) /
                       SaturatingProduct(LargestChunk(layout.chunks));
  return ObjectBytes(item_size) + chunks * kBytesPerIndexEntry;
}

absl::Status ArrayCopy::Run(bool overwrite, absl::FunctionRef<void(Index)> progress) const {
  IXFORM_ASSIGN_OR_RETURN(ArrayDraft draft, ArrayDraft::Start(target_.place, documents_, overwrite,
                                                              Claim::Purpose::kCopy, context_));
  IXFORM_RETURN_IF_ERROR(draft.CheckHasAllRows(source_));
  Index reported = 0;
  const auto report = [&](Index done) {
    if (done > reported) progress(reported = done);
  };
  absl::Status filled = NoThrow([&] { return Fill(draft, report); });
  if (filled.ok()) return draft.Publish();
  // If this fails too, the next writer here removes what is left.
  draft.Abandon().IgnoreError();
  return filled;
}

absl::Status ArrayCopy::Fill(ArrayDraft& draft, absl::FunctionRef<void(Index)> progress) const {
  IXFORM_ASSIGN_OR_RETURN(const View to, draft.OpenToFill());
  if (source_.domain().empty()) return absl::OkStatus();
  // A quarter of the memory is for the chunks in flight, and the rest for the block. A thin
  // selection of large chunks needs little for the block.
  const Index spare = source_.dtype().is_variable_length() ? 0 : memory_ - total_bytes();
  const MemoryLimit limit(std::max<Index>({memory_ / 4, spare / 2, 1}));
  IXFORM_ASSIGN_OR_RETURN(const RankVector<Index> chunk,
                          TypicalChunkShape(source_, SplitUnit::kChunks));
  IXFORM_ASSIGN_OR_RETURN(const Index item_size, MemoryPerElement(source_));
  const Index block_bytes = std::min(memory_ / 4 * 3, memory_ - WorkingBytes(item_size));
  std::optional<std::vector<Block>> stored;
  if (HaveOneFillValue(source_.info(), to.info())) stored = FindStoredParts(source_);
  if (!stored && CanCarry(source_, to)) return Carry(source_, to, progress);
  // Text may be longer elsewhere than in the samples, so its blocks stay as small as they can.
  const bool is_greedy = !stored && !source_.dtype().is_variable_length();
  IXFORM_ASSIGN_OR_RETURN(const View from, KeepingRepeats(source_));
  const bool has_scratch = !stored && !target_.place.store->traits().is_transactional;
  IXFORM_ASSIGN_OR_RETURN(
      const CopyRoute route,
      ChooseRoute(source_.shape(), chunk, to.info().layout->objects(),
                  std::max<Index>(block_bytes, 0) / item_size, is_greedy, has_scratch));
  if (route.read_blocks) return FillByIntermediate(draft, from, to, route, progress);
  if (!stored) return MoveCells(from, to, route.write_blocks, progress);

  const std::vector<Block> blocks = BlocksAround(*stored, route.write_blocks);
  BlockMover mover(from, to);
  for (Index i = 0; i < std::ssize(blocks); ++i) {
    IXFORM_RETURN_IF_ERROR(mover.Move(blocks[i]));
    if (i + 1 < std::ssize(blocks)) progress(total_bytes() / std::ssize(blocks) * (i + 1));
  }
  progress(total_bytes());
  return absl::OkStatus();
}

absl::Status ArrayCopy::FillByIntermediate(ArrayDraft& draft, const View& from, const View& to,
                                           const CopyRoute& route,
                                           absl::FunctionRef<void(Index)> progress) const {
  const ZarrPlace place = target_.unsynced.Below(kIntermediateFolder);
  const CreateOptions raw{.chunks = route.intermediate_chunks,
                          .fill_value = source_.info().fill_value,
                          .codecs = Json::array()};
  IXFORM_ASSIGN_OR_RETURN(const ZarrDocuments documents,
                          ComposeZarrDocuments(source_.shape(), source_.dtype(), raw, context_));
  IXFORM_ASSIGN_OR_RETURN(
      const View between,
      OpenZarrArray(place, documents, context_,
                    {{.writable = true}, &draft.claim(), /*starts_empty=*/true}));
  const Index half = total_bytes() / 2;
  IXFORM_RETURN_IF_ERROR(
      MoveCells(from, between, *route.read_blocks, [&](Index done) { progress(done / 2); }));
  IXFORM_RETURN_IF_ERROR(MoveCells(between, to, route.write_blocks,
                                   [&](Index done) { progress(half + done - done / 2); }));
  return EraseScratch(draft.claim(), place, context_);
}

absl::Status CheckLabelsInUse(absl::Span<const View> views, const CopyOptions& options) {
  std::set<std::string> labels(options.target.labels.begin(), options.target.labels.end());
  for (const View& view : views) {
    if (!options.target.labels.empty()) break;
    for (const std::string& name : view.dimension_names()) labels.insert(name);
  }
  labels.erase("");
  for (const auto* sizes : {&options.chunks_by_label, &options.shards_by_label}) {
    for (const auto& [label, size] : *sizes) {
      if (labels.contains(label)) continue;
      return InvalidArgument("no dimension has the label \"", label, "\"",
                             labels.empty() ? "" : "; the labels are ",
                             absl::StrJoin(labels, ", "));
    }
  }
  return absl::OkStatus();
}

}  // namespace ixform::internal
