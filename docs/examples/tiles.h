// Storage that ixform knows nothing about: a long series, kept in tiles of 10 elements.
#pragma once

#include <vector>

#include "ixform/resolve/copy.h"

// Element i of the series is i.
inline std::vector<ixform::Index> FetchTile(ixform::Index tile) {
  std::vector<ixform::Index> elements(10);
  for (int i = 0; i < 10; ++i) elements[i] = 10 * tile + i;
  return elements;
}

// Reads a selection of rank 1 whose domain starts at 0.
inline std::vector<ixform::Index> ReadTiles(const ixform::IndexTransform& selection) {
  std::vector<ixform::Index> result(selection.domain()[0].interval.size());
  const ixform::Plan plan =
      ixform::Plan::Create(selection, ixform::ChunkGrid::Regular({10}).value()).value();
  for (const ixform::Piece& piece : plan) {
    const std::vector<ixform::Index> tile = FetchTile(piece.chunk()[0]);
    const absl::Status status = ixform::CopyFromChunk(piece, ixform::Dense(tile, {10}),
                                                      ixform::Dense(result, selection.domain()));
    if (!status.ok()) return {};
  }
  return result;
}
