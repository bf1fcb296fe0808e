// How a dataset's elements lie in its file.

#pragma once

#include <string>
#include <vector>

#include "ixform/storage/chunked/chunk_format.h"
#include "ixform/storage/context.h"
#include "ixform/storage/hdf5/library.h"

namespace ixform::internal::hdf5 {

struct Filter {
  std::string name;
  std::shared_ptr<const Codec> codec;  // Null if only the library might decode it.
  bool is_available = true;
};

struct Layout {
  RankVector<Index> shape;
  ElementType element;
  std::string fill;
  Json fill_value;

  // A dataset without chunks is read in slabs of this shape.
  RankVector<Index> chunk_shape;
  bool is_chunked = false;
  std::vector<Filter> filters;

  // Where contiguous data starts, or HADDR_UNDEF.
  haddr_t address = HADDR_UNDEF;

  // Whether ixform decodes the stored bytes itself. Otherwise H5Dread reads each chunk.
  bool is_direct = false;

  // Whether the offsets and addresses that H5Dchunk_iter reports can be trusted.
  bool can_list_chunks = false;

  std::vector<std::string> notes;
};

// The caller holds the lock.
absl::StatusOr<Layout> DescribeLayout(hid_t dataset, const Context& context);

}  // namespace ixform::internal::hdf5
