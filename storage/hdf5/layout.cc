#include "ixform/storage/hdf5/layout.h"

#include <algorithm>
#include <climits>
#include <ranges>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/chunked/raw_reader.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

// Has the library convert stored elements that ixform has unfiltered, such as integers of 3 bytes.
class Conversion final : public Codec {
 public:
  Conversion(hid_t from, hid_t to)
      : from_(EncodeType(from)),
        to_(EncodeType(to)),
        from_size_(H5Tget_size(from)),
        to_size_(H5Tget_size(to)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    const size_t count = encoded.size() / from_size_;
    if (count * to_size_ > decoded.size())
      return absl::OutOfRangeError("it is longer than its shape");
    const Buffer room(static_cast<Index>(std::max(encoded.size(), count * to_size_)));
    std::ranges::copy(encoded, room.data());
    const Lock lock;
    if (H5Tconvert(*DecodeType(from_), *DecodeType(to_), count, room.data(), nullptr, H5P_DEFAULT) <
        0) {
      return LastError("convert it");
    }
    return std::copy_n(room.data(), count * to_size_, decoded.data()) - decoded.data();
  }

 private:
  const std::string from_;
  const std::string to_;
  const size_t from_size_;
  const size_t to_size_;
};

// The library gives the offsets of a record in memory, where a pointer stands for each reference.
absl::Status DescribeTextFields(hid_t type, Index reference_size, Layout& out) {
  const Index growth = reference_size - Index{sizeof(char*)};
  out.dtype = DescribeRecord(type);
  if (out.dtype.fields().empty()) return Unsupported("its fields are not supported");
  std::vector<Index> texts;
  for (int i = 0; const DataType::Field& field : out.dtype.fields()) {
    out.stored_fields.push_back(
        {field.offset, H5Tis_variable_str(*Id(H5Tget_member_type(type, i++))) > 0});
    if (out.stored_fields.back().is_text) texts.push_back(field.offset);
  }
  std::ranges::sort(texts);
  for (StoredField& field : out.stored_fields) {
    field.offset += growth * (std::ranges::lower_bound(texts, field.offset) - texts.begin());
  }
  out.stored_size = out.dtype.item_size() + growth * std::ssize(texts);
  out.memory_type = EncodeType(type);
  out.is_direct = true;
  return absl::OkStatus();
}

