#include "ixform/storage/copy/carry.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "ixform/storage/blocks.h"
#include "ixform/storage/chunked/object_writer.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/context/executor.h"
#include "ixform/storage/copy/engine.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/zarr/metadata.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A box of a stored array, and where it lies in the view.
struct Shifted {
  const Source* source;
  RankVector<Index> in_source;
  RankVector<Index> in_view;
  RankVector<Index> shape;
};

// Where a transform takes its origin, if it only shifts.
std::optional<RankVector<Index>> ShiftedOrigin(const IndexTransform& transform) {
  if (transform.input_rank() != transform.output_rank()) return std::nullopt;
  RankVector<Index> origin;
  for (int d = 0; d < transform.input_rank(); ++d) {
    const OutputMap& map = transform.maps()[d];
    const IndexInterval& interval = transform.domain()[d].interval;
    if (map.is_constant() && interval.size() == 1) {
      origin.push_back(map.offset());
    } else if (map.is_strided() && map.input_dimension() == d && map.stride() == 1) {
      origin.push_back(map.offset() + interval.inclusive_min());
    } else {
      return std::nullopt;
    }
  }
  return origin;
}

absl::StatusOr<std::vector<Shifted>> FindShifted(const View& view) {
  Leaves leaves;
  IXFORM_RETURN_IF_ERROR(leaves.Add(
      *view.source(), {view.transform(), {.transform = IndexTransform::Identity(view.domain())}}));
  std::vector<Shifted> boxes;
  for (const auto& [source, transfers] : leaves.all()) {
    for (const Transfer& transfer : transfers) {
      const std::optional<RankVector<Index>> in_source = ShiftedOrigin(transfer.source);
      const std::optional<RankVector<Index>> in_view = ShiftedOrigin(transfer.memory.transform);
      if (!source->info().layout || transfer.memory.internal_sink || !in_source || !in_view)
        return Unsupported("the view does more than shift chunks");
      boxes.push_back({source, *in_source, *in_view, transfer.source.domain().shape()});
    }
  }
  return boxes;
}

std::vector<Extension> CodecsOnBytes(const SourceInfo& info) {
  std::vector<Extension> codecs;
  for (const Json& entry : info.codecs) {
    if (Extension codec = Extension::From(entry); !codec.is_layout())
      codecs.push_back(std::move(codec));
  }
  return codecs;
}

// Whether the first `count` codecs are the same. HDF5 does not state every option, and a frame says
// itself whether it has a checksum.
bool StartAlike(const SourceInfo& source, const SourceInfo& target, size_t count,
                const Context& context) {
  const std::vector<Extension> ours = CodecsOnBytes(source);
  const std::vector<Extension> theirs = CodecsOnBytes(target);
  if (ours.size() < count || theirs.size() < count) return false;
  for (size_t i = 0; i < count; ++i) {
    if (ours[i].plain_name() != theirs[i].plain_name()) return false;
    const CodecDefinition* known = AddedCodec(context, theirs[i].name);
    if (known == nullptr && ours[i].options != theirs[i].options) return false;
    for (const auto& [key, value] : theirs[i].options.items()) {
      const Json& stated = Member(ours[i].options, key);
      const bool is_checksum = known != nullptr && key == known->checksum_option;
      if (is_checksum && (value == false || (stated.is_null() && ours.size() == count))) continue;
      if (stated != value) return false;
    }
    // An option that the target leaves to its default may change what the bytes mean.
    for (const auto& [key, value] : ours[i].options.items()) {
      if (!theirs[i].options.contains(key) && (known == nullptr || key != known->checksum_option))
        return false;
    }
  }
  return true;
}

// Whether a compressor is to put a checksum in each frame. In v2 that goes unsaid.
bool WantsChecksumInFrames(const SourceInfo& target, const Context& context) {
  return std::ranges::any_of(CodecsOnBytes(target), [&](const Extension& codec) {
    const CodecDefinition* known = AddedCodec(context, codec.name);
    return known != nullptr && !known->checksum_option.empty() &&
           Member(codec.options, known->checksum_option) != false;
  });
}

