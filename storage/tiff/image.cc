#include "ixform/storage/tiff/image.h"

#include <algorithm>
#include <map>

#include "ixform/storage/element/numbers.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// Each is compared with every other, to find the pyramids.
constexpr Index kMaxStacks = 4096;

// Whether the axes in `shrunk` are `factor` times smaller, rounded either way, and others the same.
bool IsShrunk(const Level& large, const Level& small, Index factor, std::string_view shrunk) {
  if (large.axes != small.axes || large.key.layout.ElementType() != small.key.layout.ElementType())
    return false;
  for (size_t d = 0; d < large.shape.size(); ++d) {
    const Index by = shrunk.find(large.axes[d]) == std::string_view::npos ? 1 : factor;
    if (small.shape[d] != large.shape[d] / by && small.shape[d] != CeilDiv(large.shape[d], by))
      return false;
  }
  return small.shape != large.shape;
}

// Moves to `levels` the later stacks that go on shrinking by one small factor, and then any that
// say that they are reduced and keep the proportions.
void TakeLevels(std::vector<Level>& rest, bool levels_are_marked, std::vector<Level>& levels) {
  const auto take_if = [&](auto&& is_next) {
    for (auto stack = rest.begin(); stack != rest.end();) {
      if (is_next(*stack)) {
        levels.push_back(std::move(*stack));
        stack = rest.erase(stack);
      } else {
        ++stack;
      }
    }
  };
  std::vector<Index> factors = {2, 3, 4};
  take_if([&](const Level& stack) {
    if (levels_are_marked && !stack.key.is_reduced) return false;
    const auto found = std::ranges::find_if(
        factors, [&](Index factor) { return IsShrunk(levels.back(), stack, factor, "zyx"); });
    if (found == factors.end()) return false;
    factors = {*found};
    return true;
  });
  take_if([&](const Level& stack) {
    const Index width = stack.key.layout.shape[kColumn];
    const Index factor = (levels.back().key.layout.shape[kColumn] + width / 2) / width;
    return stack.key.is_reduced && factor > 1 && IsShrunk(levels.back(), stack, factor, "yx");
  });
}

FoundImage FindByConvention(ImageQuery& query) {
  const Handle& file = query.file.metadata();
  const Directory& directory = query.first_page.directory;
  IXFORM_ASSIGN_OR_RETURN(const std::string first, directory.Find(Tag::kDescription).Text(file));
  IXFORM_ASSIGN_OR_RETURN(const std::string second,
                          directory.Find(Tag::kDescription, 1).Text(file));
  const auto is_imagej = [](std::string_view text) {
    return text.starts_with("ImageJ=") || text.starts_with("SCIFIO=");
  };
  if (IsShaped(first) || IsShaped(second)) return FindShapedImage(query);
  query.description = first;
  if (first.ends_with("OME>")) {
    FoundImage found = FindOmeImage(query);
    if (!found.ok() || *found) return found;
  }
  if (is_imagej(second)) query.description = second;
  if (is_imagej(query.description)) return FindImageJImage(query);
  if (first.starts_with("Aperio ") && query.first_page.layout.is_tiled)
    return FindAperioImage(query);
  return std::nullopt;
}

// Most programs put 72 or 96 to the inch whatever the picture shows, so a coarse one means nothing.
absl::Status DescribeResolution(const Handle& file, const Directory& directory, Image& image) {
  constexpr double kCoarsestMicrometers = 100;
  IXFORM_ASSIGN_OR_RETURN(const Index unit,
                          directory.Find(Tag::kResolutionUnit).IntegerOr(file, 2));
  if (!image.spacings.empty() || (unit != 2 && unit != 3)) return absl::OkStatus();
  for (const auto& [label, tag] : {std::pair("x", Tag::kXResolution), {"y", Tag::kYResolution}}) {
    IXFORM_ASSIGN_OR_RETURN(const std::vector<double> density, directory.Find(tag).Reals(file));
    if (density.empty() || !(density[0] > 0)) continue;
    const double step = (unit == 2 ? 25'400 : 10'000) / density[0];
    if (step <= kCoarsestMicrometers) image.spacings[label] = {.step = step, .unit = "micrometer"};
  }
  return absl::OkStatus();
}

absl::Status DescribeColors(const Handle& file, const Page& key, Image& image) {
  constexpr std::string_view kNames[] = {"miniswhite", "minisblack", "rgb", "palette", "mask",
                                         "cmyk",       "ycbcr",      "",    "cielab"};
  const Layout& layout = key.layout;
  // JPEG's decoder gives RGB.
  const bool is_rgb = layout.photometric == kYCbCr && layout.shape[kInterleaved] == 3 &&
                      (layout.compression == 6 || layout.compression == 7);
  const Index photometric = is_rgb ? kRgb : layout.photometric;
  if (photometric < std::ssize(kNames) && !kNames[photometric].empty())
    image.attributes.Set({"photometric", kNames[photometric]});
  if (photometric != kPalette || layout.bits > 8) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> table,
                          key.directory.Find(Tag::kColorMap).Integers(file));
  const size_t count = table.size() / 3;
  nlohmann::json colors = nlohmann::json::array();
  for (size_t i = 0; i < count; ++i)
    colors.push_back({table[i], table[count + i], table[2 * count + i]});
  image.attributes.Set({"colormap", std::move(colors), DataType::Of<uint16_t>()});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Image> FindImage(const TiffFile& file, Index number, bool needs_all_levels) {
  IXFORM_ASSIGN_OR_RETURN(const Page first_page, file.ReadPage(0));
  ImageQuery query{file, first_page, "", number, needs_all_levels};
  IXFORM_ASSIGN_OR_RETURN(std::optional<Image> image, FindByConvention(query));
  if (!image) {
    IXFORM_ASSIGN_OR_RETURN(std::vector<Level> stacks, FindStacks(file, 0));
    IXFORM_ASSIGN_OR_RETURN(image, PickPyramid(std::move(stacks), number, false));
  }
  if (!image) return NoSuchImage(number, 0);
  // The key's values may lie in another file.
  const Page& key = image->levels[0].spans_files ? first_page : image->levels[0].key;
  IXFORM_RETURN_IF_ERROR(DescribeColors(file.metadata(), key, *image));
  IXFORM_RETURN_IF_ERROR(DescribeGeoTiff(file.metadata(), key, *image));
  IXFORM_RETURN_IF_ERROR(DescribeResolution(file.metadata(), key.directory, *image));
  return *std::move(image);
}

