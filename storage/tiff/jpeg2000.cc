// JPEG 2000, through OpenJPEG.

#include <openjpeg.h>

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/tiff/decoders.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

struct Jpeg2000Input {
  static OPJ_SIZE_T Read(void* into, OPJ_SIZE_T size, void* self) {
    auto& input = *static_cast<Jpeg2000Input*>(self);
    const size_t count = input.bytes.copy(static_cast<char*>(into), size, input.position);
    input.position += count;
    return count == 0 ? static_cast<OPJ_SIZE_T>(-1) : count;
  }

  static OPJ_BOOL Seek(OPJ_OFF_T position, void* self) {
    auto& input = *static_cast<Jpeg2000Input*>(self);
    if (position < 0 || position > std::ssize(input.bytes)) return OPJ_FALSE;
    input.position = position;
    return OPJ_TRUE;
  }

  static OPJ_OFF_T Skip(OPJ_OFF_T count, void* self) {
    const auto position = static_cast<OPJ_OFF_T>(static_cast<Jpeg2000Input*>(self)->position);
    return Seek(position + count, self) != OPJ_FALSE ? count : -1;
  }

  std::string_view bytes;
  size_t position = 0;
};

void NoteJpeg2000Error(const char* text, void* into) {
  auto& message = *static_cast<std::string*>(into);
  if (message.empty()) message = absl::StripAsciiWhitespace(text);
}

// A component may have fewer samples than the image has pixels.
int SampleAt(const opj_image_comp_t& component, Index y, Index x) {
  const Index row = std::min<Index>(y / component.dy, component.h - 1);
  const Index column = component.dx == 1 ? x : x / component.dx;
  return component.data[row * component.w + std::min<Index>(column, component.w - 1)];
}

// ITU-T T.800, J.15.
void ToRgb(int bits, int* pixel) {
  const int luma = pixel[0];
  const int blue = pixel[1] - (1 << (bits - 1));
  const int red = pixel[2] - (1 << (bits - 1));
  pixel[0] = luma + static_cast<int>(1.402 * red);
  pixel[1] = luma - static_cast<int>(0.344 * blue + 0.714 * red);
  pixel[2] = luma + static_cast<int>(1.772 * blue);
  for (int c = 0; c < 3; ++c) pixel[c] = std::clamp(pixel[c], 0, (1 << bits) - 1);
}

class Jpeg2000Decoder final : public Codec {
 public:
  explicit Jpeg2000Decoder(Coding coding) : coding_(std::move(coding)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (!IsInteger(coding_.dtype) || coding_.dtype.item_size() > 4)
      return Unsupported("it cannot hold ", coding_.dtype.name());
    Jpeg2000Input input{AsText(encoded)};
    const bool is_bare = input.bytes.starts_with("\xff\x4f");
    opj_codec_t* codec = opj_create_decompress(is_bare ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
    opj_stream_t* stream = opj_stream_create(size_t{16} << 10, OPJ_TRUE);
    opj_image_t* image = nullptr;
    const absl::Cleanup destroy = [&] {
      opj_image_destroy(image);
      opj_stream_destroy(stream);
      opj_destroy_codec(codec);
    };
    if (codec == nullptr || stream == nullptr) return TooLarge("out of memory");
    opj_stream_set_user_data(stream, &input, nullptr);
    opj_stream_set_user_data_length(stream, encoded.size());
    opj_stream_set_read_function(stream, Jpeg2000Input::Read);
    opj_stream_set_seek_function(stream, Jpeg2000Input::Seek);
    opj_stream_set_skip_function(stream, Jpeg2000Input::Skip);
    std::string error;
    opj_set_error_handler(codec, NoteJpeg2000Error, &error);
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);

    const auto damaged = [&] { return DataLoss("the data is damaged or cut short: ", error); };
    if (!opj_setup_decoder(codec, &parameters) || !opj_read_header(stream, codec, &image))
      return damaged();
    // Before, to bound the memory, and after, since a palette adds components.
    IXFORM_RETURN_IF_ERROR(Check(*image));
    if (!opj_decode(codec, stream, image)) return damaged();
    IXFORM_RETURN_IF_ERROR(Check(*image));
    for (const opj_image_comp_t& component : absl::MakeSpan(image->comps, image->numcomps)) {
      if (component.data == nullptr || component.w == 0 || component.h == 0) return damaged();
    }
    Interleave(*image, decoded.data());
    return std::ssize(decoded);
  }

 private:
  absl::Status Check(const opj_image_t& image) const {
    return CheckPicture(coding_, image.y1 - image.y0, image.x1 - image.x0, image.numcomps,
                        image.comps[0].prec);
  }

  void Interleave(const opj_image_t& image, std::byte* into) const {
    const Index samples = image.numcomps;
    const Index item_size = coding_.dtype.item_size();
    const auto bits = static_cast<int>(image.comps[0].prec);
    // Aperio's bare streams name no colour space, but only chroma is ever subsampled.
    const bool is_ycc = samples == 3 && bits <= 16 &&
                        (image.color_space == OPJ_CLRSPC_SYCC || image.comps[1].dx > 1);
    std::vector<int> pixel(samples);
    for (Index y = 0; y < coding_.rows; ++y) {
      std::byte* to = into + y * coding_.layout.chunk[kColumn] * samples * item_size;
      for (Index x = 0; x < coding_.columns; ++x) {
        for (Index c = 0; c < samples; ++c) pixel[c] = SampleAt(image.comps[c], y, x);
        if (is_ycc) ToRgb(bits, pixel.data());
        for (const int& sample : pixel)
          to = std::copy_n(reinterpret_cast<const std::byte*>(&sample), item_size, to);
      }
    }
  }

  const Coding coding_;
};

}  // namespace

std::shared_ptr<const Codec> MakeJpeg2000Decoder(const Coding& coding) {
  return std::make_shared<Jpeg2000Decoder>(coding);
}

}  // namespace ixform::internal::tiff
