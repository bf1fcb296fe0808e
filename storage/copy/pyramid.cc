#include "ixform/storage/pyramid.h"

#include <algorithm>
#include <cmath>

#include "ixform/storage/chunked/object_writer.h"
#include "ixform/storage/copy/copy_metadata.h"
#include "ixform/storage/copy/encoded_mean.h"
#include "ixform/storage/copy/group_copy.h"
#include "ixform/storage/copy/missing_values.h"
#include "ixform/storage/copy/ome_level.h"
#include "ixform/storage/copy/pyramid_axes.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/names.h"
#include "ixform/storage/view/spacing.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/group_editor.h"
#include "ixform/storage/zarr/metadata.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr int kMaxLevels = 64;
constexpr Index kLongestAtTheTop = 256;
constexpr Index kTileSize = 512;

// The entries of a list in the view's order, in the image's.
template <typename T>
absl::Status Reorder(std::vector<T>& list, const std::vector<ImageAxis>& axes,
                     std::string_view what) {
  if (list.empty()) return absl::OkStatus();
  if (list.size() != axes.size())
    return InvalidArgument(what, " has ", list.size(), " entries for ", axes.size(), " dimensions");
  const std::vector<T> given = std::exchange(list, {});
  for (const ImageAxis& axis : axes) list.push_back(given[axis.dimension]);
  return absl::OkStatus();
}

// Entries by the view's labels, by the image's.
template <typename T>
void Rename(std::map<std::string, T>& entries, const std::vector<std::string>& names,
            const std::vector<ImageAxis>& axes) {
  for (const ImageAxis& axis : axes) {
    if (auto entry = entries.extract(names[axis.dimension])) entries[axis.name] = entry.mapped();
  }
}

// Viewers fetch squares, which strips and arrays in one piece do not have.
absl::StatusOr<bool> HasTiles(const View& image) {
  if (!image.info().layout || image.info().is_contiguous) return false;
  IXFORM_ASSIGN_OR_RETURN(const auto chunk, TypicalChunkShape(image, SplitUnit::kChunks));
  const Index width = chunk.back();
  const Index height = chunk[chunk.size() - 2];
  return width < image.shape().back() || width <= 8 * std::min(height, kTileSize);
}

// How many of the arrays "0", "1" and so on are levels of the image that is there, if there is one.
size_t CountStoredLevels(const ZarrPlace& place, const Context& context) {
  const absl::StatusOr<Group> group = OpenZarrGroup(place, context, {});
  if (!group.ok()) return 0;
  const Json attributes = group->info().attributes.ToJson();
  const Json& images =
      Member(attributes.contains("ome") ? attributes["ome"] : attributes, "multiscales");
  if (!images.is_array() || images.empty()) return 0;
  size_t count = 0;
  for (const Json& level : Member(images[0], "datasets")) {
    if (Member(level, "path") == absl::StrCat(count)) ++count;
  }
  return count;
}

// The metadata goes before the chunks, so that what a crash leaves does not open.
absl::Status EraseLevel(const ZarrPlace& place, int version, const Context& context) {
  ZarrDocuments documents{version};
  IXFORM_ASSIGN_OR_RETURN(const auto claim, OwnPlace(place, Claim::Purpose::kChange, context));
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Json> stored, place.ReadJson(documents.key()));
  documents.array = stored.value_or(Json());
  if (const absl::StatusOr<ZarrMetadata> metadata = ParseZarrMetadata(documents); metadata.ok()) {
    IXFORM_RETURN_IF_ERROR(claim->Record(Work{.garbage = ChunkKeys::Of(*metadata)}.ToJson()));
    IXFORM_RETURN_IF_ERROR(RefreshConsolidated(place, Scope::kAbsent, context));
    IXFORM_RETURN_IF_ERROR(place.Delete(documents.key()));
    if (version == 2) IXFORM_RETURN_IF_ERROR(place.Delete(".zattrs"));
    IXFORM_RETURN_IF_ERROR(Settle(*claim, context));
  }
  IXFORM_RETURN_IF_ERROR(claim->Release());
  return place.store->Prune(place.folder);
}

