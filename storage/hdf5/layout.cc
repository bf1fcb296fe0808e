#include "ixform/storage/hdf5/layout.h"

#include <algorithm>
#include <climits>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

absl::StatusOr<ElementType> DescribeElement(hid_t dataset, const std::string& wanted_type) {
  IXFORM_ASSIGN_OR_RETURN(ElementType own, DescribeType(*Id(H5Dget_type(dataset))));
  if (wanted_type.empty()) return own;
  IXFORM_ASSIGN_OR_RETURN(ElementType wanted, DescribeType(*DecodeType(wanted_type)));
  if (wanted.dtype == own.dtype) return own;
  wanted.is_as_stored = false;
  return wanted;
}

void DescribeFilters(hid_t properties, Layout& out) {
  constexpr size_t kMostParameters = 256;  // As many as the library gives.
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    Filter& filter = out.filters.emplace_back();
    size_t count = kMostParameters;
    filter.parameters.resize(count);
    char description[64] = "";
    filter.id = H5Pget_filter2(properties, i, nullptr, &count, filter.parameters.data(),
                               sizeof description, description, nullptr);
    filter.parameters.resize(std::min(count, kMostParameters));
    const std::string_view name = description;
    filter.name = absl::StrCat(name.substr(0, name.find(';')), " (filter ", filter.id, ")");
  }
}

absl::Status DescribeFill(hid_t properties, hid_t memory_type, Layout& out) {
  if (out.dtype.is_variable_length()) return absl::OkStatus();
  out.fill.resize(out.dtype.item_size());
  H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  H5Pfill_value_defined(properties, &status);
  H5Pget_fill_time(properties, &time);
  out.has_own_fill = status == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER;
  if (out.has_own_fill) {
    if (H5Pget_fill_value(properties, memory_type, out.fill.data()) < 0)
      return LastError("read the fill value");
    if (out.big_endian)
      SwapBytes(SwapUnit(out.dtype), AsMutableBytes(out.fill).data(), out.dtype.item_size());
  }
  out.fill_value = FillValueToJson(out.fill, out.dtype, 3);
  return absl::OkStatus();
}

absl::Status DescribeMappings(hid_t properties, Layout& out) {
  size_t count = 0;
  if (H5Pget_virtual_count(properties, &count) < 0) return LastError("count the mappings");
  for (size_t i = 0; i < count; ++i) {
    const Id place(H5Pget_virtual_vspace(properties, i));
    if (H5Sget_select_type(*place) == H5S_SEL_NONE) continue;
    const auto name_from = [&](auto get) {
      return GetName([&](char* name, size_t size) { return get(properties, i, name, size); });
    };
    Mapping& mapping = out.mappings.emplace_back(name_from(H5Pget_virtual_filename),
                                                 name_from(H5Pget_virtual_dsetname));
    IXFORM_ASSIGN_OR_RETURN(mapping.place, StoredSelection::Read(*place));
    IXFORM_ASSIGN_OR_RETURN(mapping.source,
                            StoredSelection::Read(*Id(H5Pget_virtual_srcspace(properties, i))));
  }
  return absl::OkStatus();
}

void DescribeContiguous(hid_t dataset, hid_t properties, Layout& out) {
  for (int i = 0; i < H5Pget_external_count(properties); ++i) {
    char name[PATH_MAX + 1] = "";
    H5Pget_external(properties, i, PATH_MAX, name, nullptr, nullptr);
    out.external_files.emplace_back(name);
  }
  H5D_space_status_t status = H5D_SPACE_STATUS_ERROR;
  H5Dget_space_status(dataset, &status);
  if (status == H5D_SPACE_STATUS_ALLOCATED && out.external_files.empty())
    out.address = H5Dget_offset(dataset);
}

absl::Status DescribeChunks(hid_t properties, absl::Span<const hsize_t> limits, Layout& out) {
  const int rank = static_cast<int>(limits.size());
  Sizes sizes(rank);
  if (H5Pget_chunk(properties, rank, sizes.data()) != rank)
    return DataLoss("the chunks do not have the dataset's rank");
  out.chunk_shape.assign(sizes.begin(), sizes.end());
  unsigned options = 0;
  H5Pget_chunk_opts(properties, &options);
  if ((options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0) out.is_direct = false;
  // Some versions of the library permute the offsets when the one unlimited dimension is not the
  // first.
  out.can_list_chunks =
      std::ranges::count(limits, H5S_UNLIMITED) != 1 || limits[0] == H5S_UNLIMITED;
  DescribeFilters(properties, out);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Layout> DescribeLayout(hid_t dataset, const std::string& wanted_type) {
  // Before the space, since asking for that can clip the mappings of a virtual dataset.
  const Id properties(H5Dget_create_plist(dataset));
  const Id space(H5Dget_space(dataset));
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
  IXFORM_ASSIGN_OR_RETURN(const ElementType element, DescribeElement(dataset, wanted_type));
  out.dtype = element.dtype;
  out.big_endian = element.big_endian;
  out.memory_type = EncodeType(*element.memory_type);
  out.is_direct = element.is_as_stored;
  IXFORM_RETURN_IF_ERROR(DescribeFill(*properties, *element.memory_type, out));
  const H5D_layout_t kind = H5Pget_layout(*properties);
  out.is_chunked = kind == H5D_CHUNKED;
  out.is_virtual = kind == H5D_VIRTUAL;
  if (out.is_chunked) {
    IXFORM_RETURN_IF_ERROR(DescribeChunks(*properties, {limits, static_cast<size_t>(rank)}, out));
    return out;
  }
  if (out.is_virtual) IXFORM_RETURN_IF_ERROR(DescribeMappings(*properties, out));
  if (kind == H5D_CONTIGUOUS) DescribeContiguous(dataset, *properties, out);
  if (out.address == HADDR_UNDEF) out.is_direct = false;
  out.chunk_shape = SlabShape(out.shape, out.dtype.item_size());
  out.notes.emplace_back(
      "the dataset has no chunks, so those shown are the slabs that it is read in");
  return out;
}

absl::Status FindCodecs(const Context& context, Layout& layout) {
  for (Filter& filter : layout.filters) {
    CodecInput input{layout.dtype, layout.chunk_shape, layout.big_endian, 0};
    IXFORM_ASSIGN_OR_RETURN(std::optional<Hdf5Codec> found,
                            MakeHdf5Codec(context, filter.id, filter.parameters, input));
    if (!found) {
      layout.is_direct = false;
      continue;
    }
    filter.name = std::move(found->name);
    if (found->options.is_object()) filter.options = std::move(found->options);
    filter.codec = std::move(found->codec);
  }
  return absl::OkStatus();
}

RankVector<Index> SlabShape(IndexSpan shape, Index item_size, Index bytes) {
  RankVector<Index> slab(shape.size());
  Index room = bytes / item_size;
  for (size_t d = shape.size(); d-- > 0;) {
    slab[d] = std::max<Index>(1, std::min(shape[d], room));
    room = slab[d] < shape[d] ? 1 : room / slab[d];
  }
  return slab;
}

}  // namespace ixform::internal::hdf5
