// How a dataset's elements lie in its file.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/context.h"
#include "ixform/storage/hdf5/global_heap.h"
#include "ixform/storage/hdf5/hyperslab.h"
#include "ixform/storage/hdf5/types.h"

namespace ixform::internal::hdf5 {

struct Filter {
  H5Z_filter_t id = 0;
  std::vector<unsigned> parameters;
  std::string name;
  Json options = Json::object();
  std::shared_ptr<const Codec> codec;  // Null if only the library might decode it.
};

// Where a part of a virtual dataset comes from. In the names, "%b" numbers a series of sources.
struct Mapping {
  std::string file;
  std::string path;
  StoredSelection place;
  StoredSelection source;
};

// A range of a file of raw bytes.
struct ExternalPart {
  std::string name;
  ByteRange range;
  Index start = 0;  // Among the dataset's bytes.
  std::optional<ixform::File> file;
};

// Where a field lies in a stored record that has text.
struct StoredField {
  Index offset = 0;
  bool is_text = false;
};

// It holds nothing of the library's, and so needs no lock.
struct Layout {
  // Whether the file has references to strings in place of the elements, or of fields.
  bool has_text() const { return dtype.is_variable_length() || !stored_fields.empty(); }

  // The dataset's `rank` dimensions, and then those of its type if that is an array.
  RankVector<Index> shape;
  size_t rank = 0;

  DataType dtype;
  bool big_endian = false;
  std::string memory_type;  // ElementType's, encoded, with any dimensions.
  Index stored_size = 0;    // Of one element in the file.
  std::vector<StoredField> stored_fields;

  // Makes elements of a chunk's unfiltered bytes. Null if they are that already.
  std::shared_ptr<const Codec> conversion;

  std::string fill;
  bool has_own_fill = false;
  Json fill_value;

  // A dataset without chunks is read in slabs of this shape.
  RankVector<Index> chunk_shape;
  bool is_chunked = false;
  std::vector<Filter> filters;

  // Where contiguous data starts, or HADDR_UNDEF.
  haddr_t address = HADDR_UNDEF;

  bool is_virtual = false;
  std::vector<Mapping> mappings;

  // The files of raw bytes that hold the data, if this one does not.
  std::vector<ExternalPart> external_parts;

  // Whether ixform decodes the stored bytes itself. Otherwise H5Dread does.
  bool is_direct = false;

  // Whether the offsets that H5Dchunk_iter reports can be trusted.
  bool can_list_chunks = false;

  std::vector<std::string> notes;
};

// The caller holds the library's lock. Unless `wanted_type` is empty, it is a Layout's memory type,
// to which the library converts elements of any other.
absl::StatusOr<Layout> DescribeLayout(hid_t dataset, const Addressing& addressing,
                                      const std::string& wanted_type);

// Gives the filters their codecs. The caller does not hold the lock, since they may be a user's.
absl::Status FindCodecs(const Context& context, Layout& layout);

}  // namespace ixform::internal::hdf5