// A filter that HDF5 skipped for one chunk shortens that chunk's chain.
bool StoreAlike(const SourceInfo& source, const ChunkFormat& ours, const ChunkFormat& theirs) {
  return !ours.shard && ours.dtype == theirs.dtype && ours.shape == theirs.shape &&
         ours.byte_strides == theirs.byte_strides && ours.swap_unit == theirs.swap_unit &&
         ours.codecs.size() == CodecsOnBytes(source).size() &&
         ours.codecs.CountBeforeChecksums() == theirs.codecs.CountBeforeChecksums();
}

// Finding one may check a file's version, so that is done once for a batch. It may be null.
using Engines = std::map<const Source*, std::shared_ptr<const ChunkedSource>>;

absl::StatusOr<Engines> FindEngines(const View& view, const std::vector<Block>& objects,
                                    int width) {
  Engines engines;
  for (const Block& object : objects) {
    IXFORM_ASSIGN_OR_RETURN(const View part, view.Select(object.selection()));
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Shifted> boxes, FindShifted(part));
    for (const Shifted& box : boxes) engines.try_emplace(box.source);
  }
  std::vector<Engines::value_type*> entries;
  for (Engines::value_type& entry : engines) entries.push_back(&entry);
  IXFORM_RETURN_IF_ERROR(ParallelFor(std::ssize(entries), width, [&](Index i) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(entries[i]->second, EngineOf(*entries[i]->first));
    return absl::OkStatus();
  }));
  return engines;
}

// Makes one chunk or shard of the target.
class ObjectCarrier {
 public:
  ObjectCarrier(const View& from, const Engines& engines, const ChunkedSource& target,
                const ChunkFormat& format, bool wants_checksum)
      : from_(from),
        engines_(engines),
        target_(target),
        format_(format),
        inner_(format.innermost()),
        wants_checksum_(wants_checksum) {}

