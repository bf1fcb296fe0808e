#include "ixform/storage/zip/entry.h"

#include <libdeflate.h>

#include <algorithm>
#include <atomic>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/store/wave.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

enum Method : std::uint8_t {
  kStored = 0,
  kDeflate = 8,
  kBzip2 = 12,
  kLzma = 14,
  kZstd = 93,
  kXz = 95
};

constexpr std::uint16_t kIsEncrypted = 1;
constexpr std::uint16_t kHasEndMarker = 2;
constexpr std::uint16_t kHasDescriptor = 8;

constexpr Index kHeaderBytes = 30;

// The local header's extra field is of unknown length until it is read, and seldom longer.
constexpr Index kUsualExtraBytes = 128;

// More than this gains nothing from sharing a round trip with the header.
constexpr Index kMostReadAhead = Index{16} << 20;

// Such entries of a remote archive are kept like inflated ones. Each read looks at its array's
// metadata, which then costs only the check of the archive's version.
constexpr Index kSmallEntry = Index{16} << 10;

absl::Status DamagedEntry(std::string_view how) {
  return DataLoss("zip: the entry is damaged (", how, ")");
}

absl::Status Inflate(Bytes stored, MutableBytes into) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) return TooLarge("out of memory");
  const libdeflate_result result = libdeflate_deflate_decompress(
      inflater.get(), stored.data(), stored.size(), into.data(), into.size(), nullptr);
  return result == LIBDEFLATE_SUCCESS ? absl::OkStatus() : DamagedEntry("it does not inflate");
}

absl::Status DecodeWith(std::string_view codec_name, Bytes stored, MutableBytes into) {
  CodecInput input{DataType::Of<std::uint8_t>(), {}};
  IXFORM_ASSIGN_OR_RETURN(const MadeCodec made,
                          MakeZarrCodec(Context(), codec_name, Json::object(), input));
  const absl::StatusOr<Index> size = made.codec->Decode(stored, into);
  if (!size.ok()) return DamagedEntry(size.status().message());
  return *size == std::ssize(into) ? absl::OkStatus() : DamagedEntry("it is too short");
}

// Zip puts a version and a length before LZMA's five bytes of properties. A .lzma file has the
// size after them.
absl::Status DecodeLzma(const ZipEntry& entry, Bytes stored, MutableBytes into) {
  const std::string_view text = AsText(stored);
  if (text.size() < 9) return DamagedEntry("it is too short");
  std::string file(text.substr(4, 5));
  const Index size = (entry.flags & kHasEndMarker) != 0 ? -1 : entry.size;
  for (int i = 0; i < 8; ++i) file += static_cast<char>(size >> (8 * i));
  file += text.substr(9);
  return DecodeWith("lzma", AsBytes(file), into);
}

absl::Status Decompress(const ZipEntry& entry, Bytes stored, MutableBytes into) {
  switch (entry.method) {
    case kDeflate:
      return Inflate(stored, into);
    case kBzip2:
      return DecodeWith("bz2", stored, into);
    case kLzma:
      return DecodeLzma(entry, stored, into);
    case kZstd:
      return DecodeWith("zstd", stored, into);
    case kXz:
      return DecodeWith("lzma", stored, into);
    default:
      return Unsupported("zip: compression method ", entry.method, " is not supported");
  }
}

LruCache<const Buffer>& InflatedEntries() {
  static auto* const entries = new LruCache<const Buffer>(Index{64} << 20);
  return *entries;
}

class EntryHandle : public Handle {
 public:
  EntryHandle(std::shared_ptr<const Handle> archive, const ZipEntry& entry,
              std::string_view identity)
      : archive_(std::move(archive)), entry_(entry) {
    if (entry.method == kStored && !IsSmallAndFar()) return;
    if (identity.empty() || archive_->settled_version().empty()) return;
    cache_key_ = absl::StrCat(identity, "\n", VersionOfEntry(archive_->version(), entry));
    inflated_ = InflatedEntries().Find(cache_key_);
    is_inflated_ = inflated_ != nullptr;
  }

  // `ahead` is a range of the stored bytes.
  absl::Status Start(ByteRange ahead) {
    if (is_inflated_) return absl::OkStatus();
    const Index earliest = entry_.header_offset + kHeaderBytes + entry_.name_size;
    if (earliest + entry_.stored_size > archive_->size())
      return DamagedEntry("it ends after the file");
    if (ahead.size > 0) {
      held_offset_ = earliest + ahead.offset;
      held_ = Buffer(std::min(ahead.size + kUsualExtraBytes, archive_->size() - held_offset_));
    }
    std::string header(kHeaderBytes, '\0');
    const ReadRequest requests[] = {{entry_.header_offset, AsMutableBytes(header)},
                                    {held_offset_, held_.span()}};
    IXFORM_RETURN_IF_ERROR(archive_->Read({requests, ahead.size > 0 ? 2U : 1U}));
    if (!header.starts_with("PK\3\4")) return DamagedEntry("its header is missing");
    // This shows an archive that has changed on a server which gives no versions.
    if (const std::uint64_t checksum = ZipField(header, 14, 4);
        checksum != 0 && checksum != entry_.checksum && (entry_.flags & kHasDescriptor) == 0) {
      return DamagedEntry("its header and the directory disagree on the CRC");
    }
    data_offset_ = entry_.header_offset + kHeaderBytes +
                   static_cast<Index>(ZipField(header, 26, 2) + ZipField(header, 28, 2));
    const bool fits = data_offset_ + entry_.stored_size <= archive_->size();
    return fits ? absl::OkStatus() : DamagedEntry("it ends after the file");
  }

