// Codecs that only move bytes around.

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/scatter/kernels.h"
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

CodecResult MakeShuffle(const Json& options, CodecInput& input) {
  // numcodecs' default is 4. netCDF-C writes 0 for the item size.
  const Json& option = Member(options, "elementsize");
  const std::optional<Wide> given = option.is_null() ? 4 : ToInteger(option);
  if (!given || *given < 0 || !FitsIndex(*given))
    return InvalidArgument("\"elementsize\" is ", Brief(option), ", not a size");
  const Index size = *given == 0 ? input.dtype.item_size() : static_cast<Index>(*given);
  return std::make_shared<Rearrangement>([size](Bytes from, std::byte* to, bool decode) {
    const Index count = static_cast<Index>(from.size()) / size;
    if (count > 0) (decode ? Unshuffle : Shuffle)(size, count, from.data(), to);
    std::ranges::copy(from.subspan(count * size), to + count * size);
    return absl::OkStatus();
  });
}

}  // namespace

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

void AddByteFilters(CodecTable& table) { table["shuffle"] = MakeShuffle; }

}  // namespace ixform::internal
