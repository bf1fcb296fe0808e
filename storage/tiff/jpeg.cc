// JPEG, straight through libjpeg. libtiff holds a chunk to the subsampling that the tags state,
// which slide scanners get wrong.

#include <csetjmp>
#include <cstdio>

// clang-format off: jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "ixform/storage/tiff/decoders.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

class JpegSession {
 public:
  JpegSession() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = Fail;
    errors_.emit_message = Warn;
  }
  JpegSession(const JpegSession&) = delete;
  ~JpegSession() { jpeg_destroy_decompress(&state_); }

  // libjpeg jumps out of `calls` on an error, so they must hold nothing that has a destructor.
  absl::Status Run(auto&& calls) {
    if (setjmp(failure_) != 0) return DataLoss(message_);  // NOLINT(*-avoid-setjmp-longjmp)
    calls(state_);
    return absl::OkStatus();
  }

  jpeg_decompress_struct& state() { return state_; }

 private:
  [[noreturn]] static void Fail(j_common_ptr state) {
    auto* session = static_cast<JpegSession*>(state->client_data);
    state->err->format_message(state, session->message_);
    std::longjmp(session->failure_, 1);  // NOLINT(*-avoid-setjmp-longjmp)
  }

  // After these warnings libjpeg would make up the rest of the pixels.
  static void Warn(j_common_ptr state, int /*level*/) {
    const int code = state->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC) {
      Fail(state);
    }
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf failure_{};
  char message_[JMSG_LENGTH_MAX] = {};
};

void ReadJpegHeader(jpeg_decompress_struct& state, const void* data, size_t size, bool has_image) {
  jpeg_mem_src(&state, static_cast<const unsigned char*>(data), size);
  jpeg_read_header(&state, has_image ? TRUE : FALSE);
}

void ReadJpegRow(jpeg_decompress_struct& state, std::byte* row) {
#if LIBJPEG_TURBO_VERSION_NUMBER >= 3000000
  if (state.data_precision > 12) {
    auto* samples = reinterpret_cast<J16SAMPROW>(row);
    jpeg16_read_scanlines(&state, &samples, 1);
    return;
  }
  if (state.data_precision > 8) {
    auto* samples = reinterpret_cast<J12SAMPROW>(row);
    jpeg12_read_scanlines(&state, &samples, 1);
    return;
  }
#endif
  auto* samples = reinterpret_cast<JSAMPROW>(row);
  jpeg_read_scanlines(&state, &samples, 1);
}

class JpegDecoder final : public Codec {
 public:
  explicit JpegDecoder(Coding coding) : coding_(std::move(coding)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    const Layout& layout = coding_.layout;
    const std::string& tables = coding_.jpeg_tables;
    JpegSession session;
    IXFORM_RETURN_IF_ERROR(session.Run([&](jpeg_decompress_struct& state) {
      jpeg_create_decompress(&state);
      if (!tables.empty()) ReadJpegHeader(state, tables.data(), tables.size(), false);
      ReadJpegHeader(state, encoded.data(), encoded.size(), true);
    }));
    jpeg_decompress_struct& header = session.state();
    IXFORM_RETURN_IF_ERROR(CheckPicture(coding_, header.image_height, header.image_width,
                                        header.num_components, header.data_precision));
    const Index item_size = coding_.dtype.item_size();
    if (CeilDiv(header.data_precision, 8) != item_size)
      return DataLoss("it has ", header.data_precision, " bits, and not ", layout.bits);
    // Without a JFIF marker libjpeg guesses YCbCr, but then it is the tags that say.
    if (header.num_components == 3 && layout.photometric != kYCbCr && header.saw_JFIF_marker == 0)
      header.jpeg_color_space = JCS_RGB;

    const Index row_bytes = layout.chunk[kColumn] * layout.chunk[kInterleaved] * item_size;
    IXFORM_RETURN_IF_ERROR(session.Run([&](jpeg_decompress_struct& state) {
      jpeg_start_decompress(&state);
      for (Index y = 0; y < coding_.rows; ++y) ReadJpegRow(state, &decoded[y * row_bytes]);
    }));
    return std::ssize(decoded);
  }

 private:
  const Coding coding_;
};

}  // namespace

std::shared_ptr<const Codec> MakeJpegDecoder(const Coding& coding) {
  return std::make_shared<JpegDecoder>(coding);
}

}  // namespace ixform::internal::tiff