  Index size() const override { return entry_.size; }

  std::string version() const override { return VersionOfEntry(archive_->version(), entry_); }
  bool is_settled() const override { return archive_->is_settled(); }
  bool internal_is_near() const override { return archive_->internal_is_near(); }
  const std::byte* data() const override { return is_inflated_ ? inflated_->data() : nullptr; }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    if (entry_.size == 0) return absl::OkStatus();
    if (!is_inflated_) {
      const bool is_whole = requests.size() == 1 && std::ssize(requests[0].into) == entry_.size;
      if (is_whole && !IsSmallAndFar()) return ReadWhole(requests[0].into);
      if (!is_whole && entry_.method == kStored) return ReadStored(requests);
      IXFORM_RETURN_IF_ERROR(
          inflating_.Hold([this] { return is_inflated_ ? absl::OkStatus() : InflateAndKeep(); }));
    }
    for (const ReadRequest& request : requests) FillFrom(inflated_->span(), 0, request);
    return absl::OkStatus();
  }

 private:
  bool IsSmallAndFar() const { return entry_.size <= kSmallEntry && !archive_->internal_is_near(); }

  absl::Status ReadStored(absl::Span<const ReadRequest> requests) const {
    std::vector<ReadRequest> missing;
    for (const auto& [offset, into] : requests) {
      const ReadRequest rest = FillFrom(held_.span(), held_offset_, {data_offset_ + offset, into});
      if (!rest.into.empty()) missing.push_back(rest);
    }
    return missing.empty() ? absl::OkStatus() : archive_->Read(missing);
  }

  absl::Status ReadWhole(MutableBytes into) const {
    if (entry_.method == kStored) {
      IXFORM_RETURN_IF_ERROR(ReadStored({{0, into}}));
    } else {
      const Buffer stored(entry_.stored_size);
      IXFORM_RETURN_IF_ERROR(ReadStored({{0, stored.span()}}));
      IXFORM_RETURN_IF_ERROR(Decompress(entry_, stored.span(), into));
    }
    const bool matches = libdeflate_crc32(0, into.data(), into.size()) == entry_.checksum;
    return matches ? absl::OkStatus() : DamagedEntry("CRC error");
  }

  absl::Status InflateAndKeep() const {
    if (entry_.size > kMaxChunkBytes) {
      return DataLoss("the entry inflates past the limit of ", kMaxChunkBytes, " bytes");
    }
    Buffer whole(entry_.size);
    IXFORM_RETURN_IF_ERROR(ReadWhole(whole.span()));
    inflated_ = std::make_shared<const Buffer>(std::move(whole));
    if (LruCache<const Buffer>& kept = InflatedEntries(); !cache_key_.empty()) {
      // One that is larger than the cache has it to itself.
      kept.Put(cache_key_, inflated_, std::clamp<Index>(entry_.size, 4096, kept.budget()));
    }
    is_inflated_ = true;
    return absl::OkStatus();
  }

  const std::shared_ptr<const Handle> archive_;
  const ZipEntry entry_;
  Index data_offset_ = 0;

  // Bytes of the archive that came with the header.
  Buffer held_;
  Index held_offset_ = 0;

  std::string cache_key_;
  mutable IoLock inflating_;
  mutable std::shared_ptr<const Buffer> inflated_;
  mutable std::atomic<bool> is_inflated_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Handle>> OpenZipEntry(std::shared_ptr<const Handle> archive,
                                                     const ZipEntry& entry, ByteRange first_read,
                                                     std::string_view identity) {
  if ((entry.flags & kIsEncrypted) != 0) return Unsupported("zip: the entry is encrypted");
  if (entry.method == kStored && entry.size != entry.stored_size) {
    return DamagedEntry("its sizes disagree");
  }
  ByteRange ahead = Resolve(first_read, entry.size);
  if (entry.method != kStored && ahead.size > 0) ahead = {0, entry.stored_size};
  if (ahead.size > kMostReadAhead) ahead = {};
  auto handle = std::make_unique<EntryHandle>(std::move(archive), entry, identity);
  IXFORM_RETURN_IF_ERROR(handle->Start(ahead));
  return handle;
}

void ForgetInflated(std::string_view identity) {
  InflatedEntries().ErasePrefix(absl::StrCat(identity, "\n"));
}

std::string VersionOfEntry(std::string_view version_of_archive, const ZipEntry& entry) {
  return version_of_archive.empty() ? ""
                                    : absl::StrCat(version_of_archive, " ", entry.header_offset);
}

}  // namespace ixform::internal
