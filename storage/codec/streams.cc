// The compressors that are always decoded whole, most of them because they end with a checksum.

#include <bzlib.h>
#include <libdeflate.h>
#include <lz4.h>

#include <algorithm>
#include <climits>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"

namespace ixform::internal {
namespace {

// Calls compress(out, capacity), which returns the length or 0 on failure.
absl::StatusOr<std::string> Compress(Bytes decoded, auto&& compress) {
  const Buffer out(MaxEncodedBytes(static_cast<Index>(decoded.size())));
  const size_t size = compress(reinterpret_cast<char*>(out.data()), out.span().size());
  if (size == 0)
    return InvalidArgument("cannot encode a chunk of ", decoded.size(),
                           " bytes with these options");
  return std::string(AsText(out.span().first(size)));
}

constexpr int kZlibDefault = 6;

template <bool kGzip>
class Deflate : public Codec {
 public:
  Deflate(const Json& options, const CodecInput& /*input*/)
      : level_(IntegerOption(options, "level", 1)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    return DecodeDeflate(encoded, decoded);
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    libdeflate_compressor* encoder =
        libdeflate_alloc_compressor(level_ == -1 ? kZlibDefault : level_);
    if (encoder == nullptr) return InvalidArgument("the level ", level_, " is not supported");
    const absl::Cleanup free = [encoder] { libdeflate_free_compressor(encoder); };
    return Compress(decoded, [&](char* out, size_t capacity) {
      return (kGzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
          encoder, decoded.data(), decoded.size(), out, capacity);
    });
  }

 private:
  int level_;
};

class Bzip2 : public Codec {
 public:
  Bzip2(const Json& options, const CodecInput& /*input*/)
      : level_(IntegerOption(options, "level", 1)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    unsigned size = Clamp(decoded.size());
    const int result = BZ2_bzBuffToBuffDecompress(reinterpret_cast<char*>(decoded.data()), &size,
                                                  Unconst(encoded), Clamp(encoded.size()), 0, 0);
    if (result == BZ_OUTBUFF_FULL) return DoesNotFit(decoded);
    if (result != BZ_OK) return Damaged();
    return size;
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    return Compress(decoded, [&](char* out, size_t capacity) {
      unsigned size = Clamp(capacity);
      return decoded.size() <= UINT_MAX &&
                     BZ2_bzBuffToBuffCompress(out, &size, Unconst(decoded), Clamp(decoded.size()),
                                              level_, 0, 0) == BZ_OK
                 ? size
                 : 0;
    });
  }

 private:
  static unsigned Clamp(size_t size) {
    return static_cast<unsigned>(std::min<size_t>(size, UINT_MAX));
  }
  static char* Unconst(Bytes bytes) { return const_cast<char*>(AsText(bytes).data()); }

  int level_;
};

// numcodecs' framing: the decoded length in four bytes, then one block.
class Lz4 : public Codec {
 public:
  Lz4(const Json& options, const CodecInput& /*input*/)
      : acceleration_(IntegerOption(options, "acceleration", 1)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() < 4 || encoded.size() > INT_MAX) return Damaged();
    const auto size = Load<int32_t>(encoded.data());
    if (size > static_cast<Index>(decoded.size())) return DoesNotFit(decoded);
    if (size < 0 ||
        LZ4_decompress_safe(AsText(encoded).data() + 4, reinterpret_cast<char*>(decoded.data()),
                            static_cast<int>(encoded.size() - 4), size) != size) {
      return Damaged();
    }
    return size;
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    return Compress(decoded, [&](char* out, size_t /*capacity*/) {
      if (decoded.size() > LZ4_MAX_INPUT_SIZE) return 0;
      const auto size = static_cast<int32_t>(decoded.size());
      std::memcpy(out, &size, 4);
      return 4 + LZ4_compress_fast(reinterpret_cast<const char*>(decoded.data()), out + 4, size,
                                   LZ4_compressBound(size), acceleration_);
    });
  }

 private:
  int acceleration_;
};

absl::Status CompleteDeflate(Json& options, const CodecInput& /*input*/) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"level", 5}}, options));
  IXFORM_RETURN_IF_ERROR(CheckRange(options, "level", -1, 12));
  // Other readers know only zlib's levels, from 0 to 9.
  const int level = options["level"];
  options["level"] = level == -1 ? kZlibDefault : std::min(level, 9);
  return absl::OkStatus();
}

absl::Status CompleteBzip2(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"level", 5}}, options));
  IXFORM_RETURN_IF_ERROR(CheckRange(options, "level", 1, 9));
  return CheckChunkSize(input, UINT_MAX);
}

void LevelFromHdf5(absl::Span<const unsigned> parameters, Json& options) {
  if (!parameters.empty()) options["level"] = parameters[0];
}

absl::Status CompleteLz4(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"acceleration", 1}}, options));
  return CheckChunkSize(input, LZ4_MAX_INPUT_SIZE);
}

}  // namespace

// The wrapper is taken from the data, since z5 stores zlib under the name "gzip".
absl::StatusOr<Index> DecodeDeflate(Bytes encoded, MutableBytes decoded) {
  thread_local const std::unique_ptr<libdeflate_decompressor,
                                     decltype(&libdeflate_free_decompressor)>
      decoder(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decoder) return TooLarge("out of memory");
  const auto is_gzip = [&] { return AsText(encoded).starts_with("\x1f\x8b"); };
  size_t total = 0;
  do {
    size_t used = 0;
    size_t made = 0;
    const libdeflate_result result =
        (is_gzip() ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
            decoder.get(), encoded.data(), encoded.size(), decoded.data() + total,
            decoded.size() - total, &used, &made);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return DoesNotFit(decoded);
    if (result != LIBDEFLATE_SUCCESS) return Damaged();
    encoded.remove_prefix(used);
    total += made;
  } while (is_gzip());  // A gzip file may have several members.
  return static_cast<Index>(total);
}

void AddStreamCodecs(CodecTable& table) {
  table["gzip"] = {.factory = Construct<Deflate<true>>,
                   .kind = CodecKind::kBytesToBytes,
                   .complete_options = CompleteDeflate};
  table["zlib"] = {.factory = Construct<Deflate<false>>,
                   .kind = CodecKind::kBytesToBytes,
                   .complete_options = CompleteDeflate,
                   .zarr3_name = "numcodecs.zlib",
                   .hdf5_filter = 1,
                   .hdf5_options = LevelFromHdf5};
  table["bz2"] = {.factory = Construct<Bzip2>,
                  .kind = CodecKind::kBytesToBytes,
                  .complete_options = CompleteBzip2,
                  .zarr3_name = "numcodecs.bz2",
                  .hdf5_filter = 307,
                  .hdf5_options = LevelFromHdf5};
  table["lz4"] = {.factory = Construct<Lz4>,
                  .kind = CodecKind::kBytesToBytes,
                  .complete_options = CompleteLz4,
                  .zarr3_name = "numcodecs.lz4"};
}

}  // namespace ixform::internal
