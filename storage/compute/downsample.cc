#include "ixform/storage/compute/downsample.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/reducing_sink.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/info_json.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Shape = RankVector<Index>;

constexpr Index kMostListedBlocks = Index{1} << 28;

// Restates a transfer over a domain that starts at 0, and ends with one dimension for each output.
// That is the input which only this output follows, made to rise, or else it has size 1.
absl::StatusOr<Transfer> LineUp(Transfer transfer) {
  const IndexDomain domain = transfer.source.domain();
  const RankVector<OutputMap>& outputs = transfer.source.maps();
  RankVector<int> own_inputs;
  for (const OutputMap& map : outputs) {
    const int input = std::countr_zero(InputMask(map));
    const auto follows = [&](const OutputMap& other) { return other.DependsOn(input); };
    const bool is_own =
        std::has_single_bit(InputMask(map)) && std::ranges::count_if(outputs, follows) == 1;
    own_inputs.push_back(is_own ? input : -1);
  }
  RankVector<Dimension> dimensions;
  RankVector<OutputMap> maps(domain.rank());
  const auto add = [&](int input, bool reversed) {
    const IndexInterval interval = domain[input].interval;
    maps[input] = OutputMap::Strided(static_cast<int>(dimensions.size()),
                                     reversed ? interval.inclusive_max() : interval.inclusive_min(),
                                     reversed ? -1 : 1);
    dimensions.push_back({IndexInterval({}, 0, interval.size())});
  };
  for (int input = 0; input < domain.rank(); ++input) {
    maps[input] = OutputMap::Constant(domain[input].interval.inclusive_min());
    if (domain[input].interval.size() > 1 && std::ranges::count(own_inputs, input) == 0)
      add(input, false);
  }
  for (size_t out = 0; out < outputs.size(); ++out) {
    if (own_inputs[out] >= 0) {
      add(own_inputs[out], outputs[out].stride() < 0);
    } else {
      dimensions.push_back({IndexInterval({}, 0, 1)});
    }
  }
  IXFORM_ASSIGN_OR_RETURN(transfer.source, Reindex(dimensions, maps, transfer.source));
  IXFORM_ASSIGN_OR_RETURN(transfer.memory.transform,
                          Reindex(dimensions, maps, transfer.memory.transform));
  return transfer;
}

// From a map to blocks, one to their elements. Dimension `own` becomes `size` times as long.
absl::StatusOr<OutputMap> SpreadMap(const OutputMap& map, const IndexDomain& blocks, int own,
                                    Index factor, Index size) {
  Shape shape = MaskedShape(blocks, InputMask(map));
  const Index count = SaturatingProduct(shape);
  if (factor == 1) return map;
  if (count == 1 || (map.is_strided() && map.input_dimension() == own && map.stride() == 1)) {
    const auto first = static_cast<Index>(Evaluate(map, blocks, Shape(shape.size(), 0)));
    // Repeats of a block lie along other dimensions, or else the map would be an array.
    return OutputMap::Strided(own, first * factor);
  }
  if (count > kMostListedBlocks) {
    return TooLarge("a selection of ", count,
                    " blocks that are not neighbours is past the limit of ", kMostListedBlocks);
  }
  RunBuilder elements;
  ForEachOutput(map, blocks, shape,
                [&](Index /*i*/, Index block) { elements.Append(block * factor, size); });
  shape[own] *= size;
  return OutputMap::Array(std::move(elements).Finish(shape));
}