  absl::StatusOr<Store::Contents> Make(const Block& object) && {
    IXFORM_ASSIGN_OR_RETURN(const View part, from_.Select(object.selection()));
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Shifted> boxes, FindShifted(part));
    for (const Shifted& box : boxes) IXFORM_RETURN_IF_ERROR(AddBox(part, box));
    if (format_.shard) return AssembleShard(*format_.shard, nullptr, chunks_);
    if (chunks_.empty()) return std::nullopt;
    std::vector<std::string> parts(1);
    parts[0] = std::move(chunks_[0].second);
    return parts;
  }

 private:
  // A chunk, by its first index in the source and by its place in the object.
  struct Wanted {
    RankVector<Index> in_source;
    Block block;
  };

  absl::Status AddBox(const View& part, const Shifted& box) {
    const ChunkGrid& objects = box.source->info().layout->objects();
    RankVector<Index> counts;
    for (size_t d = 0; d < box.shape.size(); ++d)
      counts.push_back(CeilDiv(box.shape[d], inner_.shape[d]));
    std::map<RankVector<Index>, std::vector<Wanted>> by_object;
    RankVector<Index> step(counts.size(), 0);
    do {
      Wanted wanted;
      RankVector<Index> object;
      for (int d = 0; d < std::ssize(counts); ++d) {
        const Index offset = step[d] * inner_.shape[d];
        wanted.in_source.push_back(box.in_source[d] + offset);
        wanted.block.origin.push_back(box.in_view[d] + offset);
        wanted.block.shape.push_back(std::min(inner_.shape[d], box.shape[d] - offset));
        object.push_back(objects[d].ChunkOf(wanted.in_source[d]));
      }
      by_object[object].push_back(std::move(wanted));
    } while (Advance(absl::MakeSpan(step), counts));

    const std::shared_ptr<const ChunkedSource>& engine = engines_.at(box.source);
    std::unique_ptr<ChunkFinder> finder;
    if (engine) {
      IXFORM_ASSIGN_OR_RETURN(finder, engine->StartRead(std::ssize(by_object)));
    }
    for (const auto& [object, chunks] : by_object) {
      // Reading the values instead tries again, or names what is wrong.
      const size_t before = chunks_.size();
      std::vector<Block> to_recode;
      if (!finder || !AddObject(box.source->info(), engine->chunked_array(), *finder, object,
                                chunks, to_recode)
                          .ok()) {
        chunks_.resize(before);
        to_recode.clear();
        for (const Wanted& wanted : chunks) to_recode.push_back(wanted.block);
      }
      for (const Block& block : to_recode) IXFORM_RETURN_IF_ERROR(Recode(part, block));
    }
    return absl::OkStatus();
  }

  absl::Status AddObject(const SourceInfo& source, const ChunkedArray& ours,
                         const ChunkFinder& finder, IndexSpan object,
                         const std::vector<Wanted>& chunks, std::vector<Block>& to_recode) {
    const auto first_read = [](const ChunkFormat& format) {
      if (!format.shard) return Store::kWholeObject;
      const Index size = format.shard->index_bytes;
      return ByteRange{format.shard->index_first ? 0 : -size, size};
    };
    IXFORM_ASSIGN_OR_RETURN(const StoredChunk stored, finder.Open(object, first_read));
    const bool is_shard = stored.handle && stored.format->shard;
    OpenShard shard;
    if (is_shard) IXFORM_RETURN_IF_ERROR(shard.Open(*stored.format, *stored.handle));
    const RankVector<Index> origin = source.layout->objects().ChunkOrigin(object);
    const ChunkedArray& theirs = target_.chunked_array();
    const bool has_own_absent = is_shard && stored.format->shard->absent;
    const bool may_omit =
        !ours.absent_is_error && !theirs.stores_fill && ours.fill == theirs.fill && !has_own_absent;

    for (const auto& [in_source, block] : chunks) {
      std::optional<ByteRange> range;
      if (is_shard) {
        IXFORM_ASSIGN_OR_RETURN(range, shard.Find(CellOf(in_source, origin)));
      } else if (stored.handle) {
        range = ByteRange{0, stored.handle->size()};
      }
      if (!range) {
        if (!may_omit) to_recode.push_back(block);
        continue;
      }
      const ChunkFormat& format = is_shard ? stored.format->shard->inner : *stored.format;
      // What lies past the view's edge must not show when the copy grows.
      if (block.shape != inner_.shape || !StoreAlike(source, format, inner_)) {
        to_recode.push_back(block);
        continue;
      }
      const WindowHandle bytes(is_shard ? shard.data() : *stored.handle, *range);
      IXFORM_ASSIGN_OR_RETURN(const Lease core, ExecutorOf(theirs.context).LeaseCore());
      IXFORM_ASSIGN_OR_RETURN(
          std::string carried,
          format.codecs.Carry(bytes, inner_.decoded_bytes, inner_.codecs, wants_checksum_));
      Keep(block, std::move(carried));
    }
    return absl::OkStatus();
  }

  absl::Status Recode(const View& part, const Block& block) {
    IXFORM_ASSIGN_OR_RETURN(const View chunk, part.Select(block.selection()));
    IXFORM_ASSIGN_OR_RETURN(const Array values, chunk.Read());
    const IndexTransform all = IndexTransform::Identity(chunk.domain());
    const Transfer transfer{all, {values.data(), values.ref().byte_strides, all}};
    IXFORM_ASSIGN_OR_RETURN(
        Store::Contents contents,
        RewriteChunk(target_.chunked_array(), inner_, block.shape, nullptr, {&transfer, 1}));
    if (contents) Keep(block, std::move(contents->front()));
    return absl::OkStatus();
  }

  RankVector<Index> CellOf(IndexSpan index, IndexSpan origin) const {
    RankVector<Index> cell;
    for (size_t d = 0; d < index.size(); ++d)
      cell.push_back((index[d] - origin[d]) / inner_.shape[d]);
    return cell;
  }

  void Keep(const Block& block, std::string bytes) {
    const RankVector<Index> cell = CellOf(block.origin, RankVector<Index>(block.origin.size(), 0));
    chunks_.emplace_back(format_.shard ? PositionInShard(*format_.shard, cell) : 0,
                         std::move(bytes));
  }

  const View& from_;
  const Engines& engines_;
  const ChunkedSource& target_;
  const ChunkFormat& format_;
  const ChunkFormat& inner_;
  const bool wants_checksum_;
  ChangedChunks chunks_;
};

