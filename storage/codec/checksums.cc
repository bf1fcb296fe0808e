// Codecs that add four bytes of checksum.

#include <libdeflate.h>

#include <algorithm>

#include "absl/crc/crc32c.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"

namespace ixform::internal {
namespace {

uint32_t Crc32c(Bytes bytes) { return static_cast<uint32_t>(absl::ComputeCrc32c(AsText(bytes))); }
uint32_t Crc32(Bytes bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }
uint32_t Adler32(Bytes bytes) { return libdeflate_adler32(1, bytes.data(), bytes.size()); }

// HDF5's form: big-endian words, and sums from 1 to 65535 unless they are truly 0.
uint32_t Fletcher32(Bytes bytes) {
  constexpr size_t kBytesBeforeOverflow = size_t{1} << 20;
  const auto reduce = [](uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  uint64_t words = 0;
  uint64_t running = 0;
  for (; !bytes.empty(); bytes = bytes.subspan(std::min(bytes.size(), kBytesBeforeOverflow))) {
    for (size_t i = 0; i < std::min(bytes.size(), kBytesBeforeOverflow); i += 2) {
      words += static_cast<uint64_t>(bytes[i]) << 8 |
               (i + 1 < bytes.size() ? static_cast<uint64_t>(bytes[i + 1]) : 0);
      running += words;
    }
    words = reduce(words);
    running = reduce(running);
  }
  return static_cast<uint32_t>(running << 16 | words);
}

template <uint32_t (*Sum)(Bytes), bool kFirstByDefault>
class Checksum : public Codec {
 public:
  Checksum(const Json& options, const CodecInput& /*input*/) {
    const std::string location = ToText(Member(options, "location"));
    first_ = location.empty() ? kFirstByDefault : location == "start";
  }

  std::optional<Index> EncodedSize(Index decoded_size) const override { return decoded_size + 4; }

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() < 4) return DataLoss("the data is cut short");
    const Bytes data = encoded.subspan(first_ ? 4 : 0, encoded.size() - 4);
    if (data.size() > decoded.size()) return DoesNotFit(decoded);
    if (Sum(data) != Load<uint32_t>(&encoded[first_ ? 0 : data.size()]))
      return DataLoss("the checksum does not match");
    std::ranges::copy(data, decoded.begin());
    return static_cast<Index>(data.size());
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    const uint32_t sum = Sum(decoded);
    const std::string_view text(reinterpret_cast<const char*>(&sum), sizeof sum);
    return first_ ? absl::StrCat(text, AsText(decoded)) : absl::StrCat(AsText(decoded), text);
  }

 private:
  bool first_;
};

absl::Status HasNoOptions(Json& options, const CodecInput& /*input*/) {
  return ApplyDefaults(Json::object(), options);
}

absl::Status CompleteLocation(Json& options, const CodecInput& /*input*/) {
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"location", "start"}}, options));
  if (options["location"] == "start" || options["location"] == "end") return absl::OkStatus();
  return InvalidArgument("\"location\" is ", Brief(options["location"]),
                         R"(, not "start" or "end")");
}

}  // namespace

const std::string_view kDefaultChecksum = "crc32c";

void AddChecksums(CodecTable& table) {
  const auto add = [&](std::string_view name, CodecDefinition definition) {
    definition.kind = CodecKind::kBytesToBytes;
    definition.is_checksum = true;
    table.emplace(name, std::move(definition));
  };
  add(kDefaultChecksum,
      {.factory = Construct<Checksum<Crc32c, false>>, .complete_options = HasNoOptions});
  add("crc32", {.factory = Construct<Checksum<Crc32, true>>,
                .complete_options = CompleteLocation,
                .zarr3_name = "numcodecs.crc32"});
  add("adler32", {.factory = Construct<Checksum<Adler32, true>>,
                  .complete_options = CompleteLocation,
                  .zarr3_name = "numcodecs.adler32"});
  add("fletcher32", {.factory = Construct<Checksum<Fletcher32, false>>,
                     .complete_options = HasNoOptions,
                     .zarr3_name = "numcodecs.fletcher32",
                     .hdf5_filter = 3});
}

}  // namespace ixform::internal