class Pyramid {
 public:
  Pyramid(const CopyTarget& target, PyramidOptions options, const Context& context)
      : target_(target), options_(std::move(options)), context_(context) {}

  // Nothing is written until every level is known to be fit to copy.
  absl::StatusOr<Group> Write(const View& given) {
    const std::optional<int> levels = options_.levels;
    if (levels && (*levels < 1 || *levels > kMaxLevels))
      return InvalidArgument("a pyramid has 1 to ", kMaxLevels, " levels, not ", *levels);
    Json group_attributes = options_.copy.target.attributes;
    if (!group_attributes.is_null() && !group_attributes.is_object())
      return InvalidArgument("the attributes are not an object");
    IXFORM_ASSIGN_OR_RETURN(const View calibrated, WithAxesOfItsImage(given));
    IXFORM_ASSIGN_OR_RETURN(const View image, Arrange(calibrated));
    IXFORM_RETURN_IF_ERROR(CheckLabelsInUse({&image, 1}, options_.copy));
    attributes_ = image.attributes();
    if (HasOnlyUnaskedFill(image.info())) attributes_.Erase(Encoding::kFillName);
    IXFORM_RETURN_IF_ERROR(ApplyScale());
    // Between two indices of a palette lies an unrelated colour.
    if (options_.method == DownsampleMethod::kMean && attributes_["photometric"] == "palette")
      options_.method = DownsampleMethod::kMode;
    // Only the source can tell how its numbers may be combined: Zarr v2 blurs a missing 0.
    if (options_.method == DownsampleMethod::kMean)
      encoding_ = EncodingForMeans(attributes_, image.dtype());
    if (levels ? *levels > 1 : IsLarge(image)) IXFORM_RETURN_IF_ERROR(Halve(image).status());
    IXFORM_ASSIGN_OR_RETURN(CopyOptions first, OptionsForTheFirst(image));
    IXFORM_RETURN_IF_ERROR(AddLevel(image, std::move(first)));
    while (levels ? std::ssize(copies_) < *levels : IsLarge(copies_.back().result()))
      IXFORM_RETURN_IF_ERROR(AddHalved(copies_.back().result()));
    if (options_.copy.target.zarr_format == 2) {
      group_attributes["multiscales"] = Json::array({DescribeLevels()});
      group_attributes["multiscales"][0]["version"] = "0.4";
    } else {
      group_attributes["ome"] = {{"version", "0.5"},
                                 {"multiscales", Json::array({DescribeLevels()})}};
    }
    return Run(group_attributes);
  }

 private:
  // Of a pyramid that is overwritten, no smaller level stays behind.
  absl::StatusOr<Group> Run(const Json& group_attributes) {
    const CreateOptions& given = options_.copy.target;
    const size_t count = copies_.size();
    const size_t stored = given.overwrite ? CountStoredLevels(target_.place, context_) : 0;
    IXFORM_ASSIGN_OR_RETURN(Group group, CopyInOrder(std::move(copies_), group_attributes, target_,
                                                     options_.copy, context_));
    if (stored <= count) return group;
    for (size_t n = count; n < stored; ++n) {
      IXFORM_RETURN_IF_ERROR(
          EraseLevel(target_.place.Below(absl::StrCat(n, "/")), given.zarr_format, context_));
    }
    return OpenZarrGroup(target_.place, context_, {.writable = true, .sync = given.sync});
  }

  // The view with the image's axes. The options are restated for those.
  absl::StatusOr<View> Arrange(const View& view) {
    CreateOptions& target = options_.copy.target;
    std::vector<std::string> names = std::exchange(target.labels, {});
    if (names.empty()) names = view.dimension_names();
    if (std::ssize(names) != view.rank())
      return InvalidArgument("there are ", names.size(), " labels for ", view.rank(),
                             " dimensions");
    IXFORM_ASSIGN_OR_RETURN(axes_, ChooseImageAxes(names, view.shape()));
    IXFORM_RETURN_IF_ERROR(Reorder(target.chunks, axes_, "chunks"));
    IXFORM_RETURN_IF_ERROR(Reorder(target.shards, axes_, "shards"));
    IXFORM_RETURN_IF_ERROR(Reorder(options_.scale, axes_, "scale"));
    Rename(options_.copy.chunks_by_label, names, axes_);
    Rename(options_.copy.shards_by_label, names, axes_);
    Rename(options_.scale_by_label, names, axes_);
    std::vector<DimensionId> order;
    std::vector<std::string> labels;
    for (const ImageAxis& axis : axes_) {
      order.emplace_back(axis.dimension);
      labels.push_back(axis.name);
    }
    IXFORM_ASSIGN_OR_RETURN(const View transposed, view.Transpose(std::move(order)));
    return transposed.Apply(Dims::All().Label(labels));
  }

