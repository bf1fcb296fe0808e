#include "tests/storage/writes/hooked_store.h"

#include "ixform/storage/store/objects.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

constexpr std::string_view kRoot = "hooked://root";

class HookedStore : public Store {
 public:
  HookedStore(std::shared_ptr<Store> base, const std::string& url, Hook hook)
      : base_(std::move(base)),
        url_(url),
        prefix_(url == kRoot ? "" : url.substr(kRoot.size() + 1) + "/"),
        hook_(std::move(hook)) {}

  std::string location() const override { return url_; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange range) const override {
    return Ask<std::unique_ptr<Handle>>(key, [&] { return base_->Open(Key(key), range); });
  }
  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    return Ask<std::vector<std::string>>(folder, [&] { return base_->List(Key(folder)); });
  }
  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    return Call({true, Key(key), [&] { return base_->Update(Key(key), needs_current, update); }});
  }

 private:
  std::string Key(std::string_view key) const { return prefix_ + std::string(key); }
  absl::Status Call(const StoreCall& call) const { return hook_ ? hook_(call) : call.run(); }

  template <typename T>
  absl::StatusOr<T> Ask(std::string_view key, absl::FunctionRef<absl::StatusOr<T>()> ask) const {
    absl::StatusOr<T> answer;
    absl::Status status = Call({false, Key(key), [&] { return (answer = ask()).status(); }});
    if (!status.ok()) return status;
    return answer;
  }

  const std::shared_ptr<Store> base_;
  const std::string url_;
  const std::string prefix_;
  const Hook hook_;
};

}  // namespace

Context HookedContext(const std::shared_ptr<Store>& base, const Hook& hook) {
  Context context;
  context.set_threads(1);
  context.AddStore("hooked", [=](const std::string& url) -> absl::StatusOr<std::shared_ptr<Store>> {
    return std::make_shared<HookedStore>(base, url, hook);
  });
  return context;
}

std::shared_ptr<Store> Clone(const Store& store) {
  std::shared_ptr<Store> clone = MakeMemoryStore();
  for (const std::string& key : Ok(ixform::internal::ListRecursively(store, ""))) {
    const std::unique_ptr<Handle> object = Ok(store.Open(key, Store::kWholeObject));
    Ok(ixform::internal::Put(
        *clone, key, std::string(reinterpret_cast<const char*>(object->data()), object->size())));
  }
  return clone;
}

}  // namespace ixform::test
