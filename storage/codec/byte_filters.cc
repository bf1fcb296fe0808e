// Codecs that only move bytes or bits around.

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/codec/shuffled.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/transfer.h"

namespace ixform::internal {
namespace {

class Rearrangement : public Codec {
 public:
  using Move = std::function<absl::Status(Bytes from, std::byte* to, bool decode)>;

  explicit Rearrangement(Move move) : move_(std::move(move)) {}

  std::optional<Index> EncodedSize(Index decoded_size) const override { return decoded_size; }

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() > decoded.size()) return DoesNotFit(decoded);
    IXFORM_RETURN_IF_ERROR(move_(encoded, decoded.data(), true));
    return static_cast<Index>(encoded.size());
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    std::string encoded(decoded.size(), '\0');
    IXFORM_RETURN_IF_ERROR(move_(decoded, AsMutableBytes(encoded).data(), false));
    return encoded;
  }

 private:
  Move move_;
};

class ByteShuffle : public Rearrangement {
 public:
  explicit ByteShuffle(Index size)
      : Rearrangement([size](Bytes from, std::byte* to, bool decode) {
          const Index count = std::ssize(from) / size;
          if (count > 0) (decode ? Unshuffle : Shuffle)(size, count, from.data(), to);
          std::ranges::copy(from.subspan(count * size), to + count * size);
          return absl::OkStatus();
        }),
        item_size_(size) {}

  absl::StatusOr<bool> DecodeParts(const Handle& stored, Index decoded_size,
                                   absl::Span<const ReadRequest> parts) const override {
    if (stored.size() != decoded_size) return false;
    Buffer scratch;
    IXFORM_ASSIGN_OR_RETURN(const Bytes encoded, ReadAll(stored, scratch));
    const ShuffledBytes shuffled = ShuffledBytes::Of(encoded, item_size_);
    for (const auto& [offset, into] : parts) shuffled.CopyOut(offset, into);
    return true;
  }

 private:
  Index item_size_;
};

CodecResult MakeShuffle(const Json& options, CodecInput& input) {
  // The default is numcodecs' 4 in v2, and the item size in v3. netCDF-C writes 0 for that.
  const int fallback = input.zarr_format == 3 ? 0 : 4;
  const Json& option = Member(options, "elementsize");
  const std::optional<Wide> given = option.is_null() ? fallback : ToInteger(option);
  if (!given || *given < 0 || !FitsIndex(*given))
    return InvalidArgument("\"elementsize\" is ", Brief(option), ", not a size");
  const Index size = *given == 0 ? input.dtype.item_size() : static_cast<Index>(*given);
  return std::make_shared<ByteShuffle>(size);
}

absl::Status CompleteShuffle(Json& options, const CodecInput& input) {
  const Index item_size = input.dtype.item_size();
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"elementsize", item_size}}, options));
  if (options["elementsize"] == 0) options["elementsize"] = item_size;
  const Index size = options["elementsize"];
  // numcodecs refuses a chunk with bytes left over.
  if (size > 0 && SaturatingProduct(input.shape, item_size) % size == 0) return absl::OkStatus();
  return InvalidArgument("an \"elementsize\" of ", size, " may not divide the bytes of a chunk");
}

void ShuffleFromHdf5(absl::Span<const unsigned> parameters, Json& options) {
  options["elementsize"] = parameters.empty() ? 0 : parameters[0];
}

// One byte with the number of unused bits, then the booleans from each byte's highest bit down.
class PackBits : public Codec {
 public:
  std::optional<Index> EncodedSize(Index decoded_size) const override {
    return 1 + CeilDiv<Index>(decoded_size, 8);
  }

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.empty()) return Damaged();
    const auto unused = static_cast<Index>(encoded[0]);
    const Index count = 8 * (std::ssize(encoded) - 1) - unused;
    if (unused > 7 || count < 0) return Damaged();
    if (count > std::ssize(decoded)) return DoesNotFit(decoded);
    for (Index i = 0; i < count; ++i) decoded[i] = encoded[1 + i / 8] >> (7 - i % 8) & std::byte{1};
    return count;
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    std::string text(1 + CeilDiv<size_t>(decoded.size(), 8), '\0');
    const MutableBytes encoded = AsMutableBytes(text);
    encoded[0] = static_cast<std::byte>((8 - decoded.size() % 8) % 8);
    for (size_t i = 0; i < decoded.size(); ++i) {
      if (decoded[i] != std::byte{0}) encoded[1 + i / 8] |= std::byte{0x80} >> i % 8;
    }
    return text;
  }
};

