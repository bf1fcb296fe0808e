#define ZSTD_STATIC_LINKING_ONLY  // For the frame header and the stable output buffer.
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/store/handles.h"

namespace ixform::internal {
namespace {

ZSTD_DCtx* FreshDecoder() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decoder(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!decoder) throw std::bad_alloc();
  ZSTD_DCtx_reset(decoder.get(), ZSTD_reset_session_and_parameters);
  return decoder.get();
}

// An encoder has megabytes of tables, so threads share them, and there are only as many as were in
// use at once. It takes no lock, which a fork could leave held.
class BorrowedEncoder {
 public:
  BorrowedEncoder() {
    for (std::atomic<ZSTD_CCtx*>& slot : idle_) {
      encoder_ = slot.exchange(nullptr);
      if (encoder_ != nullptr) return;
    }
    encoder_ = ZSTD_createCCtx();
    if (encoder_ == nullptr) throw std::bad_alloc();
  }
  BorrowedEncoder(const BorrowedEncoder&) = delete;
  BorrowedEncoder& operator=(const BorrowedEncoder&) = delete;

  ~BorrowedEncoder() {
    for (std::atomic<ZSTD_CCtx*>& slot : idle_) {
      if (ZSTD_CCtx* none = nullptr; slot.compare_exchange_strong(none, encoder_)) return;
    }
    ZSTD_freeCCtx(encoder_);
  }

  ZSTD_CCtx* get() const { return encoder_; }

 private:
  static inline std::array<std::atomic<ZSTD_CCtx*>, 256> idle_ = {};

  ZSTD_CCtx* encoder_ = nullptr;
};

class Zstd : public Codec {
 public:
  Zstd(const Json& options, const CodecInput& input)
      : level_(IntegerOption(options, "level", 0)),
        checksum_(IntegerOption(options, "checksum", input.zarr_format == 2 ? 1 : 0)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    return DecodeZstd(encoded, decoded);
  }

  // Stops after the block that holds the last needed byte.
  absl::StatusOr<bool> DecodeParts(const Handle& stored, Index decoded_size,
                                   absl::Span<const ReadRequest> parts) const override {
    const size_t wanted = parts.back().offset + parts.back().into.size();
    if (CeilDiv<size_t>(wanted, ZSTD_BLOCKSIZE_MAX) >=
        CeilDiv<size_t>(decoded_size, ZSTD_BLOCKSIZE_MAX))
      return false;
    Buffer scratch;
    IXFORM_ASSIGN_OR_RETURN(const Bytes encoded, ReadAll(stored, scratch));
    const Buffer decoded(decoded_size);
    IXFORM_ASSIGN_OR_RETURN(const bool fits, DecodeUpTo(wanted, encoded, decoded.span()));
    if (fits) IXFORM_RETURN_IF_ERROR(MemoryHandle(decoded.span()).Read(parts));
    return fits;
  }

  // A frame's own checksum is of the decoded bytes, and so stays for its readers to verify.
  bool LooksWhole(Bytes encoded, Index decoded_size) const override {
    ZSTD_frameHeader header;
    return ZSTD_getFrameHeader(&header, encoded.data(), encoded.size()) == 0 &&
           header.frameType == ZSTD_frame && header.frameContentSize == uint64_t(decoded_size) &&
           (checksum_ == 0 || header.checksumFlag != 0) &&
           ZSTD_findFrameCompressedSize(encoded.data(), encoded.size()) == encoded.size();
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    const BorrowedEncoder borrowed;
    ZSTD_CCtx* encoder = borrowed.get();
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_compressionLevel, level_);
    ZSTD_CCtx_setParameter(encoder, ZSTD_c_checksumFlag, checksum_);
    const Buffer out(static_cast<Index>(ZSTD_compressBound(decoded.size())));
    const size_t size =
        ZSTD_compress2(encoder, out.data(), out.span().size(), decoded.data(), decoded.size());
    if (ZSTD_isError(size) != 0) return InvalidArgument(ZSTD_getErrorName(size));
    return std::string(AsText(out.span().first(size)));
  }

 private:
  // False if the data has another size than `decoded`.
  absl::StatusOr<bool> DecodeUpTo(size_t wanted, Bytes encoded, MutableBytes decoded) const {
    // Only one whole frame of the right size, with no checksum to verify, may be left unfinished.
    ZSTD_frameHeader header;
    if (ZSTD_getFrameHeader(&header, encoded.data(), encoded.size()) != 0 ||
        header.checksumFlag != 0 || header.frameContentSize != decoded.size() ||
        ZSTD_findFrameCompressedSize(encoded.data(), encoded.size()) != encoded.size()) {
      IXFORM_ASSIGN_OR_RETURN(const Index size, Decode(encoded, decoded));
      return size == static_cast<Index>(decoded.size());
    }
    ZSTD_DCtx* decoder = FreshDecoder();
    ZSTD_DCtx_setParameter(decoder, ZSTD_d_stableOutBuffer, 1);
    ZSTD_DCtx_setParameter(decoder, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
    ZSTD_outBuffer out{decoded.data(), decoded.size(), 0};
    ZSTD_inBuffer in{encoded.data(), header.headerSize, 0};
    while (out.pos < wanted) {
      // It returns the length of the next block, so feeding just that decodes one at a time.
      const size_t next = ZSTD_decompressStream(decoder, &out, &in);
      if (ZSTD_isError(next) != 0) return DataLoss(ZSTD_getErrorName(next));
      if (out.pos < wanted && in.size == encoded.size()) return DataLoss("the frame ends early");
      in.size = std::min(encoded.size(), in.size + std::max<size_t>(next, 1));
    }
    return true;
  }

  int level_;
  int checksum_;
};

absl::Status CompleteZstdOptions(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"level", 0}, {"checksum", false}}, options));
  // The library takes any level as the nearest that it has, but other readers refuse those.
  options["level"] = std::clamp(options["level"].get<int>(), ZSTD_minCLevel(), ZSTD_maxCLevel());
  // Some readers of v2 refuse this option, and all verify a checksum that they find in a frame. So
  // there it goes unsaid, and is on.
  if (input.zarr_format == 2) options.erase("checksum");
  return absl::OkStatus();
}

// The level may be negative.
void ZstdOptionsFromHdf5(absl::Span<const unsigned> parameters, Json& options) {
  if (!parameters.empty()) options["level"] = static_cast<int>(parameters[0]);
}

}  // namespace

absl::StatusOr<Index> DecodeZstd(Bytes encoded, MutableBytes decoded) {
  const size_t size = ZSTD_decompressDCtx(FreshDecoder(), decoded.data(), decoded.size(),
                                          encoded.data(), encoded.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return DoesNotFit(decoded);
  if (ZSTD_isError(size) != 0) return DataLoss(ZSTD_getErrorName(size));
  return static_cast<Index>(size);
}

const std::string_view kDefaultCompressor = "zstd";

void AddZstd(CodecTable& table) {
  table[std::string(kDefaultCompressor)] = {.factory = Construct<Zstd>,
                                            .kind = CodecKind::kBytesToBytes,
                                            .complete_options = CompleteZstdOptions,
                                            .hdf5_filter = 32015,
                                            .hdf5_options = ZstdOptionsFromHdf5,
                                            .checksum_option = "checksum"};
}

}  // namespace ixform::internal
