// Gives URLs to the stores that Python holds as objects.

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ixform/storage/context.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/status_macros.h"
#include "python/bindings/python_store.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

// One folder of a store, as a store of its own.
class StoreFolder : public Store {
 public:
  // `folder` is empty, or has a slash at its end.
  StoreFolder(std::shared_ptr<Store> whole, std::string_view url, std::string folder)
      : whole_(std::move(whole)),
        location_(absl::StripSuffix(absl::StrCat(url, "/", folder), "/")),
        folder_(std::move(folder)) {}

  std::string location() const override { return location_; }
  std::string identity() const override { return location_; }
  Traits traits() const override { return whole_->traits(); }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    return whole_->Open(absl::StrCat(folder_, key), first_read);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(folder));
    return whole_->List(absl::StrCat(folder_, folder));
  }

  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    return whole_->Update(absl::StrCat(folder_, key), needs_current, update);
  }

  absl::Status CheckExclusion(std::string_view folder) override {
    return whole_->CheckExclusion(absl::StrCat(folder_, folder));
  }

 private:
  const std::shared_ptr<Store> whole_;
  const std::string location_;
  const std::string folder_;
};

// A copy of `context` that opens `store` at the URL `root`, and below it.
Context WithStore(Context context, const std::string& root, const std::shared_ptr<Store>& store) {
  context.AddStore("store", [=](const std::string& url) -> absl::StatusOr<std::shared_ptr<Store>> {
    if (url != root && !url.starts_with(root + "/")) {
      return absl::NotFoundError(url + " is in another store");
    }
    std::string folder;
    for (const std::string_view name :
         absl::StrSplit(std::string_view(url).substr(root.size()), '/', absl::SkipEmpty())) {
      if (name != ".") absl::StrAppend(&folder, name, "/");
    }
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(folder));
    return std::make_shared<StoreFolder>(store, root, std::move(folder));
  });
  return context;
}

struct OwnMemoryStore {
  std::optional<nb::bytes> Get(const std::string& key) const {
    const std::unique_ptr<Handle> object = Unwrap(store->Open(key, Store::kWholeObject));
    if (!object) return std::nullopt;
    return nb::bytes(object->data(), object->size());
  }

  void Put(const std::string& key, const nb::bytes& bytes) const {
    const auto contents = [&](const Handle*) {
      return Store::Contents(std::vector{ToPath(bytes)});
    };
    Check(store->Update(key, /*needs_current=*/false, contents));
  }

  std::vector<std::string> Names(const std::string& folder) const {
    return Unwrap(store->List(folder));
  }

  std::shared_ptr<Store> store = MakeMemoryStore();
};

// For Python code that waits inside an operation.
bool IsInterrupted() {
  const bool is_interrupted = !InterruptScope::Check().ok();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return is_interrupted;
}

}  // namespace

void BindStores(nb::module_& module) {
  nb::class_<OwnMemoryStore>(module, "MemoryStore")
      .def(nb::init<>())
      .def("get", &OwnMemoryStore::Get)
      .def("put", &OwnMemoryStore::Put)
      .def("names", &OwnMemoryStore::Names);
  module.def("with_store",
             [](const Context& context, const std::string& url, const nb::object& calls) {
               return WithStore(context, url, MakePythonStore(url, calls));
             });
  module.def("with_memory_store",
             [](const Context& context, const std::string& url, const OwnMemoryStore& memory) {
               return WithStore(context, url, memory.store);
             });
  module.def("is_interrupted", IsInterrupted);
}

}  // namespace ixform::python
