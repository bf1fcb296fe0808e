// Aperio's slides: the image, a thumbnail, the smaller levels, and pictures of the label and the
// whole glass. A level has one page for each focal plane.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/tiff/image.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// The description ends with fields such as "|AppMag = 20|MPP = 0.4990".
void DescribeSlide(std::string_view description, Image& image) {
  for (const std::string_view field : absl::StrSplit(description, '|')) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(field, '=');
    const std::string_view name = absl::StripAsciiWhitespace(parts.first);
    double value = 0;
    if (!absl::SimpleAtod(parts.second, &value) || !(value > 0)) continue;
    if (name == "AppMag") image.attributes.Set({"magnification", value});
    if (name == "MPP") image.spacings["y"] = image.spacings["x"] = {value, 0, "micrometer"};
  }
}

}  // namespace

FoundImage FindAperioImage(const ImageQuery& query) {
  IXFORM_ASSIGN_OR_RETURN(const Index count, query.file.CountPages());
  std::vector<std::pair<Page, std::vector<Index>>> sizes;
  std::vector<Page> pictures;
  for (Index n = 0; n < count; ++n) {
    IXFORM_ASSIGN_OR_RETURN(Page page, query.file.ReadPage(n));
    const bool is_level = n == 0 || (page.layout.is_tiled && !page.is_reduced && n > 1 &&
                                     pictures.size() == 1 && sizes.size() < kMaxRank);
    if (!is_level) {
      pictures.push_back(std::move(page));
      continue;
    }
    auto same = std::ranges::find(sizes, page.layout.shape,
                                  [](const auto& size) { return size.first.layout.shape; });
    if (same == sizes.end()) same = sizes.insert(same, {page, {}});
    same->second.push_back(page.directory.offset);
  }
  if (query.number > std::ssize(pictures))
    return NoSuchImage(query.number, std::ssize(pictures) + 1);
  Image image;
  if (query.number > 0) {
    const Page& page = pictures[query.number - 1];
    image.levels = {Level::Stack(page, {page.directory.offset}, 'z')};
    return image;
  }
  const bool planes_agree = std::ranges::all_of(
      sizes, [&](const auto& size) { return size.second.size() == sizes[0].second.size(); });
  if (!planes_agree)
    image.notes.emplace_back("the levels differ in their focal planes, so each has its first");
  for (auto& [key, directories] : sizes) {
    if (!planes_agree) directories.resize(1);
    image.levels.push_back(Level::Stack(std::move(key), std::move(directories), 'z'));
  }
  DescribeSlide(query.description, image);
  return image;
}

}  // namespace ixform::internal::tiff
