#include <atomic>
#include <cstdint>
#include <map>
#include <random>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/store.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/write_fence.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

// No two objects have the same, in whichever store or process.
std::uint64_t NextObjectVersion() {
  static std::atomic<std::uint64_t> next = std::uint64_t{std::random_device()()} << 32;
  return next++;
}

struct MemoryObject {
  std::string bytes;
  std::uint64_t version = NextObjectVersion();
};

class MemoryObjectHandle : public internal::MemoryHandle {
 public:
  explicit MemoryObjectHandle(std::shared_ptr<const MemoryObject> object)
      : MemoryHandle(internal::AsBytes(object->bytes)), object_(std::move(object)) {}

  std::string version() const override { return absl::StrCat(absl::Hex(object_->version)); }

 private:
  const std::shared_ptr<const MemoryObject> object_;
};

class MemoryStore : public Store {
 public:
  explicit MemoryStore(int number) : location_(absl::StrCat("memory://", number)) {}

  std::string location() const override { return location_; }
  Traits traits() const override { return {.is_private = true}; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange /*first_read*/) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    return ToHandle(Find(key));
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    const std::scoped_lock lock(mutex_);
    return internal::ListSorted(objects_, folder);
  }

  // `update` runs outside the lock, and again if another writer got in first.
  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    while (true) {
      const Object seen = Find(key);
      IXFORM_ASSIGN_OR_RETURN(Contents contents,
                              update(needs_current ? ToHandle(seen).get() : nullptr));
      const Object next = contents ? ToObject(*std::move(contents)) : nullptr;
      IXFORM_RETURN_IF_ERROR(internal::WriteFence::Check());
      if (!Exchange(key, seen, next)) continue;
      if (!seen && internal::WriteFence::IsOutlived()) Exchange(key, next, nullptr);
      return absl::OkStatus();
    }
  }

 private:
  using Object = std::shared_ptr<const MemoryObject>;

  static Object ToObject(std::vector<std::string> parts) {
    auto object = std::make_shared<MemoryObject>();
    object->bytes = parts.size() == 1 ? std::move(parts[0]) : absl::StrJoin(parts, "");
    // An encoder leaves room for its worst case.
    if (object->bytes.capacity() / 2 > object->bytes.size()) object->bytes.shrink_to_fit();
    return object;
  }

  static std::unique_ptr<Handle> ToHandle(const Object& object) {
    return object ? std::make_unique<MemoryObjectHandle>(object) : nullptr;
  }

  // False if the key has another object than `expected`. Null stands for none.
  bool Exchange(std::string_view key, const Object& expected, const Object& next) {
    const std::scoped_lock lock(mutex_);
    const auto place = objects_.try_emplace(std::string(key)).first;
    const bool wins = place->second == expected;
    if (wins) place->second = next;
    if (!place->second) objects_.erase(place);
    return wins;
  }

  Object Find(std::string_view key) const {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(key);
    return found == objects_.end() ? nullptr : found->second;
  }

  const std::string location_;
  mutable internal::ForkSafeMutex mutex_;
  std::map<std::string, Object, std::less<>> objects_;
};

}  // namespace

std::shared_ptr<Store> MakeMemoryStore() {
  static std::atomic<int> made = 0;
  return std::make_shared<MemoryStore>(made++);
}

}  // namespace ixform