class DownsampledSource final : public DerivedSource {
 public:
  // `edges` sets each partial block apart from the whole ones.
  DownsampledSource(SourceInfo info, const View& base, DownsampleMethod method,
                    ReducingOptions options, ChunkGrid edges)
      : DerivedSource(std::move(info), {base}),
        method_(method),
        options_(std::move(options)),
        edges_(std::move(edges)) {}

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, edges_));
    std::vector<MemberTransfer> routed;
    for (const Piece& piece : plan) {
      Transfer part = transfer;
      piece.internal_narrow(part.source);
      piece.internal_narrow(part.memory.transform);
      IXFORM_ASSIGN_OR_RETURN(part, LineUp(std::move(part)));
      IXFORM_ASSIGN_OR_RETURN(part, Spread(part, piece.chunk()));
      routed.push_back({0, std::move(part)});
    }
    return routed;
  }

  Recipe Describe(absl::Span<const size_t> /*needed*/) const override {
    return {"downsampled",
            {{"factors", options_.factors},
             {"chunk_shape", options_.chunk_shape},
             {"method", kDownsampleMethodNames[static_cast<int>(method_)]}},
            {members()[0]}};
  }

 private:
  // The transfer of all the elements of some blocks of one shape, into a sink that reduces them.
  absl::StatusOr<Transfer> Spread(const Transfer& lined_up, IndexSpan is_partial) const {
    const IndexDomain& blocks = lined_up.source.domain();
    const int leading = blocks.rank() - edges_.rank();
    ReducingOptions options = options_;
    options.factors.insert(options.factors.begin(), leading, 1);
    options.chunk_shape.insert(options.chunk_shape.begin(), leading, 1);
    Shape shape = blocks.shape();
    RankVector<OutputMap> maps;
    for (int d = 0; d < edges_.rank(); ++d) {
      const Index factor = options_.factors[d];
      Index& size = options.factors[leading + d];
      if (is_partial[d] != 0) size = members()[0].domain()[d].interval.size() % factor;
      IXFORM_ASSIGN_OR_RETURN(maps.emplace_back(), SpreadMap(lined_up.source.maps()[d], blocks,
                                                             leading + d, factor, size));
      shape[leading + d] = SaturatingProduct({shape[leading + d], size});
    }
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain elements, IndexDomain::FromShape(shape));
    Transfer spread{.memory = {.transform = IndexTransform::Identity(elements)}};
    IXFORM_ASSIGN_OR_RETURN(spread.source, IndexTransform::Create(elements, std::move(maps)));
    IXFORM_ASSIGN_OR_RETURN(spread.memory.internal_sink,
                            MakeReducingSink(lined_up.memory, std::move(options)));
    return spread;
  }

  const DownsampleMethod method_;
  const ReducingOptions options_;
  const ChunkGrid edges_;
};

absl::StatusOr<ReducingOptions> ChooseReduction(const View& base, const Shape& factors,
                                                const Shape& chunk, DownsampleMethod method) {
  const DataType& dtype = base.dtype();
  // A sum of floats depends on its order. Keeping that means keeping the chunks that a block spans,
  // so where they are many and large, a wider sum takes the place of order.
  constexpr Index kFewChunks = 16;
  constexpr Index kFewBytes = Index{16} << 20;
  Shape spanned;
  for (int d = 0; d < base.rank(); ++d) spanned.push_back(CeilDiv(factors[d], chunk[d]));
  const bool keeps_little = SaturatingProduct(spanned) <= kFewChunks ||
                            SaturatingProduct(factors) <= kFewChunks ||
                            SaturatingProduct(base.shape(), dtype.item_size()) <= kFewBytes;
  const bool is_inexact = IsReal(dtype) || dtype.kind() == Kind::kComplex;
  const bool wide = is_inexact ? !keeps_little : SaturatingProduct(factors) >= Index{1} << 30;
  std::optional<Reduction> reduction;
  if (method == DownsampleMethod::kMean) reduction = Reduction::Mean(dtype, wide);
  if (method == DownsampleMethod::kMin) reduction = Reduction::Min(dtype);
  if (method == DownsampleMethod::kMax) reduction = Reduction::Max(dtype);
  if (method == DownsampleMethod::kMedian) reduction = Reduction::Median(dtype);
  if (method == DownsampleMethod::kMode) reduction = Reduction::Mode(dtype);
  if (!reduction) {
    return InvalidArgument(dtype.name(), " cannot be downsampled by ",
                           kDownsampleMethodNames[static_cast<int>(method)]);
  }
  const bool in_order =
      reduction->choose != nullptr || (method == DownsampleMethod::kMean && is_inexact && !wide);
  return ReducingOptions{*reduction, dtype.item_size(), in_order, factors, chunk};
}