bool IsAligned(const Shifted& box, const ChunkLayout& target, IndexSpan shape) {
  const ChunkGrid& chunks = box.source->info().layout->chunks;
  for (int d = 0; d < target.chunks.rank(); ++d) {
    const Index size = target.chunks[d].regular_size();
    if (size == 0 || chunks[d].regular_size() != size) return false;
    const Index end = box.in_view[d] + box.shape[d];
    if (box.in_source[d] % size != 0 || box.in_view[d] % size != 0) return false;
    if (end % size != 0 && end != shape[d]) return false;
  }
  return true;
}

}  // namespace

bool CanCarry(const View& from, const View& to) {
  const ChunkedSource* target = to.source()->internal_chunked();
  if (target == nullptr || target->object_sink() == nullptr || from.dtype().is_variable_length())
    return false;
  const auto format = target->object_sink()->FormatOf(RankVector<Index>(to.rank(), 0));
  if (!format.ok()) return false;
  const ChunkFormat& object = **format;
  if (object.shard && (!object.codecs.empty() || object.shard->inner.shard)) return false;
  const size_t compressors = object.innermost().codecs.CountBeforeChecksums();
  // Bytes that are not compressed cost no more to move as values.
  if (compressors == 0) return false;
  const absl::StatusOr<std::vector<Shifted>> boxes = FindShifted(from);
  return boxes.ok() && std::ranges::all_of(*boxes, [&](const Shifted& box) {
           return IsAligned(box, *to.info().layout, to.shape()) &&
                  StartAlike(box.source->info(), to.info(), compressors,
                             target->chunked_array().context);
         });
}

absl::Status Carry(const View& from, const View& to, absl::FunctionRef<void(Index)> progress) {
  const ChunkedSource& target = *to.source()->internal_chunked();
  const ChunkedArray& array = target.chunked_array();
  const ObjectSink& sink = *target.object_sink();
  const Index item_size = array.dtype.item_size();
  const Index object_bytes = SaturatingProduct(LargestChunk(array.grid), item_size);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Shifted> boxes, FindShifted(from));
  int width = std::max(array.context.threads(), array.traits.requests_in_flight);
  for (const Shifted& box : boxes) width = std::max(width, box.source->concurrency());
  width = array.Affordable(width, object_bytes);

  const bool wants_checksum = WantsChecksumInFrames(to.info(), array.context);
  const auto carry = [&](const Block& block, const Engines& engines) -> absl::Status {
    RankVector<Index> object;
    for (int d = 0; d < to.rank(); ++d) object.push_back(array.grid[d].ChunkOf(block.origin[d]));
    IXFORM_ASSIGN_OR_RETURN(const auto format, sink.FormatOf(object));
    return sink.Replace(object, /*needs_current=*/false, [&](const Handle* /*current*/) {
      return ObjectCarrier(from, engines, target, *format, wants_checksum).Make(block);
    });
  };
  constexpr size_t kObjectsForEachThread = 16;
  IXFORM_ASSIGN_OR_RETURN(Blocks objects, Blocks::Create(to, {.memory = 1, .grid = array.grid}));
  Index done = 0;
  for (std::optional<Block> next = objects.Next(); next;) {
    std::vector<Block> batch;
    for (; next && batch.size() < kObjectsForEachThread * width; next = objects.Next()) {
      done += SaturatingProduct(next->shape, item_size);
      batch.push_back(*next);
    }
    IXFORM_ASSIGN_OR_RETURN(const Engines engines, FindEngines(from, batch, width));
    IXFORM_RETURN_IF_ERROR(
        ParallelFor(std::ssize(batch), width, [&](Index i) { return carry(batch[i], engines); }));
    for (const auto& [source, engine] : engines) {
      if (engine) IXFORM_RETURN_IF_ERROR(engine->CheckIsCurrent());
    }
    progress(done);
  }
  return absl::OkStatus();
}

}  // namespace ixform::internal
