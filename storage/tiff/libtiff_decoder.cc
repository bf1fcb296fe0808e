// The compressions that libtiff decodes. It is given a file of its own in memory, which has the
// layout of one chunk and no pixels, so it never waits for a store and shares nothing.

#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <map>
#include <mutex>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/tiff/decoders.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// A little-endian TIFF whose only strip is such a chunk. The predictor is not libtiff's to undo.
std::string DescribeOneChunk(const Coding& coding) {
  const Layout& layout = coding.layout;
  const Index samples = layout.chunk[kInterleaved];
  const Index rows = layout.is_tiled ? layout.chunk[kDepth] * layout.chunk[kRow] : coding.rows;
  std::map<Tag, std::vector<Index>> fields = {{Tag::kImageWidth, {layout.chunk[kColumn]}},
                                              {Tag::kImageLength, {rows}},
                                              {Tag::kBitsPerSample, {layout.bits}},
                                              {Tag::kCompression, {layout.compression}},
                                              {Tag::kPhotometric, {PHOTOMETRIC_MINISBLACK}},
                                              {Tag::kStripOffsets, {1}},
                                              {Tag::kSamplesPerPixel, {samples}},
                                              {Tag::kRowsPerStrip, {rows}},
                                              {Tag::kStripByteCounts, {1}},
                                              {Tag::kT4Options, {layout.fax_options}},
                                              {Tag::kSampleFormat, {layout.sample_format}},
                                              {Tag::kLercParameters, layout.lerc_parameters}};
  if (samples > 1) {
    // LERC keeps an alpha channel as its mask.
    fields[Tag::kExtraSamples] = std::vector<Index>(samples - 1, EXTRASAMPLE_UNSPECIFIED);
    if (!layout.extra_samples.empty() && layout.extra_samples.back() == EXTRASAMPLE_UNASSALPHA)
      fields[Tag::kExtraSamples].back() = EXTRASAMPLE_UNASSALPHA;
  }
  std::erase_if(fields, [](const auto& field) { return field.second.empty(); });

  const auto put = [](std::string& bytes, Index value, size_t size) {
    bytes.append(reinterpret_cast<const char*>(&value), size);
  };
  std::string file("II*\0\x08\0\0\0", 8);
  std::string lists;
  put(file, std::ssize(fields), 2);
  const Index lists_start = 8 + 2 + 12 * std::ssize(fields) + 4;
  for (const auto& [tag, values] : fields) {
    put(file, static_cast<Index>(tag), 2);
    put(file, TIFF_LONG, 2);
    put(file, std::ssize(values), 4);
    put(file, values.size() == 1 ? values[0] : lists_start + std::ssize(lists), 4);
    for (const Index value : values) put(lists, value, 4);
  }
  put(file, 0, 4);
  return file + lists;
}

// libtiff's state for one thread's decoding.
class LibtiffSession {
 public:
  explicit LibtiffSession(std::string_view file) : file_(file) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    if (options == nullptr) return;
    TIFFOpenOptionsSetErrorHandlerExtR(options, Note, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options, Note, &warning_);
    tiff_ = TIFFClientOpenExt(
        "", "rm", this, Read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, Seek,
        [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return Of(self).file_.size(); },
        nullptr, nullptr, options);
    TIFFOpenOptionsFree(options);
  }
  LibtiffSession(const LibtiffSession&) = delete;
  ~LibtiffSession() {
    if (tiff_ != nullptr) TIFFClose(tiff_);
  }

  absl::Status Decode(Bytes encoded, MutableBytes decoded, bool warnings_fail) {
    if (tiff_ == nullptr) return DataLoss("libtiff refuses the layout: ", error_);
    error_.clear();
    warning_.clear();
    // It changes its input only to reverse the bits, which this file does not ask for.
    const bool is_done =
        TIFFReadFromUserBuffer(tiff_, 0, const_cast<std::byte*>(encoded.data()),
                               std::ssize(encoded), decoded.data(), std::ssize(decoded)) != 0;
    if (is_done && error_.empty() && (!warnings_fail || warning_.empty())) return absl::OkStatus();
    return DataLoss("the data is damaged or cut short: ", error_.empty() ? warning_ : error_);
  }

 private:
  static LibtiffSession& Of(thandle_t self) { return *static_cast<LibtiffSession*>(self); }

  static tmsize_t Read(thandle_t self, void* into, tmsize_t size) {
    LibtiffSession& session = Of(self);
    const size_t count = session.file_.copy(static_cast<char*>(into), size, session.position_);
    session.position_ += count;
    return static_cast<tmsize_t>(count);
  }

  static toff_t Seek(thandle_t self, toff_t offset, int whence) {
    LibtiffSession& session = Of(self);
    if (whence == SEEK_CUR) offset += session.position_;
    if (whence == SEEK_END) offset += session.file_.size();
    return session.position_ = std::min<toff_t>(offset, session.file_.size());
  }

  // Returning 1 keeps libtiff from printing the message.
  [[gnu::format(printf, 4, 0)]] static int Note(TIFF* /*tiff*/, void* into, const char* /*module*/,
                                                const char* format, va_list arguments) {
    char text[200];
    auto& message = *static_cast<std::string*>(into);
    if (message.empty() && std::vsnprintf(text, sizeof text, format, arguments) > 0) message = text;
    return 1;
  }

  const std::string_view file_;
  size_t position_ = 0;
  std::string error_;
  std::string warning_;
  TIFF* tiff_ = nullptr;
};

class LibtiffDecoder final : public Codec {
 public:
  explicit LibtiffDecoder(const Coding& coding)
      : compression_(static_cast<uint16_t>(coding.layout.compression)),
        file_(DescribeOneChunk(coding)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    std::unique_ptr<LibtiffSession> session = TakeIdle();
    if (!session) {
      if (TIFFIsCODECConfigured(compression_) == 0)
        return Unsupported("libtiff was built without this compression");
      session = std::make_unique<LibtiffSession>(file_);
    }
    // The fax decoders only warn of a damaged row, and make it up.
    const bool is_fax = compression_ <= COMPRESSION_CCITTFAX4;
    IXFORM_RETURN_IF_ERROR(session->Decode(encoded, decoded, is_fax));
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(session));
    return std::ssize(decoded);
  }

 private:
  std::unique_ptr<LibtiffSession> TakeIdle() const {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<LibtiffSession> session = std::move(idle_.back());
    idle_.pop_back();
    return session;
  }

  const uint16_t compression_;
  const std::string file_;
  mutable ForkSafeMutex mutex_;
  mutable std::vector<std::unique_ptr<LibtiffSession>> idle_;
};

}  // namespace

std::shared_ptr<const Codec> MakeLibtiffDecoder(const Coding& coding) {
  return std::make_shared<LibtiffDecoder>(coding);
}

}  // namespace ixform::internal::tiff
