// The compressors that are always decoded whole, most of them because they end with a checksum.

#include <bzlib.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>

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

absl::Status Damaged() { return DataLoss("the data is damaged or cut short"); }

template <bool kGzip>
class Deflate : public Codec {
 public:
  Deflate(const Json& options, const CodecInput& /*input*/)
      : level_(IntegerOption(options, "level", 1)) {}

  // The wrapper is taken from the data, since z5 stores zlib under the name "gzip".
  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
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

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    constexpr int kZlibDefault = 6;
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

// The .xz and .lzma containers, which describe their own filters.
class Lzma : public Codec {
 public:
  static constexpr int kAlone = 2;
  static constexpr int kRaw = 3;

  Lzma(const Json& options, const CodecInput& /*input*/)
      : format_(IntegerOption(options, "format", 1)),
        preset_(IntegerOption(options, "preset", LZMA_PRESET_DEFAULT)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_auto_decoder(&stream, kMaxChunkBytes, LZMA_CONCATENATED);
    const Index size = Run(stream, result, encoded, decoded.data(), decoded.size());
    if (result == LZMA_STREAM_END) return size;
    return result == LZMA_BUF_ERROR && stream.avail_in > 0 ? DoesNotFit(decoded) : Damaged();
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    return Compress(decoded, [&](char* out, size_t capacity) -> size_t {
      lzma_options_lzma options;
      if (lzma_lzma_preset(&options, preset_) != 0) return 0;
      lzma_stream stream = LZMA_STREAM_INIT;
      lzma_ret result = format_ == kAlone ? lzma_alone_encoder(&stream, &options)
                                          : lzma_easy_encoder(&stream, preset_, LZMA_CHECK_CRC64);
      const Index size = Run(stream, result, decoded, out, capacity);
      return result == LZMA_STREAM_END ? size : 0;
    });
  }

 private:
  static Index Run(lzma_stream& stream, lzma_ret& result, Bytes in, void* out, size_t capacity) {
    stream.next_in = reinterpret_cast<const uint8_t*>(in.data());
    stream.avail_in = in.size();
    stream.next_out = static_cast<uint8_t*>(out);
    stream.avail_out = capacity;
    while (result == LZMA_OK) result = lzma_code(&stream, LZMA_FINISH);
    lzma_end(&stream);
    return static_cast<Index>(capacity - stream.avail_out);
  }

  int format_;
  int preset_;
};

CodecResult MakeLzma(const Json& options, CodecInput& input) {
  if (IntegerOption(options, "format", 1) == Lzma::kRaw)
    return Unsupported("the raw format is not supported");
  return Construct<Lzma>(options, input);
}

}  // namespace

void AddStreamCodecs(CodecTable& table) {
  table["gzip"] = Construct<Deflate<true>>;
  table["zlib"] = Construct<Deflate<false>>;
  table["bz2"] = Construct<Bzip2>;
  table["lz4"] = Construct<Lz4>;
  table["lzma"] = MakeLzma;
}

}  // namespace ixform::internal
