#include "ixform/storage/tiff/decoders.h"

#include <tiffio.h>

#include <algorithm>

#include "ixform/storage/base/limits.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/tiff/samples.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

enum class Method : std::uint8_t {
  kNone,
  kRows,          // One that stops once its output is full.
  kBytesCodec,    // A codec of the context, which gives packed samples.
  kPictureCodec,  // One that gives elements.
  kJpeg,
  kJpeg2000,
};

struct Compression {
  Index number;
  std::string_view name;
  Method method;
  std::string_view codec = {};
};

constexpr Compression kCompressions[] = {
    {kUncompressed, "none", Method::kNone},
    {2, "ccittrle", Method::kRows},
    {3, "ccittfax3", Method::kRows},
    {4, "ccittfax4", Method::kRows},
    {5, "lzw", Method::kRows},
    {6, "jpeg", Method::kJpeg},
    {7, "jpeg", Method::kJpeg},
    {8, "zlib", Method::kBytesCodec, "zlib"},
    {32773, "packbits", Method::kRows},
    {32946, "zlib", Method::kBytesCodec, "zlib"},
    {33003, "jpeg2000", Method::kJpeg2000},
    {33004, "jpeg2000", Method::kJpeg2000},
    {33005, "jpeg2000", Method::kJpeg2000},
    {33007, "jpeg", Method::kJpeg},
    {34712, "jpeg2000", Method::kJpeg2000},
    {34887, "lerc", Method::kRows},
    {34892, "jpeg", Method::kJpeg},
    {34925, "lzma", Method::kBytesCodec, "lzma"},
    {34926, "zstd", Method::kBytesCodec, "zstd"},
    {34933, "png", Method::kPictureCodec, "imagecodecs_png"},
    {34934, "jpegxr", Method::kPictureCodec, "imagecodecs_jpegxr"},
    {50000, "zstd", Method::kBytesCodec, "zstd"},
    {50001, "webp", Method::kRows},
    {50002, "jpegxl", Method::kPictureCodec, "imagecodecs_jpegxl"},
    {52546, "jpegxl", Method::kPictureCodec, "imagecodecs_jpegxl"},
};

const Compression* FindCompression(Index number) {
  const auto* found = std::ranges::find(kCompressions, number, &Compression::number);
  return found == std::end(kCompressions) ? nullptr : found;
}

absl::Status TooShort(Index made, Index needed) {
  return DataLoss("it decodes to ", made, " bytes, but its shape needs ", needed);
}

// Decompresses, unpacks, and undoes the predictor.
class SampleDecoder final : public Codec {
 public:
  SampleDecoder(Coding coding, Method method, std::shared_ptr<const Codec> decompressor)
      : coding_(std::move(coding)),
        layout_(coding_.layout),
        method_(method),
        decompressor_(std::move(decompressor)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    const Index needed = coding_.rows * layout_.RowBytes();
    Buffer reversed;
    if (layout_.is_bit_reversed) {
      reversed = Buffer(std::ssize(encoded));
      std::ranges::copy(encoded, reversed.data());
      TIFFReverseBits(reinterpret_cast<uint8_t*>(reversed.data()), std::ssize(encoded));
      encoded = reversed.span();
    }
    Buffer scratch;
    IXFORM_ASSIGN_OR_RETURN(const Bytes packed, Decompress(encoded, decoded, scratch));
    if (std::ssize(packed) < needed) return TooShort(std::ssize(packed), needed);
    RestoreSamples(layout_, coding_.dtype, coding_.rows, packed.data(), decoded.data());
    return std::ssize(decoded);
  }

 private:
  // The result lies in `decoded` where that spares a copy.
  absl::StatusOr<Bytes> Decompress(Bytes encoded, MutableBytes decoded, Buffer& scratch) const {
    if (method_ == Method::kNone) return encoded;
    const Index rows =
        method_ == Method::kRows ? coding_.rows : layout_.chunk[kDepth] * layout_.chunk[kRow];
    const Index size = rows * layout_.RowBytes();
    if (!RestoresInPlace(layout_, coding_.dtype)) scratch = Buffer(size);
    MutableBytes room = scratch.data() == nullptr ? decoded.first(size) : scratch.span();
    absl::StatusOr<Index> made = decompressor_->Decode(encoded, room);
    // Some writers pad the only strip to a round number of rows.
    if (absl::IsOutOfRange(made.status())) {
      scratch = Buffer(MaxEncodedBytes(size));
      room = scratch.span();
      made = decompressor_->Decode(encoded, room);
    }
    if (!made.ok()) return made.status();
    return room.first(*made);
  }