absl::StatusOr<std::vector<Level>> FindStacks(const TiffFile& file, Index first) {
  struct Pages {
    Page key;
    bool is_subifd;
    std::vector<Index> directories;
  };
  std::vector<Pages> stacks;
  std::map<Layout, size_t> by_layout;
  absl::flat_hash_set<Index> seen;
  const auto add = [&](const Page& page, bool is_subifd) -> absl::Status {
    if (!seen.insert(page.directory.offset).second || page.is_empty()) return absl::OkStatus();
    const auto [found, is_new] = by_layout.try_emplace(page.layout, stacks.size());
    if (is_new) stacks.push_back({page, is_subifd});
    stacks[found->second].directories.push_back(page.directory.offset);
    if (std::ssize(stacks) <= kMaxStacks) return InterruptScope::Check();
    return DataLoss("its kinds of page are past the limit of ", kMaxStacks);
  };
  IXFORM_ASSIGN_OR_RETURN(const Index count, file.CountPages());
  Index subifds_read = 0;
  for (Index n = first; n < count; ++n) {
    IXFORM_ASSIGN_OR_RETURN(const Page page, file.ReadPage(n));
    IXFORM_RETURN_IF_ERROR(add(page, false));
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> subifds,
                            page.directory.Find(Tag::kSubIfds).Integers(file.metadata()));
    subifds_read += std::ssize(subifds);
    if (subifds_read > kMaxPages) return DataLoss("its SubIFDs are past the limit of ", kMaxPages);
    for (const Index offset : subifds) {
      if (offset == 0 || seen.contains(offset)) continue;
      IXFORM_ASSIGN_OR_RETURN(const Page subifd, file.ReadPageAt(offset));
      IXFORM_RETURN_IF_ERROR(add(subifd, true));
    }
  }
  std::vector<Level> levels;
  for (Pages& pages : stacks) {
    levels.push_back(Level::Stack(std::move(pages.key), std::move(pages.directories), 'i'));
    levels.back().is_subifd = pages.is_subifd;
  }
  return levels;
}

FoundImage PickPyramid(std::vector<Level> stacks, Index number, bool levels_are_marked) {
  Index count = 0;
  for (; !stacks.empty(); ++count) {
    Image image{.levels = {std::move(stacks[0])}};
    stacks.erase(stacks.begin());
    if (!image.levels[0].is_subifd) TakeLevels(stacks, levels_are_marked, image.levels);
    if (count == number) return image;
  }
  return NoSuchImage(number, count);
}

absl::Status NoSuchImage(Index number, Index count) {
  if (count == 0) return DataLoss("no page has any pixels");
  return absl::NotFoundError(absl::StrCat("there is no image ", number, ": the file has ", count));
}

std::string NoteOfAbsent(Index planes) {
  return absl::StrCat(planes, " planes have no page, and read as zeros");
}

std::string UnitName(std::string_view symbol) {
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {{"Å", "angstrom"},
                                                                      {"pm", "picometer"},
                                                                      {"nm", "nanometer"},
                                                                      {"\u00b5m", "micrometer"},
                                                                      {"\u03bcm", "micrometer"},
                                                                      {"\xb5m", "micrometer"},
                                                                      {"\\u00B5m", "micrometer"},
                                                                      {"um", "micrometer"},
                                                                      {"micron", "micrometer"},
                                                                      {"microns", "micrometer"},
                                                                      {"mm", "millimeter"},
                                                                      {"cm", "centimeter"},
                                                                      {"m", "meter"},
                                                                      {"km", "kilometer"},
                                                                      {"in", "inch"},
                                                                      {"ns", "nanosecond"},
                                                                      {"\u00b5s", "microsecond"},
                                                                      {"ms", "millisecond"},
                                                                      {"msec", "millisecond"},
                                                                      {"s", "second"},
                                                                      {"sec", "second"},
                                                                      {"min", "minute"},
                                                                      {"h", "hour"},
                                                                      {"hr", "hour"},
                                                                      {"d", "day"},
                                                                      {"pixel", ""}};
  for (const auto& [known, name] : kNames) {
    if (known == symbol) return std::string(name);
  }
  return ValidText(symbol);
}

std::string ValidText(std::string_view text) { return EncodeUtf8(DecodeUtf8(text)); }

}  // namespace ixform::internal::tiff
