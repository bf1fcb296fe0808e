#include "tests/storage/engine/far_store.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/read_stats.h"
#include "ixform/transform/internal/status.h"

namespace ixform::test {
namespace {

class GaugedCodec : public Codec {
 public:
  explicit GaugedCodec(Gauge& gauge) : gauge_(gauge) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    gauge_.Visit();
    return std::ranges::copy(encoded, decoded.begin()).out - decoded.begin();
  }
  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    gauge_.Visit();
    return std::string(internal::AsText(decoded));
  }

 private:
  Gauge& gauge_;
};

std::string ContentsOf(const Handle& handle) {
  std::string contents(handle.size(), '\0');
  handle.Read({{0, internal::AsMutableBytes(contents)}}).IgnoreError();
  return contents;
}

}  // namespace

void Gauge::Visit() {
  const int now = ++inside_;
  for (int peak = peak_; peak < now && !peak_.compare_exchange_weak(peak, now);) continue;
  if (!Await([&] { return peak_ >= expected_; }).ok()) expected_ = 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  --inside_;
}

Context GaugeCodec(Gauge& gauge, int threads) {
  Context context;
  context.set_threads(threads);
  context.AddCodec("gauged", [&gauge](const nlohmann::json&, CodecInput&) {
    return std::make_shared<GaugedCodec>(gauge);
  });
  return context;
}

absl::Status Await(const std::function<bool()>& condition) {
  for (int i = 0; i < 10'000; ++i) {
    if (condition()) return absl::OkStatus();
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return absl::DeadlineExceededError("what the test waited for did not happen");
}

class FarStore::FarHandle : public Handle {
 public:
  FarHandle(const FarStore& store, std::string_view key, std::string contents, ByteRange first)
      : store_(store), key_(key), contents_(std::move(contents)), first_(first) {}

  Index size() const override { return std::ssize(contents_); }
  std::string version() const override { return absl::StrCat(std::hash<std::string>()(contents_)); }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    for (size_t i = 0; i < requests.size();) {
      ByteRange stretch{requests[i].offset, 0};
      for (; i < requests.size() && requests[i].offset == stretch.end(); ++i) {
        contents_.copy(reinterpret_cast<char*>(requests[i].into.data()), requests[i].into.size(),
                       requests[i].offset);
        stretch.size += std::ssize(requests[i].into);
      }
      if (stretch.offset >= first_.offset && stretch.end() <= first_.end()) continue;
      IXFORM_RETURN_IF_ERROR(store_.Request(key_));
      IXFORM_ASSIGN_OR_RETURN(const auto now, store_.base_->Open(key_, kWholeObject));
      if (!now || ContentsOf(*now) != contents_) return absl::AbortedError("it has changed");
      store_.Send(stretch.size);
    }
    return absl::OkStatus();
  }

 private:
  const FarStore& store_;
  const std::string key_;
  const std::string contents_;
  const ByteRange first_;
};

Store::Traits FarStore::traits() const {
  return {.requests_in_flight = requests_in_flight_,
          .merge_gap = 16 << 10,
          .latency = 0.01,
          .bandwidth = 50e6};
}

absl::Status FarStore::Request(std::string_view key) const {
  const Index number = requests++;
  return before_request ? before_request(key, number) : absl::OkStatus();
}

void FarStore::Send(Index size) const {
  bytes += size;
  CountRequest(size);
}

absl::StatusOr<std::unique_ptr<Handle>> FarStore::Open(std::string_view key,
                                                       ByteRange first_read) const {
  if (!key.starts_with("c/")) {
    ++metadata_requests;
    return base_->Open(key, first_read);
  }
  IXFORM_RETURN_IF_ERROR(Request(key));
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> stored, base_->Open(key, kWholeObject));
  const Index size = stored ? stored->size() : 0;
  const Index start =
      std::clamp<Index>(first_read.offset + (first_read.offset < 0 ? size : 0), 0, size);
  const ByteRange first{start, std::min(first_read.size, size - start)};
  Send(first.size);
  if (!stored) return nullptr;
  return std::make_unique<FarHandle>(*this, key, ContentsOf(*stored), first);
}

absl::Status FarStore::Update(std::string_view key, bool needs_current, Updater update) {
  return base_->Update(key, needs_current, update);
}

}  // namespace ixform::test
