// A few results by name, each kept from the first call that succeeds.

#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// It takes no lock, which a forked child might find held, so two threads may both do the work.
template <typename T>
class Memo {
 public:
  Memo() = default;
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() {
    for (const Entry* entry = first_; entry != nullptr;) delete std::exchange(entry, entry->next);
  }

  // The result lives as long as the memo.
  absl::StatusOr<const T*> Get(std::string_view name,
                               absl::FunctionRef<absl::StatusOr<T>()> make) const {
    for (const Entry* entry = first_; entry != nullptr; entry = entry->next) {
      if (entry->name == name) return &entry->value;
    }
    IXFORM_ASSIGN_OR_RETURN(T value, make());
    auto* fresh = new Entry{std::string(name), std::move(value), first_};
    while (!first_.compare_exchange_weak(fresh->next, fresh)) continue;
    return &fresh->value;
  }

 private:
  struct Entry {
    std::string name;
    T value;
    const Entry* next;
  };

  mutable std::atomic<const Entry*> first_ = nullptr;
};

}  // namespace ixform::internal