  const Coding coding_;
  const Layout& layout_;
  const Method method_;
  const std::shared_ptr<const Codec> decompressor_;
};

// A picture may end with the image's last row.
class PictureDecoder final : public Codec {
 public:
  PictureDecoder(const Coding& coding, std::shared_ptr<const Codec> codec)
      : needed_(coding.rows * coding.layout.chunk[kColumn] * coding.layout.chunk[kInterleaved] *
                coding.dtype.item_size()),
        codec_(std::move(codec)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    IXFORM_ASSIGN_OR_RETURN(const Index made, codec_->Decode(encoded, decoded));
    if (made != needed_ && made != std::ssize(decoded)) return TooShort(made, needed_);
    return std::ssize(decoded);
  }

 private:
  const Index needed_;
  const std::shared_ptr<const Codec> codec_;
};

CodecResult TryToMakeDecoder(const Coding& coding, const Context& context) {
  const Layout& layout = coding.layout;
  const Compression* compression = FindCompression(layout.compression);
  if (compression == nullptr) return Unsupported("this compression is not supported");
  const Method method = compression->method;
  if (method == Method::kJpeg) return MakeJpegDecoder(coding);
  if (method == Method::kJpeg2000) return MakeJpeg2000Decoder(coding);

  std::shared_ptr<const Codec> inner;
  if (method == Method::kRows) {
    const bool is_lzw = layout.compression == COMPRESSION_LZW;
    inner = is_lzw ? MakeLzwDecoder(coding) : MakeLibtiffDecoder(coding);
  }
  if (!compression->codec.empty()) {
    CodecInput input{coding.dtype, {layout.chunk.begin() + kRow, layout.chunk.end()}, false, 2};
    IXFORM_ASSIGN_OR_RETURN(const MadeCodec made,
                            MakeZarrCodec(context, compression->codec, Json::object(), input));
    inner = made.codec;
  }
  if (method == Method::kPictureCodec) return std::make_shared<PictureDecoder>(coding, inner);
  IXFORM_RETURN_IF_ERROR(CheckSamples(layout, coding.dtype));
  return std::make_shared<SampleDecoder>(coding, method, inner);
}

}  // namespace

std::string CompressionName(Index compression) {
  const Compression* found = FindCompression(compression);
  return found != nullptr ? std::string(found->name) : absl::StrCat("compression ", compression);
}

bool IsRaw(const Layout& layout, const DataType& dtype) {
  return layout.compression == kUncompressed && !layout.is_bit_reversed && !layout.is_subsampled &&
         layout.bits == 8 * dtype.item_size();
}

std::shared_ptr<const Codec> MakeDecoder(const Coding& coding, const Context& context) {
  const CodecResult decoder = TryToMakeDecoder(coding, context);
  return decoder.ok() ? *decoder : MakeMissingCodec(decoder.status());
}

absl::Status CheckPicture(const Coding& coding, Index rows, Index columns, Index samples,
                          Index bits) {
  const PageShape& chunk = coding.layout.chunk;
  // Strips of JPEG may be padded to whole blocks.
  const Index most_rows = chunk[kDepth] * chunk[kRow] + 1024;
  if (rows >= coding.rows && rows <= most_rows && columns >= coding.columns &&
      columns <= chunk[kColumn] && samples == chunk[kInterleaved] &&
      CeilDiv<Index>(bits, 8) <= coding.dtype.item_size()) {
    return absl::OkStatus();
  }
  return DataLoss("it holds ", rows, " by ", columns, " pixels of ", samples, " samples with ",
                  bits, " bits, but its shape needs ", coding.rows, " by ", coding.columns, " of ",
                  chunk[kInterleaved], " with ", coding.layout.bits);
}

}  // namespace ixform::internal::tiff
