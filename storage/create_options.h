// How a new Zarr array is laid out and encoded.

#pragma once

#include <concepts>
#include <ranges>
#include <string>
#include <vector>

#include "ixform/resolve/chunk_grid.h"
#include "nlohmann/json.hpp"

namespace ixform {

// For each dimension a size, or a list of sizes. A shape serves too, as in `.chunks =
// view.shape()`.
struct GridSizes : std::vector<ChunkSizes> {
  using vector::vector;
  GridSizes() = default;
  template <std::ranges::input_range Sizes>
    requires std::convertible_to<std::ranges::range_value_t<Sizes>, ChunkSizes>
  GridSizes(const Sizes& sizes) : vector(sizes.begin(), sizes.end()) {}  // NOLINT(*-explicit-*)
};

struct CreateOptions {
  // By default, chunks of about 1 MiB.
  GridSizes chunks;

  // If given, the chunks must be regular, and divide the shards.
  GridSizes shards;

  int zarr_format = 3;

  // As Zarr spells it, where a NaN or an infinity may also be a number. By default it is the
  // attribute _FillValue, or else zero or "". A v2 array with labels then has none.
  nlohmann::json fill_value;

  // A list in the order of encoding, such as ["shuffle", {"name": "zstd", "configuration":
  // {"level": 3}}]. numcodecs' {"id": ...} form serves too. By default zstd with a checksum; [] for
  // none.
  nlohmann::json codecs;

  nlohmann::json attributes;
  std::vector<std::string> labels;  // Zarr's dimension names.

  // Whether an existing array may be erased. Nothing else ever is.
  bool overwrite = false;

  bool sync = true;

  // Zarr v2 only: stores no fill value. xarray takes the elements that equal one as missing.
  bool null_fill_value = false;
};

struct GroupOptions {
  nlohmann::json attributes;
  int zarr_format = 3;
  bool sync = true;
};

}  // namespace ixform
