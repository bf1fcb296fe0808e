// An image at one size: a stack of pages, each of which is one of its planes.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/tiff/tiff_file.h"

namespace ixform::internal::tiff {

struct PlaneAddress {
  std::string file;  // Empty for the one that was opened.

  // The page, by its number or else by the offset of its directory.
  std::optional<Index> page;
  Index directory = 0;

  std::optional<Index> subifd;  // Which of that page's SubIFDs it is, if it is one.
  Index shift = 0;              // How far its chunks lie after the page's own.
  bool may_be_absent = false;   // Whether a file that ends before that page has only been stopped.
};

// Takes a plane's number in C order, and gives nothing for one that was never stored.
using PlaneLocator = std::function<std::optional<PlaneAddress>(Index plane)>;

struct Level {
  // Nothing unless the shape ends with that of the page, dimensions of size 1 aside.
  static std::optional<Level> Fit(Page key, IndexSpan shape, std::string axes, PlaneLocator locate);

  // The pages at these offsets, along an axis with this letter. It is squeezed.
  static Level Stack(Page key, std::vector<Index> directories, char axis);

  // Drops the dimensions of size 1, but for "y" and "x".
  void Squeeze();

  // The level that is made of the `n`th SubIFD of each plane, whose first is `subifd`.
  std::optional<Level> OfSubIfds(Page subifd, Index n) const;

  Index CountPlanes() const;

  Page key;  // Every page has its size and its chunks.
  std::vector<Index> shape;
  std::string axes;  // A letter for each dimension. "q" is for one that is not known.

  // Which of the page's axes each dimension is. The others count the planes.
  std::vector<std::optional<PageAxis>> page_axes;

  PlaneLocator locate;
  bool is_subifd = false;
  bool spans_files = false;
};

// The letters of a page's own dimensions, and their sizes: "yx", "yxs", "szyx" and so on.
void AppendPageAxes(const Layout& layout, std::vector<Index>& shape, std::string& axes);

// Locates planes that are the pages from `first` on.
PlaneLocator FromPage(Index first);

// Whether the file may have fewer than `count` pages like `key`, as far as that shows without
// following its directories. Those of a small file are in hand, and cost nothing to follow.
bool MayLackPages(const TiffFile& file, const Page& key, Index count);

// Locates `count` planes whose pixels follow one another after those of `key`, which is page
// number `page`. They need no directories. Empty unless the file is like that.
absl::StatusOr<PlaneLocator> FindContiguous(const TiffFile& file, const Page& key, Index page,
                                            Index count);

// The levels that the SubIFDs of its planes make, in their order. `file` is that of its key.
absl::StatusOr<std::vector<Level>> ReadSubIfds(const TiffFile& file, const Level& level);

}  // namespace ixform::internal::tiff
