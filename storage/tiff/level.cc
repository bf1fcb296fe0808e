#include "ixform/storage/tiff/level.h"

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

constexpr Index kMaxSubIfds = 256;

}  // namespace

std::optional<Level> Level::Fit(Page key, IndexSpan shape, std::string axes, PlaneLocator locate) {
  if (shape.size() > kMaxRank || SaturatingProduct(shape) >= kMaxFiniteIndex) return std::nullopt;
  std::vector<std::optional<PageAxis>> page_axes(shape.size());
  size_t d = shape.size();
  for (int axis = kPageRank - 1; axis >= 0; --axis) {
    const Index size = key.layout.shape[axis];
    if (size == 1) continue;
    while (d > 0 && shape[d - 1] == 1) --d;
    if (d == 0 || shape[d - 1] != size) return std::nullopt;
    page_axes[--d] = static_cast<PageAxis>(axis);
  }
  return Level{std::move(key),
               {shape.begin(), shape.end()},
               std::move(axes),
               std::move(page_axes),
               std::move(locate)};
}

Level Level::Stack(Page key, std::vector<Index> directories, char axis) {
  Level level{.shape = {std::ssize(directories)}, .axes = {axis}, .page_axes = {std::nullopt}};
  for (int d = 0; d < kPageRank; ++d) {
    level.shape.push_back(key.layout.shape[d]);
    level.axes += kPageLetters[d];
    level.page_axes.emplace_back(static_cast<PageAxis>(d));
  }
  level.key = std::move(key);
  level.locate = [list = std::make_shared<std::vector<Index>>(std::move(directories))](
                     Index plane) { return PlaneAddress{.directory = (*list)[plane]}; };
  level.Squeeze();
  return level;
}

void Level::Squeeze() {
  for (Index d = std::ssize(shape) - 1; d >= 0; --d) {
    if (shape[d] != 1 || axes[d] == 'y' || axes[d] == 'x') continue;
    shape.erase(shape.begin() + d);
    axes.erase(axes.begin() + d);
    page_axes.erase(page_axes.begin() + d);
  }
}

std::optional<Level> Level::OfSubIfds(Page subifd, Index n) const {
  std::vector<Index> smaller = shape;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (page_axes[d] >= kDepth && page_axes[d] <= kColumn)
      smaller[d] = subifd.layout.shape[*page_axes[d]];
  }
  std::optional<Level> level =
      Fit(std::move(subifd), smaller, axes, [locate = locate, n](Index plane) {
        std::optional<PlaneAddress> address = locate(plane);
        if (address) address->subifd = n;
        return address;
      });
  if (!level || level->CountPlanes() != CountPlanes()) return std::nullopt;
  level->is_subifd = true;
  level->spans_files = spans_files;
  return level;
}

Index Level::CountPlanes() const {
  Index count = 1;
  for (size_t d = 0; d < shape.size(); ++d) count *= page_axes[d] ? 1 : shape[d];
  return count;
}

void AppendPageAxes(const Layout& layout, std::vector<Index>& shape, std::string& axes) {
  for (int d = 0; d < kPageRank; ++d) {
    if (layout.shape[d] == 1 && d != kRow && d != kColumn) continue;
    shape.push_back(layout.shape[d]);
    axes += kPageLetters[d];
  }
}

PlaneLocator FromPage(Index first) {
  return [first](Index plane) { return PlaneAddress{.page = first + plane}; };
}

bool MayLackPages(const TiffFile& file, const Page& key, Index count) {
  const Index size = file.metadata().size();
  if (key.directory.next == 0 || size <= kFirstBytes.size) return true;
  const Index page_bytes = SaturatingProduct(key.layout.shape, key.layout.bits / 8);
  return key.layout.compression == kUncompressed && size < Wide{page_bytes} * count;
}

absl::StatusOr<PlaneLocator> FindContiguous(const TiffFile& file, const Page& key, Index page,
                                            Index count) {
  const Layout& layout = key.layout;
  if (count < 2 || layout.compression != kUncompressed || layout.is_tiled || layout.bits % 8 != 0 ||
      key.directory.Find(Tag::kSubIfds).count > 0 || !key.Check().ok()) {
    return PlaneLocator();
  }
  const Index bytes = SaturatingProduct(layout.shape, layout.bits / 8);
  if (bytes > file.metadata().size()) return PlaneLocator();
  IXFORM_ASSIGN_OR_RETURN(
      const std::vector<Index> ends,
      key.offsets().IntegersAt(file.metadata(), {0, SaturatingProduct(layout.ChunkCounts()) - 1},
                               0));
  const Index last_rows = (layout.shape[kRow] - 1) % layout.chunk[kRow] + 1;
  if (ends[0] == 0 || ends[1] + last_rows * layout.RowBytes() != ends[0] + bytes)
    return PlaneLocator();
  if (key.directory.next == 0) {
    // A page that was taken out of a stack often keeps its description. Any other file that is too
    // short fails when it is read.
    if (Wide{ends[0]} + 2 * Wide{bytes} > file.metadata().size()) return PlaneLocator();
  } else {
    // The second page must agree.
    if (key.directory.next < Wide{ends[0]} + Wide{bytes} * count) return PlaneLocator();
    IXFORM_ASSIGN_OR_RETURN(const Page second, file.ReadPageAt(key.directory.next));
    IXFORM_ASSIGN_OR_RETURN(const Index start, second.offsets().IntegerOr(file.metadata(), 0));
    if (start != ends[0] + bytes && start < key.directory.next) return PlaneLocator();
  }
  return [page, bytes](Index plane) {
    return PlaneAddress{.page = page,
                        .shift = std::min(SaturatingProduct({plane, bytes}), Index{1} << 60)};
  };
}

absl::StatusOr<std::vector<Level>> ReadSubIfds(const TiffFile& file, const Level& level) {
  const Field field = level.key.directory.Find(Tag::kSubIfds);
  if (field.count > kMaxSubIfds)
    return DataLoss("a page has ", field.count, " SubIFDs, past the limit of ", kMaxSubIfds);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> offsets, field.Integers(file.metadata()));
  std::vector<Level> levels;
  for (Index n = 0; n < std::ssize(offsets); ++n) {
    if (offsets[n] == 0) continue;
    IXFORM_ASSIGN_OR_RETURN(Page page, file.ReadPageAt(offsets[n]));
    if (page.is_empty()) continue;
    if (std::optional<Level> smaller = level.OfSubIfds(std::move(page), n))
      levels.push_back(*std::move(smaller));
  }
  return levels;
}

}  // namespace ixform::internal::tiff
