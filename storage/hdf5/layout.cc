#include "ixform/storage/hdf5/layout.h"

#include <algorithm>
#include <cerrno>
#include <climits>

#include "absl/strings/str_replace.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/index_domain.h"

extern "C" {
#include <liblzf/lzf.h>
}

namespace ixform::internal::hdf5 {
namespace {

class Lzf : public Codec {
 public:
  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.empty() || encoded.size() > UINT_MAX) return DataLoss("the data is damaged");
    const unsigned size = lzf_decompress(encoded.data(), encoded.size(), decoded.data(),
                                         std::min<size_t>(decoded.size(), UINT_MAX));
    if (size == 0) return errno == E2BIG ? DoesNotFit(decoded) : DataLoss("the data is damaged");
    return size;
  }
};

absl::Status DescribeFilters(hid_t properties, const Context& context, Layout& out) {
  constexpr H5Z_filter_t kLzf = 32000;
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    unsigned parameters[32] = {};
    size_t count = std::size(parameters);
    char description[64] = "";
    const H5Z_filter_t id = H5Pget_filter2(properties, i, nullptr, &count, parameters,
                                           sizeof description, description, nullptr);
    CodecInput input{out.element.dtype, out.chunk_shape};
    IXFORM_ASSIGN_OR_RETURN(
        std::optional<Hdf5Codec> made,
        MakeHdf5Codec(context, id, absl::MakeSpan(parameters).subspan(0, count), input));
    if (id == kLzf) made = {.name = "lzf", .codec = std::make_shared<Lzf>()};
    Filter& filter = out.filters.emplace_back();
    if (made) {
      filter.name = made->name;
      filter.codec = made->codec;
      continue;
    }
    const std::string_view name = description;
    filter.name = absl::StrCat(name.substr(0, name.find(';')), " (filter ", id, ")");
    filter.is_available = H5Zfilter_avail(id) > 0;
    out.is_direct = false;
  }
  return absl::OkStatus();
}

absl::Status DescribeFill(hid_t properties, Layout& out) {
  const DataType& dtype = out.element.dtype;
  if (dtype.is_variable_length()) return absl::OkStatus();
  out.fill.resize(dtype.item_size());
  H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  H5Pfill_value_defined(properties, &status);
  H5Pget_fill_time(properties, &time);
  if (status == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER) {
    if (H5Pget_fill_value(properties, *out.element.memory_type, out.fill.data()) < 0)
      return LastError("read the fill value");
    if (out.element.big_endian)
      SwapBytes(SwapUnit(dtype), AsMutableBytes(out.fill).data(), dtype.item_size());
  }
  out.fill_value = FillValueToJson(out.fill, dtype, 3);
  return absl::OkStatus();
}

// External storage and virtual datasets name other files. The library would give fill values for
// a virtual dataset's missing parts.
absl::Status CheckOtherFiles(hid_t dataset, hid_t properties) {
  const auto find = [dataset](const std::string& name) {
    const std::string own =
        GetName([&](char* out, size_t size) { return H5Fget_name(dataset, out, size); });
    return name == "." ? own : FindBeside(own, name);
  };
  for (int i = 0; i < H5Pget_external_count(properties); ++i) {
    char name[PATH_MAX + 1] = "";
    H5Pget_external(properties, i, PATH_MAX, name, nullptr, nullptr);
    IXFORM_RETURN_IF_ERROR(find(name).status());
  }
  size_t count = 0;
  if (H5Pget_layout(properties) == H5D_VIRTUAL) H5Pget_virtual_count(properties, &count);
  for (size_t i = 0; i < count; ++i) {
    // Of a numbered series, the first must exist.
    const auto name_from = [&](auto get) {
      return absl::StrReplaceAll(
          GetName([&](char* out, size_t size) { return get(properties, i, out, size); }),
          {{"%b", "0"}, {"%%", "%"}});
    };
    IXFORM_ASSIGN_OR_RETURN(const std::string file, find(name_from(H5Pget_virtual_filename)));
    const std::string path = name_from(H5Pget_virtual_dsetname);
    IXFORM_RETURN_IF_ERROR(At(OpenObject(file, path).status(), "its part ", file, "/", path));
  }
  return absl::OkStatus();
}

// Whole rows, as many as make about 4 MiB, so that each slab is one stretch of the file.
RankVector<Index> SlabShape(IndexSpan shape, Index item_size) {
  RankVector<Index> slab(shape.size());
  Index room = (Index{4} << 20) / item_size;
  for (size_t d = shape.size(); d-- > 0;) {
    slab[d] = std::max<Index>(1, std::min(shape[d], room));
    room = slab[d] < shape[d] ? 1 : room / slab[d];
  }
  return slab;
}

bool HasUserBlock(hid_t dataset) {
  hsize_t size = 0;
  H5Pget_userblock(*Id(H5Fget_create_plist(*Id(H5Iget_file_id(dataset)))), &size);
  return size != 0;
}

}  // namespace

absl::StatusOr<Layout> DescribeLayout(hid_t dataset, const Context& context) {
  const Id space(H5Dget_space(dataset));
  const Id properties(H5Dget_create_plist(dataset));
  hsize_t sizes[H5S_MAX_RANK];
  hsize_t limits[H5S_MAX_RANK];
  const int rank = H5Sget_simple_extent_dims(*space, sizes, limits);
  if (rank < 0 || !properties.ok()) return LastError("describe the dataset");
  Layout out{.shape = RankVector<Index>(sizes, sizes + rank)};
  if (H5Sget_simple_extent_type(*space) == H5S_NULL) {
    out.shape = {0};
    out.notes.emplace_back("the dataspace is null, which is taken as shape (0,)");
  }
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(out.shape).status());
  IXFORM_ASSIGN_OR_RETURN(out.element, DescribeType(*Id(H5Dget_type(dataset))));
  IXFORM_RETURN_IF_ERROR(DescribeFill(*properties, out));
  IXFORM_RETURN_IF_ERROR(CheckOtherFiles(dataset, *properties));
  out.is_chunked = H5Pget_layout(*properties) == H5D_CHUNKED;
  if (!out.is_chunked) {
    out.chunk_shape = SlabShape(out.shape, out.element.dtype.item_size());
    H5D_space_status_t status = H5D_SPACE_STATUS_ERROR;
    H5Dget_space_status(dataset, &status);
    if (H5Pget_layout(*properties) == H5D_CONTIGUOUS && status == H5D_SPACE_STATUS_ALLOCATED &&
        H5Pget_external_count(*properties) == 0) {
      out.address = H5Dget_offset(dataset);
    }
    out.is_direct = out.element.is_as_stored && out.address != HADDR_UNDEF;
    out.notes.emplace_back(
        "the dataset has no chunks, so those shown are the slabs that it is read in");
    return out;
  }
  if (H5Pget_chunk(*properties, rank, sizes) != rank)
    return DataLoss("the chunks do not have the dataset's rank");
  out.chunk_shape.assign(sizes, sizes + rank);
  unsigned options = 0;
  H5Pget_chunk_opts(*properties, &options);
  out.is_direct = out.element.is_as_stored && (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  // Versions of the library differ on whether addresses include a user block, and some permute the
  // offsets when the one unlimited dimension is not the first.
  out.can_list_chunks =
      !HasUserBlock(dataset) &&
      (std::count(limits, limits + rank, H5S_UNLIMITED) != 1 || limits[0] == H5S_UNLIMITED);
  IXFORM_RETURN_IF_ERROR(DescribeFilters(*properties, context, out));
  return out;
}

}  // namespace ixform::internal::hdf5
