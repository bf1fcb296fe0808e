// Stores at "hooked://root/...", whose every call a test can see, fail or interleave.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ixform/storage/context.h"

namespace ixform::test {

struct StoreCall {
  bool is_update;
  std::string key;                    // From the root.
  std::function<absl::Status()> run;  // Carries the call out.
};

using Hook = std::function<absl::Status(const StoreCall&)>;

// It has one thread. With no hook, calls go straight to `base`.
Context HookedContext(const std::shared_ptr<Store>& base, const Hook& hook = nullptr);

// Another store in memory with the same objects.
std::shared_ptr<Store> Clone(const Store& store);

}  // namespace ixform::test
