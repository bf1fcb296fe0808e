// LZMA, with the options of Python's module, which numcodecs stores.

#include <lzma.h>

#include <algorithm>
#include <array>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/codec/builtin.h"

namespace ixform::internal {
namespace {

// The first two containers describe their own filters.
constexpr int kXz = 1;
constexpr int kAlone = 2;
constexpr int kRaw = 3;

constexpr int kDefaultCheck = -1;

// Some options use all 32 bits.
uint32_t UnsignedOption(const Json& options, std::string_view key, uint32_t fallback) {
  return static_cast<uint32_t>(ToInteger(Member(options, key)).value_or(fallback));
}

// liblzma's list of filters, and the options that it points at.
class Filters {
 public:
  Filters() = default;
  Filters(const Filters&) = delete;
  Filters& operator=(const Filters&) = delete;

  // False if the options are not valid.
  bool Read(const Json& options, int format) {
    Json listed = Member(options, "filters");
    if (listed.is_null()) {
      listed.push_back({{"id", format == kAlone ? LZMA_FILTER_LZMA1 : LZMA_FILTER_LZMA2},
                        {"preset", Member(options, "preset")}});
    }
    if (!listed.is_array() || listed.empty() || listed.size() > LZMA_FILTERS_MAX) return false;
    for (size_t i = 0; i < listed.size(); ++i) {
      if (!ReadOne(listed[i], list_[i], options_[i])) return false;
    }
    list_[listed.size()].id = LZMA_VLI_UNKNOWN;
    return (format != kAlone || list_[0].id == LZMA_FILTER_LZMA1) &&
           lzma_raw_encoder_memusage(list()) != UINT64_MAX;
  }

  const lzma_filter* list() const { return list_.data(); }

 private:
  struct Options {
    lzma_options_lzma lzma;
    lzma_options_delta delta;
    lzma_options_bcj branches;
  };

  static bool ReadOne(const Json& entry, lzma_filter& filter, Options& options) {
    filter.id = static_cast<lzma_vli>(ToInteger(Member(entry, "id")).value_or(0));
    if (filter.id == LZMA_FILTER_DELTA) {
      options.delta.dist = UnsignedOption(entry, "dist", 1);
      filter.options = &options.delta;
      return true;
    }
    if (filter.id != LZMA_FILTER_LZMA1 && filter.id != LZMA_FILTER_LZMA2) {
      options.branches.start_offset = UnsignedOption(entry, "start_offset", 0);
      filter.options = &options.branches;
      return filter.id >= LZMA_FILTER_X86 && filter.id <= LZMA_FILTER_SPARC;
    }
    lzma_options_lzma& lzma = options.lzma;
    filter.options = &lzma;
    if (lzma_lzma_preset(&lzma, UnsignedOption(entry, "preset", LZMA_PRESET_DEFAULT)) != 0)
      return false;
    lzma.dict_size = UnsignedOption(entry, "dict_size", lzma.dict_size);
    lzma.lc = UnsignedOption(entry, "lc", lzma.lc);
    lzma.lp = UnsignedOption(entry, "lp", lzma.lp);
    lzma.pb = UnsignedOption(entry, "pb", lzma.pb);
    lzma.nice_len = UnsignedOption(entry, "nice_len", lzma.nice_len);
    lzma.depth = UnsignedOption(entry, "depth", lzma.depth);
    const uint32_t mode = UnsignedOption(entry, "mode", lzma.mode);
    const uint32_t finder = UnsignedOption(entry, "mf", lzma.mf);
    if (mode > LZMA_MODE_NORMAL || finder > LZMA_MF_BT4) return false;
    lzma.mode = static_cast<lzma_mode>(mode);
    lzma.mf = static_cast<lzma_match_finder>(finder);
    return true;
  }

  std::array<lzma_filter, LZMA_FILTERS_MAX + 1> list_ = {};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): a preset sets the mode.
  std::array<Options, LZMA_FILTERS_MAX> options_ = {};
};

class Lzma : public Codec {
 public:
  Lzma(const Json& options, const CodecInput& /*input*/)
      : format_(IntegerOption(options, "format", kXz)),
        check_(IntegerOption(options, "check", kDefaultCheck)),
        has_filters_(filters_.Read(options, format_)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (format_ == kRaw && !has_filters_) return BadFilters();
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = format_ == kRaw
                          ? lzma_raw_decoder(&stream, filters_.list())
                          : lzma_auto_decoder(&stream, kMaxChunkBytes, LZMA_CONCATENATED);
    const Index size = Run(stream, result, encoded, decoded);
    if (result == LZMA_STREAM_END) return size;
    return result == LZMA_BUF_ERROR && stream.avail_in > 0 ? DoesNotFit(decoded) : Damaged();
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    if (!has_filters_) return BadFilters();
    const Buffer out(MaxEncodedBytes(std::ssize(decoded)));
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = StartEncoder(stream);
    const Index size = Run(stream, result, decoded, out.span());
    if (result != LZMA_STREAM_END) return InvalidArgument("cannot encode with these options");
    return std::string(AsText(out.span().first(size)));
  }

 private:
  static absl::Status BadFilters() {
    return InvalidArgument("the preset or the filters are not valid");
  }

  lzma_ret StartEncoder(lzma_stream& stream) const {
    const lzma_filter* list = filters_.list();
    if (format_ == kRaw) return lzma_raw_encoder(&stream, list);
    if (format_ == kAlone)
      return lzma_alone_encoder(&stream, static_cast<const lzma_options_lzma*>(list->options));
    if (check_ < kDefaultCheck || check_ > LZMA_CHECK_ID_MAX) return LZMA_UNSUPPORTED_CHECK;
    return lzma_stream_encoder(
        &stream, list,
        check_ == kDefaultCheck ? LZMA_CHECK_CRC64 : static_cast<lzma_check>(check_));
  }

  static Index Run(lzma_stream& stream, lzma_ret& result, Bytes in, MutableBytes out) {
    stream.next_in = reinterpret_cast<const uint8_t*>(in.data());
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<uint8_t*>(out.data());
    stream.avail_out = out.size();
    while (result == LZMA_OK) result = lzma_code(&stream, LZMA_FINISH);
    lzma_end(&stream);
    return static_cast<Index>(out.size() - stream.avail_out);
  }

  int format_;
  int check_;
  Filters filters_;
  bool has_filters_;
};

// Refuses the combinations that Python's module does.
absl::Status CompleteLzmaOptions(Json& options, const CodecInput& input) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults(
      {{"format", kXz}, {"check", kDefaultCheck}, {"preset", nullptr}, {"filters", nullptr}},
      options));
  IXFORM_RETURN_IF_ERROR(CheckRange(options, "format", kXz, kRaw));
  const Json& preset = options["preset"];
  if (!preset.is_null() && (!preset.is_number_integer() || !options["filters"].is_null()))
    return InvalidArgument("\"preset\" must be an integer, and cannot be given with \"filters\"");
  if ((options["format"] == kRaw) == options["filters"].is_null())
    return InvalidArgument("the raw format, 3, needs \"filters\", and no other can have them");
  if (options["format"] != kXz && options["check"] > 0)
    return InvalidArgument("only the format 1 can have a \"check\"");
  return Lzma(options, input).Encode({}).status();
}

}  // namespace

void AddLzma(CodecTable& table) {
  table["lzma"] = {.factory = Construct<Lzma>,
                   .kind = CodecKind::kBytesToBytes,
                   .complete_options = CompleteLzmaOptions,
                   .zarr3_name = "numcodecs.lzma"};
}

}  // namespace ixform::internal
