#include "ixform/storage/advise.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <numbers>

#include "ixform/storage/base/limits.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/copy/engine.h"
#include "ixform/storage/create.h"
#include "ixform/storage/scatter/slabs.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Shape = RankVector<Index>;

constexpr Index kSampledChunks = 8;
constexpr Index kSmallestChunkBytes = Index{32} << 10;  // Smaller ones compress poorly.
constexpr Index kLargestShardBytes = Index{1} << 30;
constexpr Index kFewFiles = 10000;
constexpr size_t kListed = 10;

absl::StatusOr<double> Time(absl::FunctionRef<absl::Status()> action) {
  const auto start = std::chrono::steady_clock::now();
  IXFORM_RETURN_IF_ERROR(action());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

absl::Status NothingToMeasure() {
  return absl::FailedPreconditionError(
      "the selections reach no stored chunk, so there is nothing to measure");
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// What decoding a chunk costs whatever its size, as an image codec's set-up does. It times a small
// part of `sample` in the same codecs, and is 0 if no array can be made with those.
double SecondsPerChunk(const ChunkedSource& source, const View& sample, double seconds_per_byte) {
  constexpr Index kSmallChunkBytes = Index{8} << 10;
  const DataType& dtype = sample.dtype();
  Block part{Shape(sample.rank(), 0), sample.shape()};
  while (SaturatingProduct(part.shape, dtype.item_size()) > kSmallChunkBytes &&
         SaturatingProduct(part.shape) > 1) {
    Index& longest = *std::ranges::max_element(part.shape);
    longest = CeilDiv<Index>(longest, 2);
  }
  const auto measure = [&](int zarr_format) -> absl::StatusOr<double> {
    const CreateOptions options{.chunks = {part.shape.begin(), part.shape.end()},
                                .zarr_format = zarr_format,
                                .codecs = sample.info().codecs};
    IXFORM_ASSIGN_OR_RETURN(const View small, Create(MakeMemoryStore(), "", part.shape, dtype,
                                                     options, source.chunked_array().context));
    IXFORM_ASSIGN_OR_RETURN(const View picked, sample.Select(part.selection()));
    IXFORM_ASSIGN_OR_RETURN(const Array values, picked.Read());
    IXFORM_RETURN_IF_ERROR(small.Write(values.ref()));
    std::vector<double> times(kSampledChunks);
    for (double& time : times) {
      IXFORM_ASSIGN_OR_RETURN(time, Time([&] { return small.Read().status(); }));
    }
    return std::ranges::min(times);
  };
  absl::StatusOr<double> seconds = measure(3);
  if (!seconds.ok()) seconds = measure(2);
  const auto bytes = static_cast<double>(SaturatingProduct(part.shape, dtype.item_size()));
  return std::max(seconds.value_or(0) - bytes * seconds_per_byte, 0.0);
}

// Times one byte, and then all, of stored chunks that are spread over the reads.
absl::Status Calibrate(const ChunkedSource& source, const std::vector<WeightedView>& reads,
                       Advice& advice) {
  const ChunkLayout layout =
      reads[0].view.info().layout.value_or(ChunkLayout{source.chunked_array().grid});
  const View whole(reads[0].view.source());
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<ChunkFinder> finder, source.StartRead(1));
  std::vector<double> requests;
  std::vector<double> bytes;
  std::optional<View> last_sample;
  for (size_t i = 0; i < 16 * kSampledChunks && bytes.size() < kSampledChunks; ++i) {
    const IndexTransform& transform = reads[i % reads.size()].view.transform();
    if (transform.domain().empty()) continue;
    Shape point = transform.domain().origin();
    for (size_t d = 0; d < point.size(); ++d) {
      const double spread = std::fmod(static_cast<double>(i * (d + 1)) * std::numbers::phi, 1);
      point[d] += static_cast<Index>(
          spread * static_cast<double>(transform.domain()[d].interval.size() - 1));
    }
    IXFORM_ASSIGN_OR_RETURN(point, transform(point));
    Shape object;
    std::vector<Term> chunk;
    for (int d = 0; d < whole.rank(); ++d) {
      object.push_back(layout.objects()[d].ChunkOf(point[d]));
      const IndexInterval bounds = layout.chunks[d].Bounds(layout.chunks[d].ChunkOf(point[d]));
      chunk.emplace_back(Slice(bounds.inclusive_min(), bounds.exclusive_max()));
    }
    bool exists = false;
    IXFORM_ASSIGN_OR_RETURN(
        requests.emplace_back(), Time([&]() -> absl::Status {
          IXFORM_ASSIGN_OR_RETURN(
              const StoredChunk stored,
              finder->Open(object, [](const ChunkFormat&) { return ByteRange{0, 1}; }));
          std::byte first{};
          exists = stored.handle && stored.handle->size() > 0;
          return exists ? stored.handle->Read({{0, {&first, 1}}}) : absl::OkStatus();
        }));
    if (!exists) continue;
    IXFORM_ASSIGN_OR_RETURN(const View sample, whole.Select(Selection().Then(
                                                   Selection::Mode::kNumPy, std::move(chunk))));
    IXFORM_ASSIGN_OR_RETURN(const double seconds, Time([&] { return sample.Read().status(); }));
    last_sample = sample;
    bytes.push_back(
        std::max(seconds - requests.back(), seconds / 10) /
        static_cast<double>(SaturatingProduct(sample.shape(), sample.dtype().item_size())));
  }
  if (bytes.empty()) return NothingToMeasure();
  advice.seconds_per_request = Median(requests);
  advice.seconds_per_byte = Median(bytes);
  advice.seconds_per_chunk = SecondsPerChunk(source, *last_sample, advice.seconds_per_byte);
  return absl::OkStatus();
}

class Advisor {
 public:
  Advisor(const ChunkedSource& source, const std::vector<WeightedView>& reads, const Advice& rates,
          Index memory)
      : reads_(reads),
        rates_(rates),
        memory_(memory),
        source_(source),
        info_(reads[0].view.info()),
        shape_(info_.domain.shape()),
        item_size_(info_.dtype.item_size()),
        traits_(source.chunked_array().traits),
        least_decoded_(SmallestDecodedPart(info_.codecs)) {}

  // Each thread holds a chunk encoded and decoded.
  bool Fits(const Shape& chunks) const {
    const Index bytes = SaturatingProduct(chunks, item_size_);
    return bytes <= kMaxChunkBytes && bytes <= memory_ / 2 / CountCores();
  }

  absl::StatusOr<double> Price(const Shape& chunks) {
    if (const auto known = prices_.find(chunks); known != prices_.end()) return known->second;
    IXFORM_ASSIGN_OR_RETURN(const double seconds, Predict(chunks, {}));
    return prices_[chunks] = seconds;
  }

  // Walks downhill by halving and doubling sides, from a few different starts.
  absl::Status Search() {
    std::vector<Shape> starts = {source_.chunked_array().grid.ChunkShape(Shape(shape_.size(), 0)),
                                 shape_};
    if (const std::optional<ChunkLayout>& layout = info_.layout)
      starts[0] = layout->chunks.ChunkShape(Shape(shape_.size(), 0));
    for (const WeightedView& read : reads_) {
      IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, read.view.transform().OutputBox());
      starts.push_back(box.shape());
    }
    for (Shape& here : starts) {
      for (size_t d = 0; d < here.size(); ++d) here[d] = std::clamp<Index>(here[d], 1, shape_[d]);
      while (!Fits(here) && Product(here) != 1)
        Resize(here, std::ranges::max_element(here) - here.begin(), false);
      for (size_t d = here.size(); d-- > 0;) {
        while (IsTooSmall(here) && here[d] < shape_[d]) Resize(here, d, true);
      }
      if (Fits(here)) IXFORM_RETURN_IF_ERROR(Descend(here));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Advice::Shape>> Rank(size_t most) const {
    std::vector<Advice::Shape> ranking;
    ranking.reserve(prices_.size());
    for (const auto& [chunks, seconds] : prices_) ranking.push_back({chunks, {}, seconds});
    std::ranges::stable_sort(ranking, {}, &Advice::Shape::seconds);
    ranking.resize(std::min(ranking.size(), most));
    for (Advice::Shape& entry : ranking) {
      IXFORM_ASSIGN_OR_RETURN(entry.shards, ChooseShards(entry.chunks));
      IXFORM_ASSIGN_OR_RETURN(entry.seconds, Predict(entry.chunks, entry.shards));
    }
    std::ranges::stable_sort(ranking, {}, &Advice::Shape::seconds);
    return ranking;
  }

 private:
  bool IsTooSmall(const Shape& chunks) const {
    return SaturatingProduct(chunks, item_size_) <
           std::min({kSmallestChunkBytes, SaturatingProduct(shape_, item_size_),
                     memory_ / 8 / CountCores()});
  }

  void Resize(Shape& chunks, size_t d, bool grow) const {
    chunks[d] = grow ? std::min(2 * chunks[d], shape_[d]) : CeilDiv<Index>(chunks[d], 2);
  }

  absl::Status Descend(Shape here) {
    IXFORM_ASSIGN_OR_RETURN(double best, Price(here));
    for (Shape from; std::exchange(from, here) != here;) {
      // The index `rank` stands for "no dimension".
      const size_t rank = shape_.size();
      for (size_t move = 0; move < (rank + 1) * (rank + 1); ++move) {
        Shape next = from;
        if (move / (rank + 1) < rank) Resize(next, move / (rank + 1), true);
        if (move % (rank + 1) < rank) Resize(next, move % (rank + 1), false);
        if (move / (rank + 1) == move % (rank + 1) || !Fits(next) || IsTooSmall(next)) continue;
        IXFORM_ASSIGN_OR_RETURN(const double seconds, Price(next));
        if (seconds < best) std::tie(best, here) = std::tie(seconds, next);
      }
    }
    return absl::OkStatus();
  }

  // Shards add requests, so they are only as large as it takes to have few files.
  absl::StatusOr<Shape> ChooseShards(const Shape& chunks) const {
    Shape shards = chunks;
    while (2 * SaturatingProduct(shards, item_size_) <= std::min(memory_ / 2, kLargestShardBytes)) {
      Shape files;
      for (size_t d = 0; d < shards.size(); ++d) files.push_back(CeilDiv(shape_[d], shards[d]));
      if (SaturatingProduct(files) <= kFewFiles) break;
      std::pair<double, Shape> best(INFINITY, shards);
      for (size_t d = 0; d < shards.size(); ++d) {
        if (files[d] == 1) continue;
        Shape larger = shards;
        larger[d] *= 2;
        IXFORM_ASSIGN_OR_RETURN(const double seconds, Predict(chunks, larger));
        best = std::min(best, {seconds, larger});
      }
      shards = best.second;
    }
    return shards == chunks ? Shape() : shards;
  }

  absl::StatusOr<double> Predict(const Shape& chunks, const Shape& shards) const {
    // Raw bytes are read by the page, or by the range that a remote store finds worth a request.
    const Shape blocks =
        SlabShape(chunks, item_size_, least_decoded_ > 0 ? least_decoded_ : traits_.merge_gap);
    ChunkLayout stored;
    ChunkLayout decoded;
    IXFORM_ASSIGN_OR_RETURN(stored.chunks, ChunkGrid::Regular(chunks));
    IXFORM_ASSIGN_OR_RETURN(decoded.chunks, ChunkGrid::Regular(blocks));
    if (!shards.empty()) stored.shards = *ChunkGrid::Regular(shards);
    double total = 0;
    for (const auto& [view, weight] : reads_) {
      IXFORM_ASSIGN_OR_RETURN(const Cost cost, EstimateCost(view.transform(), stored, item_size_));
      IXFORM_ASSIGN_OR_RETURN(
          const Cost in_blocks,
          blocks == chunks ? cost : EstimateCost(view.transform(), decoded, item_size_));
      const Index requests = cost.chunks_touched + cost.shards_touched;
      // A remote chunk's table of blocks takes a request of its own, so the reader may prefer the
      // whole chunk.
      const Index tables = is_remote() && least_decoded_ > 0 ? cost.chunks_touched : 0;
      total += weight * std::min(Seconds(cost, requests, cost.bytes_decoded),
                                 Seconds(cost, requests + tables, in_blocks.bytes_decoded));
    }
    return total;
  }

  bool is_remote() const { return traits_.requests_in_flight > 0; }

  double Seconds(const Cost& cost, Index requests, Index bytes) const {
    const auto at_once = [&](int threads) {
      return static_cast<double>(std::clamp<Index>(cost.chunks_touched, 1, threads));
    };
    // All requests share one link, however many cores there are to decode.
    const int streams = is_remote() ? 1 : std::min(source_.concurrency(), CountCores());
    return static_cast<double>(requests) * rates_.seconds_per_request /
               at_once(source_.concurrency()) +
           static_cast<double>(cost.chunks_touched) * rates_.seconds_per_chunk /
               at_once(CountCores()) +
           static_cast<double>(bytes) * rates_.seconds_per_byte / at_once(streams);
  }

  const std::vector<WeightedView>& reads_;
  const Advice& rates_;
  const Index memory_;
  const ChunkedSource& source_;
  const SourceInfo& info_;
  const Shape shape_;
  const Index item_size_;
  const Store::Traits traits_;
  const Index least_decoded_;
  std::map<Shape, double> prices_;
};

// What the views select from the stored array below any computed views and joins.
absl::StatusOr<std::vector<WeightedView>> StoredReads(const std::vector<WeightedView>& reads) {
  std::vector<WeightedView> stored;
  for (const auto& [view, weight] : reads) {
    if (!std::isfinite(weight) || weight < 0)
      return InvalidArgument("the weight ", weight, " is not a finite number from 0 up");
    IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(view));
    for (const auto& [source, transfers] : leaves.all()) {
      // Such as the constants of a padded or rescaled view.
      if (source != view.source().get() && source->info().memory) continue;
      const View whole(std::shared_ptr<const Source>(view.source(), source));
      for (const Transfer& transfer : transfers) {
        IXFORM_ASSIGN_OR_RETURN(View part, whole.Apply(transfer.source));
        stored.push_back({std::move(part), weight});
      }
    }
  }
  return stored;
}

absl::StatusOr<Advice> MakeAdvice(const std::vector<WeightedView>& given,
                                  const AdviseOptions& options) {
  if (given.empty()) return InvalidArgument("advice needs at least one selection");
  IXFORM_ASSIGN_OR_RETURN(const std::vector<WeightedView> reads, StoredReads(given));
  if (reads.empty()) return NothingToMeasure();
  const Source& stored = *reads[0].view.source();
  for (const WeightedView& read : reads) {
    if (read.view.source()->identity() != stored.identity())
      return InvalidArgument("the views must all be of one stored array");
  }
  IXFORM_ASSIGN_OR_RETURN(const auto source, EngineOf(stored));
  if (!source) {
    return InvalidArgument(
        "advice is for an array that is stored in chunks or in one piece, which this one of the "
        "format \"",
        stored.info().format, "\" is not");
  }
  Advice advice;
  IXFORM_RETURN_IF_ERROR(Calibrate(*source, reads, advice));
  Advisor advisor(*source, reads, advice, options.memory);
  for (const std::vector<Index>& candidate : options.candidates) {
    const Shape chunks(candidate.begin(), candidate.end());
    IXFORM_RETURN_IF_ERROR(ChunkGrid::Regular(chunks).status());
    if (advisor.Fits(chunks)) IXFORM_RETURN_IF_ERROR(advisor.Price(chunks).status());
  }
  if (options.candidates.empty()) IXFORM_RETURN_IF_ERROR(advisor.Search());
  IXFORM_ASSIGN_OR_RETURN(advice.ranking,
                          advisor.Rank(std::max(kListed, options.candidates.size())));
  if (advice.ranking.empty())
    return InvalidArgument("no chunk shape fits in the memory of ", options.memory, " bytes");
  return advice;
}

}  // namespace
}  // namespace internal

absl::StatusOr<Advice> Advise(const std::vector<WeightedView>& reads,
                              const AdviseOptions& options) {
  return internal::NoThrow([&] { return internal::MakeAdvice(reads, options); });
}

}  // namespace ixform
