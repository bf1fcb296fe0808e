// Mosaics: views placed at origins in one larger view, with later ones on top.
//
//   absl::StatusOr<View> slide = Overlay({left, right}, {{0, 0}, {12, 1990}});
//
// A read reaches only the tiles that show in its selection, and finds them without a scan. A write
// goes to the tile that shows at each element, and one that meets a gap is refused whole.

#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform {

struct OverlayOptions {
  // Tiles are cropped to it. By default it just holds them all, and no origin may be negative.
  std::optional<std::vector<Index>> shape;

  // What gaps read as. By default 0, or the missing value of encoded tiles.
  std::optional<Operand> fill_value;
};

// The views must agree as those of Concat do, in type, rank, order of labels, encoding and units.
absl::StatusOr<View> Overlay(const std::vector<View>& views,
                             const std::vector<std::vector<Index>>& origins,
                             const OverlayOptions& options = {});

}  // namespace ixform
