// tifffile's own convention: the first page of each image gives its shape, in JSON.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/tiff/image.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// Null if the page has none. The oldest files say "shape=(2, 3)".
absl::StatusOr<Json> ReadShapedDescription(const Handle& file, const Page& page) {
  for (const int nth : {0, 1}) {
    IXFORM_ASSIGN_OR_RETURN(std::string text,
                            page.directory.Find(Tag::kDescription, nth).Text(file));
    if (!IsShaped(text)) continue;
    if (text[0] != '{') text = absl::StrCat("{\"shape\":[", text.substr(7, text.size() - 8), "]}");
    return ParseJson(text).value_or(Json());
  }
  return Json();
}

// The page's letters go to the dimensions that have its sizes.
std::string GuessAxes(const Layout& layout, IndexSpan shape) {
  std::vector<Index> sizes;
  std::string letters;
  AppendPageAxes(layout, sizes, letters);
  std::string axes(shape.size(), 'q');
  for (size_t d = shape.size(); d-- > 0 && !sizes.empty();) {
    while (sizes.size() > 1 && sizes.back() == 1 && shape[d] != 1) sizes.pop_back();
    if (sizes.back() != shape[d]) continue;
    axes[d] = letters[sizes.size() - 1];
    sizes.pop_back();
  }
  return axes;
}

struct Shaped {
  Level level;
  Json description;
  Index pages = 0;
};

// Nothing unless page number `page` starts an image.
absl::StatusOr<std::optional<Shaped>> ReadShaped(const TiffFile& file, Index page) {
  IXFORM_ASSIGN_OR_RETURN(const Page key, file.ReadPage(page));
  IXFORM_ASSIGN_OR_RETURN(Json description, ReadShapedDescription(file.metadata(), key));
  if (!Member(description, "shape").is_array() || key.is_empty()) return std::nullopt;
  std::vector<Index> shape;
  for (const Json& entry : Member(description, "shape")) {
    const Wide size = ToInteger(entry).value_or(0);
    if (size < 1 || size > kMaxFiniteIndex) return std::nullopt;
    shape.push_back(static_cast<Index>(size));
  }
  std::string axes = absl::AsciiStrToLower(ToText(Member(description, "axes")));
  if (axes.size() != shape.size() || !std::ranges::all_of(axes, absl::ascii_isalpha))
    axes = GuessAxes(key.layout, shape);
  std::optional<Level> level = Level::Fit(key, shape, axes, FromPage(page));
  if (!level) return std::nullopt;

  Index pages = level->CountPlanes();
  const bool is_truncated = Member(description, "truncated") == true;
  Page alone = key;
  if (is_truncated) alone.directory.next = 0;
  IXFORM_ASSIGN_OR_RETURN(PlaneLocator contiguous, FindContiguous(file, alone, page, pages));
  if (contiguous) {
    level->locate = std::move(contiguous);
  } else if (pages > 1) {
    // GDAL copies the first page with its description, and may add overviews.
    if (key.directory.next == 0) return std::nullopt;
    IXFORM_ASSIGN_OR_RETURN(const Page second, file.ReadPageAt(key.directory.next));
    if (second.layout.shape != key.layout.shape) return std::nullopt;
  }
  if (is_truncated) pages = 1;
  return Shaped{*std::move(level), std::move(description), pages};
}

}  // namespace

bool IsShaped(std::string_view description) {
  return description.starts_with("shape=(") ||
         (description.starts_with('{') && absl::StrContains(description, "\"shape\":"));
}

FoundImage FindShapedImage(const ImageQuery& query) {
  const TiffFile& file = query.file;
  std::vector<Level> stacks;
  absl::flat_hash_map<Index, Json> descriptions;
  for (Index page = 0;;) {
    IXFORM_ASSIGN_OR_RETURN(const bool has_page, file.HasPage(page));
    if (!has_page) break;
    IXFORM_ASSIGN_OR_RETURN(std::optional<Shaped> shaped, ReadShaped(file, page));
    if (!shaped && page == 0) return std::nullopt;
    if (!shaped) {
      IXFORM_ASSIGN_OR_RETURN(const std::vector<Level> others, FindStacks(file, page));
      stacks.insert(stacks.end(), others.begin(), others.end());
      break;
    }
    descriptions[shaped->level.key.directory.offset] = std::move(shaped->description);
    stacks.push_back(shaped->level);
    if (query.number == 0 && !query.needs_all_levels) break;
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Level> subifds, ReadSubIfds(file, shaped->level));
    stacks.insert(stacks.end(), subifds.begin(), subifds.end());
    page += shaped->pages;
  }
  IXFORM_ASSIGN_OR_RETURN(std::optional<Image> image,
                          PickPyramid(std::move(stacks), query.number, /*levels_are_marked=*/true));
  if (!image) return std::nullopt;
  image->attributes = descriptions[image->levels[0].key.directory.offset];
  for (const char* name : {"shape", "axes", "truncated"}) image->attributes.Erase(name);
  return image;
}

}  // namespace ixform::internal::tiff
