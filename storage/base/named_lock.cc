#include "ixform/storage/base/named_lock.h"

#include <chrono>
#include <mutex>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/wait.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

class HeldNames {
 public:
  bool Take(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    return names_.insert(name).second;
  }

  void Release(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    names_.erase(name);
  }

 private:
  std::mutex mutex_;
  std::set<std::string> names_;
};

}  // namespace

absl::Status HoldName(const std::string& name, absl::FunctionRef<absl::Status()> work) {
  const auto take = [&name] { return ProcessWide<HeldNames>().Take(name); };
  IXFORM_RETURN_IF_ERROR(WaitUntil(take, std::chrono::milliseconds(1)).status());
  const absl::Cleanup release = [&name] { ProcessWide<HeldNames>().Release(name); };
  return work();
}

}  // namespace ixform::internal