  absl::Status ApplyScale() {
    std::map<std::string, double> steps = options_.scale_by_label;
    for (size_t d = 0; d < options_.scale.size(); ++d) steps[axes_[d].name] = options_.scale[d];
    Spacings spacings = GetSpacings(attributes_);
    for (const ImageAxis& axis : axes_) {
      if (axis.role == ImageAxis::Role::kSpace) spacings.try_emplace(axis.name);
    }
    for (const auto& [name, step] : steps) {
      if (std::ranges::count(axes_, name, &ImageAxis::name) == 0)
        return InvalidArgument("no dimension has the label \"", name, "\"");
      if (!std::isnormal(step) || step < 0)
        return InvalidArgument("the scale for \"", name, "\" is ", step, ", but must be positive");
      spacings[name].step = std::copysign(step, spacings[name].step);
    }
    SetSpacings(spacings, attributes_);
    return absl::OkStatus();
  }

  absl::StatusOr<CopyOptions> OptionsForTheFirst(const View& image) const {
    CopyOptions options = options_.copy;
    IXFORM_ASSIGN_OR_RETURN(const bool has_tiles, HasTiles(image));
    if (has_tiles || !options.target.chunks.empty()) return options;
    for (int d = 0; d < image.rank(); ++d) {
      Index size = std::clamp<Index>(image.shape()[d], 1, d < image.rank() - 2 ? 1 : kTileSize);
      const std::string& name = axes_[d].name;
      if (options.target.shards.empty()) {
        if (options.shards_by_label.contains(name))
          size = SizeToDivide(options.shards_by_label[name], size);
        options.chunks_by_label.emplace(name, size);
      } else {
        options.target.chunks.emplace_back(SizeToDivide(options.target.shards[d], size));
      }
    }
    return options;
  }

  // A level is stored as the one before it is. Sizes that nobody gave shrink with the level.
  absl::StatusOr<CopyOptions> OptionsAfter(const SourceInfo& before, IndexSpan shape) const {
    const CopyOptions& given = options_.copy;
    CopyOptions options{.target = given.target, .memory = given.memory};
    CreateOptions& target = options.target;
    const ChunkLayout& layout = *before.layout;
    RankVector<Index> chunks = LargestChunk(layout.chunks);
    RankVector<Index> objects = LargestChunk(layout.objects());
    const bool is_given = !target.chunks.empty() || !target.shards.empty() ||
                          !given.chunks_by_label.empty() || !given.shards_by_label.empty();
    for (size_t d = 0; d < shape.size() && !is_given; ++d) {
      const Index length = std::max<Index>(shape[d], 1);
      chunks[d] = std::min(chunks[d], length);
      objects[d] = CeilDiv(std::min(objects[d], length), chunks[d]) * chunks[d];
    }
    target.chunks.assign(chunks.begin(), chunks.end());
    if (layout.shards) target.shards.assign(objects.begin(), objects.end());
    if (target.codecs.is_null()) {
      IXFORM_ASSIGN_OR_RETURN(InheritedCodecs inherited,
                              ChooseCopyCodecs(before, target.zarr_format, context_));
      target.codecs = std::move(inherited.codecs);
    }
    target.fill_value = before.fill_value;
    target.null_fill_value = before.fill_value.is_null();
    return options;
  }

  bool IsLarge(const View& level) const {
    for (int d = 0; d < level.rank(); ++d) {
      if (axes_[d].role == ImageAxis::Role::kSpace && level.shape()[d] > kLongestAtTheTop)
        return true;
    }
    return false;
  }

