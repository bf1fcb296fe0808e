#include "tests/storage/support.h"

#include <numeric>

#include "ixform/storage/base/byte_text.h"

namespace ixform::test {
namespace {

class WatchedCodec : public Codec {
 public:
  explicit WatchedCodec(std::atomic<Index>& decoded) : decoded_(decoded) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() > decoded.size()) return absl::OutOfRangeError("no room");
    ++decoded_;
    return std::ranges::copy(encoded, decoded.begin()).out - decoded.begin();
  }
  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    return std::string(ixform::internal::AsText(decoded));
  }

 private:
  std::atomic<Index>& decoded_;
};

bool IsChunk(std::string_view key) { return key.find_first_of("c0123456789") == 0; }

}  // namespace

std::vector<int32_t> ValuesOf(const View& view) {
  const Array array = view.Read().value();
  const absl::Span<int32_t> values = array.Values<int32_t>().value();
  return {values.begin(), values.end()};
}

View At(const View& view, std::string_view selection) {
  return view.Select(Selection::Parse(selection).value()).value();
}

View Counting(IndexSpan shape, const CreateOptions& options, const std::shared_ptr<Store>& store,
              const Context& context) {
  View view = Create(store, "", shape, DataType::Of<int32_t>(), options, context).value();
  std::vector<int32_t> values(view.domain().CountElements().value());
  std::iota(values.begin(), values.end(), 0);
  const absl::Status status = view.Write(MakeArrayRef(values.data(), shape));
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return view;
}

absl::Status Fill(const View& view, int32_t value) { return view.Write(MakeArrayRef(&value, {})); }

class WatchedStore::WatchedHandle : public Handle {
 public:
  WatchedHandle(const WatchedStore& store, const Handle& base, bool is_chunk,
                std::unique_ptr<Handle> owner = nullptr)
      : store_(store), base_(base), is_chunk_(is_chunk), owner_(std::move(owner)) {}

  Index size() const override { return base_.size(); }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    for (const ReadRequest& request : requests)
      store_.bytes_read += is_chunk_ ? std::ssize(request.into) : 0;
    const absl::Status status = store_.Step();
    return status.ok() ? base_.Read(requests) : status;
  }

 private:
  const WatchedStore& store_;
  const Handle& base_;
  bool is_chunk_;
  std::unique_ptr<Handle> owner_;
};

absl::Status WatchedStore::Step() const {
  return steps++ == failing_step ? absl::UnavailableError("injected fault") : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Handle>> WatchedStore::Open(std::string_view key,
                                                           ByteRange first_read) const {
  opens += IsChunk(key) ? 1 : 0;
  if (absl::Status status = Step(); !status.ok()) return status;
  absl::StatusOr<std::unique_ptr<Handle>> handle = base_->Open(key, first_read);
  if (!handle.ok() || !*handle) return handle;
  const Handle& base = **handle;
  return std::make_unique<WatchedHandle>(*this, base, IsChunk(key), *std::move(handle));
}

absl::Status WatchedStore::Update(std::string_view key, bool needs_current, Updater update) {
  updates += IsChunk(key) ? 1 : 0;
  updates_that_read += IsChunk(key) && needs_current ? 1 : 0;
  return base_->Update(key, needs_current, [&](const Handle* current) -> absl::StatusOr<Contents> {
    std::optional<WatchedHandle> watched;
    if (current != nullptr) watched.emplace(*this, *current, IsChunk(key));
    absl::StatusOr<Contents> contents = update(watched ? &*watched : nullptr);
    const absl::Status status = Step();
    return status.ok() ? contents : status;
  });
}

Context WatchDecoding(std::atomic<Index>& decoded) {
  Context context;
  context.AddCodec("watched", [&decoded](const nlohmann::json&, CodecInput&) {
    return std::make_shared<WatchedCodec>(decoded);
  });
  return context;
}

}  // namespace ixform::test