CodecResult MakePackBits(const Json& /*options*/, CodecInput& input) {
  const Index bytes = SaturatingProduct(input.shape, input.dtype.item_size());
  input.dtype = DataType::Of<uint8_t>();
  input.shape = {1 + bytes / 8 + (bytes % 8 != 0 ? 1 : 0)};
  return std::make_shared<PackBits>();
}

// Zarr v3 has a codec of this name too, which orders the bits the other way.
CodecResult MakePackBitsOfV2(const Json& options, CodecInput& input) {
  if (input.zarr_format == 3) return Unsupported("only \"numcodecs.packbits\" is supported");
  return MakePackBits(options, input);
}

absl::Status CompletePackBits(Json& options, const CodecInput& input) {
  if (input.dtype != DataType::Of<bool>())
    return InvalidArgument("it needs bool, not ", input.dtype.name());
  return ApplyDefaults(Json::object(), options);
}

class RecordPacking : public Codec {
 public:
  RecordPacking(const DataType& in_memory, const DataType& stored)
      : memory_size_(in_memory.item_size()),
        stored_size_(stored.item_size()),
        pack_(in_memory, stored),
        unpack_(stored, in_memory) {}

  std::optional<Index> EncodedSize(Index decoded_size) const override {
    return decoded_size / memory_size_ * stored_size_;
  }

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (std::ssize(encoded) % stored_size_ != 0) return Damaged();
    const Index count = std::ssize(encoded) / stored_size_;
    if (count > std::ssize(decoded) / memory_size_) return DoesNotFit(decoded);
    unpack_.Move(count, encoded.data(), decoded.data());
    return count * memory_size_;
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    const Index count = std::ssize(decoded) / memory_size_;
    std::string encoded(count * stored_size_, '\0');
    pack_.Move(count, decoded.data(), AsMutableBytes(encoded).data());
    return encoded;
  }

 private:
  Index memory_size_;
  Index stored_size_;
  RecordMover pack_;
  RecordMover unpack_;
};

}  // namespace

std::shared_ptr<const Codec> MakeRecordPacking(const DataType& in_memory, const DataType& stored) {
  return std::make_shared<RecordPacking>(in_memory, stored);
}

std::shared_ptr<const Codec> MakeByteSwap(int unit) {
  return std::make_shared<Rearrangement>([unit](Bytes from, std::byte* to, bool /*decode*/) {
    std::ranges::copy(from, to);
    SwapBytes(unit, to, static_cast<Index>(from.size()));
    return absl::OkStatus();
  });
}

std::shared_ptr<const Codec> MakeTranspose(const CodecInput& input, absl::Span<const int> order) {
  const RankVector<Index> strides = ContiguousStrides(input.shape, input.dtype.item_size());
  ArrayRef decoded{input.dtype};
  for (const int d : order) {
    decoded.shape.push_back(input.shape[d]);
    decoded.byte_strides.push_back(strides[d]);
  }
  return std::make_shared<Rearrangement>([decoded](Bytes from, std::byte* to, bool decode) {
    if (static_cast<Index>(from.size()) != Product(decoded.shape, decoded.dtype.item_size())) {
      return DataLoss("the chunk has the wrong size");
    }
    const RankVector<Index> encoded = ContiguousStrides(decoded.shape, decoded.dtype.item_size());
    return CopyArray(
        {decoded.dtype, from.data(), decoded.shape, decode ? encoded : decoded.byte_strides},
        {decoded.dtype, to, decoded.shape, decode ? decoded.byte_strides : encoded});
  });
}

void AddByteFilters(CodecTable& table) {
  table["shuffle"] = {.factory = MakeShuffle,
                      .kind = CodecKind::kBytesToBytes,
                      .complete_options = CompleteShuffle,
                      .zarr3_name = "numcodecs.shuffle",
                      .hdf5_filter = 2,
                      .hdf5_options = ShuffleFromHdf5,
                      .element_options = {"elementsize"}};
  table["numcodecs.packbits"] = {.factory = MakePackBits,
                                 .kind = CodecKind::kArrayToArray,
                                 .complete_options = CompletePackBits,
                                 .zarr3_name = "numcodecs.packbits"};
  table["packbits"] = table["numcodecs.packbits"];
  table["packbits"].factory = MakePackBitsOfV2;
}

}  // namespace ixform::internal