absl::StatusOr<View> Reduce(const View& base, Shape factors, const Shape& chunk,
                            DownsampleMethod method) {
  SourceInfo info = DeriveInfo(base, "downsample");
  info.read_only_reason = "its elements are computed by downsample";
  if (method == DownsampleMethod::kMean) {
    for (const char* name : {"_FillValue", "missing_value"}) info.attributes.Erase(name);
  }
  RankVector<GridAxis> edges;
  for (int d = 0; d < base.rank(); ++d) {
    const Index length = base.domain()[d].interval.size();
    factors[d] = std::clamp<Index>(length, 1, factors[d]);
    info.domain.internal_dimensions()[d].interval = {{}, 0, CeilDiv(length, factors[d])};
    IXFORM_ASSIGN_OR_RETURN(GridAxis axis,
                            GridAxis::Regular(std::max<Index>(length / factors[d], 1)));
    edges.push_back(std::move(axis));
  }
  IXFORM_ASSIGN_OR_RETURN(ReducingOptions options, ChooseReduction(base, factors, chunk, method));
  return View(std::make_shared<DownsampledSource>(std::move(info), base, method, std::move(options),
                                                  ChunkGrid(std::move(edges))));
}

}  // namespace

absl::StatusOr<View> RemakeDownsampled(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(const DownsampleMethod method,
                          ParseDownsampleMethod(ToText(recipe.arguments.at("method"))));
  // The chunks are not looked up again, since a pickle may have left out the members that had them.
  const View& base = recipe.members.at(0);
  Shape shapes[2];
  for (int i = 0; const char* name : {"factors", "chunk_shape"}) {
    const auto sizes = recipe.arguments.at(name).get<std::vector<Index>>();
    if (std::ssize(sizes) != base.rank() ||
        std::ranges::any_of(sizes, [](Index n) { return n < 1; }))
      return InvalidArgument("the ", name, " ", Tuple(sizes), " do not fit the downsampled view");
    shapes[i++].assign(sizes.begin(), sizes.end());
  }
  return Reduce(base, shapes[0], shapes[1], method);
}

}  // namespace internal

absl::StatusOr<View> View::Downsample(IndexSpan factors, DownsampleMethod method) const {
  if (std::ssize(factors) != rank()) {
    return internal::InvalidArgument("there are ", factors.size(), " factors for ", rank(),
                                     " dimensions");
  }
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    std::vector<Term> steps;
    for (int d = 0; d < rank(); ++d) {
      if (factors[d] < 1) {
        return internal::InvalidArgument("the factor for ", internal::NameDimension(domain(), d),
                                         " is ", factors[d], ", but must be at least 1");
      }
      steps.emplace_back(Slice({}, {}, method == DownsampleMethod::kStride ? factors[d] : 1));
    }
    IXFORM_ASSIGN_OR_RETURN(View view, Select(Selection().Then(Selection::Mode::kNumPy, steps)));
    if (method == DownsampleMethod::kStride) return view;
    // As in TensorStore, 16-bit reals are reduced as float32.
    if (internal::IsReal(dtype()) && dtype().item_size() == 2) {
      IXFORM_ASSIGN_OR_RETURN(view, view.AsType(DataType::Of<float>()));
    }
    IXFORM_ASSIGN_OR_RETURN(const auto chunk,
                            internal::TypicalChunkShape(view, SplitUnit::kChunks));
    IXFORM_ASSIGN_OR_RETURN(
        view, internal::Reduce(view, {factors.begin(), factors.end()}, chunk, method));
    return view.AsType(dtype());
  });
}

}  // namespace ixform