  RankVector<Index> HalvingFactors(const View& level) const {
    RankVector<Index> factors;
    for (int d = 0; d < level.rank(); ++d)
      factors.push_back(axes_[d].role == ImageAxis::Role::kSpace && level.shape()[d] > 1 ? 2 : 1);
    return factors;
  }

  absl::StatusOr<View> Halve(const View& level) const {
    if (encoding_) return DownsampleEncoded(level, HalvingFactors(level), *encoding_);
    return level.Downsample(HalvingFactors(level), options_.method);
  }

  absl::Status AddHalved(const View& before) {
    // A stride keeps the first of two elements where it is. The other methods give their middle.
    const double start = options_.method == DownsampleMethod::kStride ? -0.5 : 0;
    const RankVector<Index> factors = HalvingFactors(before);
    for (int d = 0; d < before.rank(); ++d) {
      if (factors[d] > 1) Regrid(axes_[d].name, start, 2, attributes_);
    }
    IXFORM_ASSIGN_OR_RETURN(const View halved, Halve(before));
    IXFORM_ASSIGN_OR_RETURN(CopyOptions options, OptionsAfter(before.info(), halved.shape()));
    return AddLevel(halved, std::move(options));
  }

  absl::Status AddLevel(const View& level, CopyOptions options) {
    const std::string path = absl::StrCat(copies_.size());
    options.target.attributes = attributes_.ToJson();
    options.nested_keys = true;
    IXFORM_ASSIGN_OR_RETURN(ArrayCopy copy,
                            ArrayCopy::Plan(level, target_.Below(path + "/"), options, context_));
    copies_.push_back(std::move(copy));
    Spacings spacings = GetSpacings(attributes_);
    Json scale = {{"type", "scale"}};
    Json translation = {{"type", "translation"}};
    for (const ImageAxis& axis : axes_) {
      const Spacing& spacing = spacings[axis.name];
      scale["scale"].push_back(std::abs(spacing.step));
      translation["translation"].push_back(spacing.step < 0 ? -spacing.origin : spacing.origin);
    }
    datasets_.push_back({{"path", path}, {"coordinateTransformations", {scale, translation}}});
    return absl::OkStatus();
  }

  // An entry of "multiscales".
  Json DescribeLevels() const {
    constexpr std::string_view kTypes[] = {"time", "channel", "", "space"};
    Spacings spacings = GetSpacings(attributes_);
    Json entry = {{"datasets", datasets_},
                  {"type", kDownsampleMethodNames[static_cast<int>(options_.method)]}};
    if (attributes_["name"].is_string()) entry["name"] = attributes_["name"];
    for (const ImageAxis& axis : axes_) {
      Json described = {{"name", axis.name}};
      if (axis.role != ImageAxis::Role::kUnknown)
        described["type"] = kTypes[static_cast<int>(axis.role)];
      if (const std::string& unit = spacings[axis.name].unit; !unit.empty())
        described["unit"] = unit;
      entry["axes"].push_back(std::move(described));
    }
    return entry;
  }

  const CopyTarget& target_;
  PyramidOptions options_;
  const Context& context_;
  std::vector<ImageAxis> axes_;
  std::vector<ArrayCopy> copies_;
  std::optional<Encoding> encoding_;  // Of the image, if its means must heed one.
  Json datasets_;
  Attributes attributes_;  // Of the latest level.
};

absl::StatusOr<Group> TryWriting(const View& image, const absl::StatusOr<CopyTarget>& target,
                                 const PyramidOptions& options, const Context& context) {
  IXFORM_RETURN_IF_ERROR(target.status());
  return NoThrow([&] { return Pyramid(*target, options, context).Write(image); });
}

}  // namespace
}  // namespace internal

absl::StatusOr<Group> WritePyramid(const View& image, const Location& location,
                                   const PyramidOptions& options, const Context& context) {
  const auto target = internal::CopyTarget::At(location.text(), context, options.copy.target.sync);
  return internal::TryWriting(image, target, options, context);
}

absl::StatusOr<Group> WritePyramid(const View& image, std::shared_ptr<Store> store,
                                   std::string_view path, const PyramidOptions& options,
                                   const Context& context) {
  const auto target = internal::CopyTarget::In(std::move(store), path);
  return internal::TryWriting(image, target, options, context);
}

}  // namespace ixform