absl::Status DescribeElement(hid_t dataset, const Addressing& addressing,
                             const std::string& wanted_type, Layout& out) {
  Id type(H5Dget_type(dataset));
  // The mappings of a virtual dataset know nothing of the dimensions or the widths of its type.
  const bool is_mapped = out.is_virtual || !wanted_type.empty();
  if (!is_mapped && HasTextFields(*type))
    return DescribeTextFields(*type, addressing.reference_size(), out);
  if (H5Tget_size(*type) > kMaxItemBytes) return DescribeType(*type).status();
  if (!is_mapped) type = WithoutDimensions(std::move(type), out.shape);
  IXFORM_ASSIGN_OR_RETURN(ElementType element, DescribeType(*type));
  const bool is_string = element.dtype.is_variable_length();
  out.stored_size =
      is_string ? addressing.reference_size() : static_cast<Index>(H5Tget_size(*type));
  out.is_direct = element.is_as_stored || is_string;
  if (!out.is_direct) out.conversion = std::make_shared<Conversion>(*type, *element.memory_type);
  if (!wanted_type.empty()) {
    IXFORM_ASSIGN_OR_RETURN(ElementType wanted, DescribeType(*DecodeType(wanted_type)));
    if (wanted.dtype != element.dtype) {
      element = std::move(wanted);
      out.is_direct = false;
      out.conversion = nullptr;
    }
  }
  out.dtype = element.dtype;
  out.big_endian = element.big_endian;
  // The library converts between array types only where they nest alike.
  std::vector<Sizes> levels;
  for (Id level(H5Dget_type(dataset)); !is_mapped && H5Tget_class(*level) == H5T_ARRAY;
       level = Id(H5Tget_super(*level))) {
    H5Tget_array_dims2(*level, levels.emplace_back(H5Tget_array_ndims(*level)).data());
  }
  for (const Sizes& sizes : std::views::reverse(levels)) {
    element.memory_type = Id(H5Tarray_create2(*element.memory_type, sizes.size(), sizes.data()));
  }
  out.memory_type = EncodeType(*element.memory_type);
  return absl::OkStatus();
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

absl::Status DescribeFill(hid_t properties, Layout& out) {
  H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  H5Pfill_value_defined(properties, &status);
  H5Pget_fill_time(properties, &time);
  out.has_own_fill = status == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER;
  const Id type = DecodeType(out.memory_type);
  const bool is_one_string = out.dtype.is_variable_length() && out.rank == out.shape.size();
  if (out.has_text() && !is_one_string) {
    if (out.has_own_fill) out.is_direct = false;
    return absl::OkStatus();
  }
  std::string element(H5Tget_size(*type), '\0');
  if (out.has_own_fill && H5Pget_fill_value(properties, *type, element.data()) < 0) {
    return LastError("read the fill value");
  }
  if (is_one_string) {
    char* const text = Load<char*>(element.data());
    if (text != nullptr) out.fill = text;
    H5free_memory(text);
    return absl::OkStatus();
  }
  // That of an array type may differ from one of its places to the next.
  const size_t size = out.dtype.item_size();
  if (!std::equal(element.begin() + size, element.end(), element.begin())) {
    out.is_direct = false;
    out.conversion = nullptr;
  }
  out.fill = element.substr(0, size);
  if (out.big_endian)
    SwapBytes(SwapUnit(out.dtype), AsMutableBytes(out.fill).data(), std::ssize(out.fill));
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

absl::Status DescribeContiguous(hid_t dataset, hid_t properties, Layout& out) {
  const Index needed = SaturatingProduct(out.shape, out.stored_size);
  for (Index i = 0, start = 0; i < H5Pget_external_count(properties) && start < needed; ++i) {
    char name[PATH_MAX + 1] = "";
    off_t offset = 0;
    hsize_t size = 0;
    if (H5Pget_external(properties, i, PATH_MAX, name, &offset, &size) < 0)
      return LastError("find its raw files");
    const ByteRange range{offset, static_cast<Index>(std::min<hsize_t>(size, needed - start))};
    if (offset < 0 || !IsFinite(Wide{offset} + range.size))
      return DataLoss("it lies past the end of any file");
    out.external_parts.push_back({name, range, start});
    start += range.size;
  }
  if (!out.external_parts.empty()) {
    out.address = 0;
    return out.is_direct ? absl::OkStatus() : Unsupported("its type is not supported in raw files");
  }
  H5D_space_status_t status = H5D_SPACE_STATUS_ERROR;
  H5Dget_space_status(dataset, &status);
  if (status == H5D_SPACE_STATUS_ALLOCATED) out.address = H5Dget_offset(dataset);
  return absl::OkStatus();
}

absl::Status DescribeChunks(hid_t properties, absl::Span<const hsize_t> limits, Layout& out) {
  const int rank = static_cast<int>(limits.size());
  Sizes sizes(rank);
  if (H5Pget_chunk(properties, rank, sizes.data()) != rank)
    return DataLoss("the chunks do not have the dataset's rank");
  out.chunk_shape.assign(sizes.begin(), sizes.end());
  out.chunk_shape.insert(out.chunk_shape.end(), out.shape.begin() + rank, out.shape.end());
  DescribeFilters(properties, out);
  if (out.conversion && !out.filters.empty()) out.is_direct = true;
  unsigned options = 0;
  H5Pget_chunk_opts(properties, &options);
  if ((options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0) out.is_direct = false;
  // Some versions of the library permute the offsets when the one unlimited dimension is not the
  // first.
  out.can_list_chunks =
      std::ranges::count(limits, H5S_UNLIMITED) != 1 || limits[0] == H5S_UNLIMITED;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Layout> DescribeLayout(hid_t dataset, const Addressing& addressing,
                                      const std::string& wanted_type) {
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
  out.rank = out.shape.size();
  const H5D_layout_t kind = H5Pget_layout(*properties);
  out.is_chunked = kind == H5D_CHUNKED;
  out.is_virtual = kind == H5D_VIRTUAL;
  IXFORM_RETURN_IF_ERROR(DescribeElement(dataset, addressing, wanted_type, out));
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(out.shape).status());
  IXFORM_RETURN_IF_ERROR(DescribeFill(*properties, out));
  if (out.is_chunked) {
    IXFORM_RETURN_IF_ERROR(DescribeChunks(*properties, {limits, static_cast<size_t>(rank)}, out));
    return out;
  }
  if (out.is_virtual) IXFORM_RETURN_IF_ERROR(DescribeMappings(*properties, out));
  if (kind == H5D_CONTIGUOUS) IXFORM_RETURN_IF_ERROR(DescribeContiguous(dataset, *properties, out));
  if (out.address == HADDR_UNDEF) out.is_direct = false;
  const IndexSpan of_type = IndexSpan(out.shape).subspan(out.rank);
  out.chunk_shape =
      SlabShape(IndexSpan(out.shape).first(out.rank),
                std::max<Index>(SaturatingProduct(of_type, out.dtype.item_size()), 1));
  out.chunk_shape.insert(out.chunk_shape.end(), of_type.begin(), of_type.end());
  out.notes.emplace_back(
      "the dataset has no chunks, so those shown are the slabs that it is read in");
  return out;
}

absl::Status FindCodecs(const Context& context, Layout& layout) {
  for (Filter& filter : layout.filters) {
    const bool is_plain = !layout.has_text() && !layout.conversion;
    CodecInput input{is_plain ? layout.dtype : DataType({}, Kind::kRecord, layout.stored_size),
                     layout.chunk_shape, layout.big_endian, 0};
    absl::StatusOr<std::optional<Hdf5Codec>> made =
        MakeHdf5Codec(context, filter.id, filter.parameters, input);
    // The library does not fit a filter's parameters to strings.
    if (!made.ok() && is_plain) return made.status();
    std::optional<Hdf5Codec> found = std::move(made).value_or(std::nullopt);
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

}  // namespace ixform::internal::hdf5
