#include "ixform/cli/picture.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "ixform/resolve/plan.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

constexpr Index kMostPieces = 10'000'000;

std::string Caption(const Picture::Axis& axis) {
  return absl::StrCat(
      axis.name, ", size ", axis.length,
      axis.chunks_per_cell > 1 ? absl::StrCat(", ", axis.chunks_per_cell, " chunks a cell") : "");
}

std::string EscapeXml(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// From pale to deep blue. Even the least use stands out from an untouched cell.
std::string Colour(double usage) {
  if (usage == 0) return "#f0f0f0";
  const auto mix = [usage](double pale, double deep) {
    return std::lround(std::lerp(pale, deep, usage));
  };
  return absl::StrFormat("#%02x%02x%02x", mix(170, 8), mix(210, 60), mix(240, 140));
}

}  // namespace

absl::StatusOr<Picture> MakePicture(const IndexTransform& transform, const IndexDomain& array,
                                    const ChunkGrid& grid, absl::Span<const int> dimensions,
                                    Index most_rows, Index most_columns) {
  if (dimensions.empty() || dimensions.size() > 2)
    return internal::InvalidArgument("a picture shows one or two dimensions");
  IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transform, grid));
  if (plan.CountPieces() > kMostPieces)
    return internal::InvalidArgument("a picture is limited to ", kMostPieces, " touched chunks");
  const auto make_axis = [&](int d, Index most) -> Picture::Axis {
    const Index length = array[d].interval.size();
    const Index chunks = length == 0 ? 1 : grid[d].ChunkOf(length - 1) + 1;
    const Index per_cell = internal::CeilDiv(chunks, most);
    return {internal::NameDimension(array, d), length, internal::CeilDiv(chunks, per_cell),
            per_cell};
  };
  const bool has_rows = dimensions.size() == 2;
  Picture picture{has_rows ? make_axis(dimensions[0], most_rows) : Picture::Axis(),
                  make_axis(dimensions.back(), most_columns)};
  picture.usage.resize(picture.rows.cells * picture.columns.cells);
  std::vector<double> touched(picture.usage.size());
  for (const Piece& piece : plan) {
    const Index row = has_rows ? piece.chunk()[dimensions[0]] / picture.rows.chunks_per_cell : 0;
    const Index cell = row * picture.columns.cells +
                       piece.chunk()[dimensions.back()] / picture.columns.chunks_per_cell;
    const Index size = internal::SaturatingProduct(grid.ClippedShape(piece.chunk()));
    picture.usage[cell] += static_cast<double>(std::min(piece.num_elements(), size));
    touched[cell] += static_cast<double>(size);
  }
  for (size_t cell = 0; cell < touched.size(); ++cell)
    picture.usage[cell] /= std::max(touched[cell], 1.0);
  return picture;
}

std::string ToTerminal(const Picture& picture) {
  std::string out =
      picture.rows.name.empty() ? "" : absl::StrCat("down:   ", Caption(picture.rows), "\n");
  absl::StrAppend(&out, "across: ", Caption(picture.columns), "\n");
  for (Index cell = 0; cell < std::ssize(picture.usage); ++cell) {
    const double usage = picture.usage[cell];
    out += usage == 0 ? "· " : usage <= 0.25 ? "░░" : usage <= 0.5 ? "▒▒" : usage < 1 ? "▓▓" : "██";
    if ((cell + 1) % picture.columns.cells == 0) out += '\n';
  }
  return out + "· untouched   used: ░ up to 25%   ▒ up to 50%   ▓ more   █ all\n";
}

std::string ToSvg(const Picture& picture, const std::string& title) {
  constexpr Index kLeft = 40;
  constexpr Index kTop = 60;
  const Index side =
      std::clamp<Index>(640 / std::max(picture.rows.cells, picture.columns.cells), 4, 48);
  const Index bottom =
      kTop + std::max<Index>(side * picture.rows.cells, picture.rows.name.empty() ? 0 : 280);
  std::string out = absl::StrFormat(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"720\" height=\"%d\" "
      "font-family=\"sans-serif\" font-size=\"13\">\n"
      "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
      bottom + 50);
  const auto text = [&](Index x, Index y, const std::string& words, const char* style = "") {
    absl::StrAppendFormat(&out, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, style,
                          EscapeXml(words));
  };
  const auto square = [&](Index x, Index y, Index size, double usage) {
    absl::StrAppendFormat(&out,
                          "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x,
                          y, size, size, Colour(usage));
  };
  text(kLeft, 22, title, " font-weight=\"bold\"");
  text(kLeft, kTop - 10, Caption(picture.columns));
  if (!picture.rows.name.empty())
    text(kTop, 10 - kLeft + 12, Caption(picture.rows), " transform=\"rotate(90)\"");
  for (Index cell = 0; cell < std::ssize(picture.usage); ++cell) {
    const Index x = kLeft + cell % picture.columns.cells * side;
    const Index y = kTop + cell / picture.columns.cells * side;
    const double usage = picture.usage[cell];
    square(x, y, side - 1, usage);
    if (side < 40 || usage == 0) continue;
    text(x + side / 2, y + side / 2 + 4,
         usage < 0.01 ? "<1%" : absl::StrFormat("%.0f%%", 100 * usage),
         usage > 0.45 ? R"( text-anchor="middle" fill="white")" : R"( text-anchor="middle")");
  }
  Index x = kLeft;
  for (const auto& [usage, words] :
       {std::pair(0.0, "untouched"), {0.01, "1% used"}, {0.5, "50% used"}, {1.0, "all used"}}) {
    square(x, bottom + 16, 14, usage);
    text(x + 20, bottom + 28, words);
    x += 120;
  }
  return out + "</svg>\n";
}

}  // namespace ixform::cli
