#include "ixform/storage/netcdf/variable.h"

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::netcdf {
namespace {

// Whole rows, as many as make about 4 MiB, so that each chunk is one stretch of the variable.
RankVector<Index> ChooseChunks(IndexSpan shape, Index item_size) {
  RankVector<Index> chunks(shape.size());
  Index room = (Index{4} << 20) / item_size;
  for (size_t d = shape.size(); d-- > 0;) {
    chunks[d] = std::max<Index>(1, std::min(shape[d], room));
    room = chunks[d] < shape[d] ? 1 : room / chunks[d];
  }
  return chunks;
}

// Where a variable's bytes lie in its file.
struct Place {
  explicit Place(const Variable& variable)
      : offset(variable.offset),
        slab_size(variable.slab_size()),
        record_size(variable.record_size) {}

  // The first part of `range` that is one stretch of the file.
  ByteRange Stretch(ByteRange range) const {
    if (record_size == 0 || record_size == slab_size) return {offset + range.offset, range.size};
    const Index within = range.offset % slab_size;
    return {offset + range.offset / slab_size * record_size + within,
            std::min(range.size, slab_size - within)};
  }

  Index offset;
  Index slab_size;
  Index record_size;
};

// Some bytes of a variable, without those of the others that lie between its records.
class ChunkHandle final : public Handle {
 public:
  ChunkHandle(std::unique_ptr<Handle> file, Place place, ByteRange chunk)
      : file_(std::move(file)), place_(place), chunk_(chunk) {}

  Index size() const override { return chunk_.size; }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    absl::InlinedVector<ReadRequest, 8> in_file;
    for (auto [offset, into] : requests) {
      while (!into.empty()) {
        const ByteRange stretch = place_.Stretch({chunk_.offset + offset, std::ssize(into)});
        if (stretch.end() > file_->size())
          return DataLoss("the file is cut short: it has only ", file_->size(), " bytes");
        in_file.push_back({stretch.offset, into.first(stretch.size)});
        into.remove_prefix(stretch.size);
        offset += stretch.size;
      }
    }
    return file_->Read(in_file);
  }

 private:
  std::unique_ptr<Handle> file_;
  Place place_;
  ByteRange chunk_;
};

Json ToNumber(const DataType& dtype, const std::byte* element) {
  if (IsReal(dtype)) return LoadReal(dtype, element);
  const Wide whole = LoadInteger(dtype, element);
  return whole < 0 ? Json(static_cast<int64_t>(whole)) : Json(static_cast<uint64_t>(whole));
}

std::string InMachineOrder(const StoredAttribute& attribute) {
  std::string bytes = attribute.bytes;
  SwapBytes(SwapUnit(attribute.dtype), AsMutableBytes(bytes).data(), std::ssize(bytes));
  return bytes;
}

class VariableSource final : public ChunkedSource {
 public:
  VariableSource(std::shared_ptr<const File> file, const Variable& variable)
      : file_(std::move(file)), variable_(variable) {}

  absl::Status Initialize(const Context& context) {
    std::vector<std::string> labels;
    for (const Index dimension : variable_.dimensions) {
      const std::string& name = file_->header.dimensions[dimension];
      labels.push_back(std::ranges::count(variable_.dimensions, dimension) == 1 ? name : "");
      info_.dimensions.push_back({name});
    }
    IXFORM_ASSIGN_OR_RETURN(info_.domain, IndexDomain::FromShape(variable_.shape, labels));

    const DataType& dtype = variable_.dtype;
    const RankVector<Index> chunks = ChooseChunks(variable_.shape, dtype.item_size());
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(chunks));
    array_ = {.grid = grid.Clip(variable_.shape),
              .dtype = dtype,
              .fill = std::string(dtype.item_size(), '\0'),
              .chunk_bytes = SaturatingProduct(chunks, dtype.item_size()),
              .traits = file_->traits,
              .context = context,
              .caching = Caching::kNever};
    // A gap in the variable is longer in the file, by the other variables in each record.
    if (variable_.record_size != 0)
      array_.traits.merge_gap /= variable_.record_size / variable_.slab_size();
    for (const StoredAttribute& attribute : variable_.attributes) {
      if (attribute.name == "_FillValue" && attribute.dtype == dtype &&
          attribute.bytes.size() == array_.fill.size())
        array_.fill = InMachineOrder(attribute);
    }

    info_.dtype = dtype;
    info_.layout = ChunkLayout{array_.grid};
    info_.format = kFormat;
    info_.location = absl::StrCat(file_->location, "/", variable_.name);
    info_.fill_value = FillValueToJson(array_.fill, dtype, 3);
    info_.attributes = ToAttributes(variable_.attributes);
    info_.notes = {"the variable has no chunks, so those shown are the slabs that it is read in"};
    info_.read_only_reason = "netCDF cannot be written, but it can be copied to Zarr";
    return absl::OkStatus();
  }

  std::string identity() const override {
    return absl::StrCat(file_->identity, "/", variable_.name);
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index /*count*/) const override {
    return std::make_unique<Finder>(*this);
  }

 private:
  class Finder final : public ChunkFinder {
   public:
    explicit Finder(const VariableSource& source) : source_(source) {}

    absl::StatusOr<StoredChunk> Open(IndexSpan chunk, FirstRead first_read) const override {
      return source_.OpenChunk(chunk, first_read);
    }

    std::string Name(IndexSpan /*chunk*/) const override { return source_.info_.location; }

   private:
    const VariableSource& source_;
  };

  // Each chunk opens the file, as one of Zarr does its own: that is one round trip, and never
  // stale.
  absl::StatusOr<StoredChunk> OpenChunk(IndexSpan chunk, FirstRead first_read) const {
    const DataType& dtype = variable_.dtype;
    IXFORM_ASSIGN_OR_RETURN(ChunkFormat format,
                            ChunkFormat::Plain(dtype, array_.grid.ClippedShape(chunk)));
    format.swap_unit = SwapUnit(dtype);
    const ByteRange bytes{
        Dot(array_.grid.ChunkOrigin(chunk), ContiguousStrides(variable_.shape, dtype.item_size())),
        format.decoded_bytes};
    const ByteRange first = first_read(format);
    IXFORM_ASSIGN_OR_RETURN(
        std::unique_ptr<Handle> file,
        file_->open(Place(variable_).Stretch(
            {bytes.offset + first.offset, std::min(first.size, bytes.size - first.offset)})));
    if (!file) return absl::NotFoundError("the file is gone");
    IXFORM_ASSIGN_OR_RETURN(const Place place, FindIn(*file));
    return StoredChunk{std::make_unique<ChunkHandle>(std::move(file), place, bytes),
                       std::make_shared<const ChunkFormat>(std::move(format))};
  }

  // A writer may have added records since, or moved the data to make room for a longer header.
  absl::StatusOr<Place> FindIn(const Handle& file) const {
    if (!file_->version.empty() && file.version() == file_->version) return Place(variable_);
    IXFORM_ASSIGN_OR_RETURN(const Header header, ReadHeader(file));
    if (const Variable* now = header.Find(variable_.name);
        now != nullptr && now->dtype == variable_.dtype) {
      RankVector<Index> shape = now->shape;
      if (now->record_size != 0 && !variable_.shape.empty())
        shape[0] = std::min(shape[0], variable_.shape[0]);
      if (shape == variable_.shape) return Place(*now);
    }
    return DataLoss("the variable has been replaced since it was opened");
  }

  const std::shared_ptr<const File> file_;
  const Variable& variable_;
};

}  // namespace

absl::StatusOr<View> OpenVariable(std::shared_ptr<const File> file, const Variable& variable,
                                  const Context& context) {
  auto source = std::make_shared<VariableSource>(std::move(file), variable);
  IXFORM_RETURN_IF_ERROR(source->Initialize(context));
  return View(std::move(source));
}

Attributes ToAttributes(const std::vector<StoredAttribute>& stored) {
  std::vector<Attribute> attributes;
  for (const StoredAttribute& attribute : stored) {
    std::string bytes = InMachineOrder(attribute);
    if (attribute.dtype.kind() == Kind::kFixedBytes) {
      std::erase(bytes, '\0');
      attributes.push_back({attribute.name, std::move(bytes)});
      continue;
    }
    Json numbers = Json::array();
    for (size_t at = 0; at < bytes.size(); at += attribute.dtype.item_size())
      numbers.push_back(ToNumber(attribute.dtype, &AsBytes(bytes)[at]));
    attributes.push_back(
        {attribute.name, std::move(numbers.size() == 1 ? numbers[0] : numbers), attribute.dtype});
  }
  return Attributes::Of(std::move(attributes));
}

}  // namespace ixform::internal::netcdf
