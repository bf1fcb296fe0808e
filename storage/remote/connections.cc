#include "ixform/storage/remote/connections.h"

#include <new>
#include <utility>
#include <vector>

#include "ixform/storage/base/fork.h"

namespace ixform::internal {
namespace {

// Each holds up to three descriptors, of the 1,024 that a process is usually allowed.
constexpr size_t kMostIdle = 64;

class Pool {
 public:
  static Pool& Get() {
    static auto* const pool = new Pool;
    return *pool;
  }

  // Null if none is connected there.
  CURL* Take(std::string_view origin) {
    const std::scoped_lock lock(mutex_);
    // Inherited handles are abandoned: closing one would talk on the parent's connection.
    if (std::exchange(generation_, ForkGeneration()) != ForkGeneration()) idle_.clear();
    for (size_t i = idle_.size(); i-- > 0;) {
      if (idle_[i].origin != origin) continue;
      CURL* handle = idle_[i].handle;
      idle_.erase(idle_.begin() + static_cast<std::ptrdiff_t>(i));
      return handle;
    }
    return nullptr;
  }

  // Returns the handle that had to make room, or null.
  CURL* Keep(std::string origin, CURL* handle) {
    const std::scoped_lock lock(mutex_);
    CURL* oldest = nullptr;
    if (idle_.size() == kMostIdle) {
      oldest = idle_.front().handle;
      idle_.erase(idle_.begin());
    }
    idle_.push_back({std::move(origin), handle});
    return oldest;
  }

 private:
  struct Idle {
    std::string origin;
    CURL* handle;
  };

  Pool() {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    idle_.reserve(kMostIdle);
  }

  ForkSafeMutex mutex_;
  std::vector<Idle> idle_;  // The longest idle first.
  int generation_ = ForkGeneration();
};

}  // namespace

Connection::Connection(std::string_view origin)
    : origin_(origin), handle_(Pool::Get().Take(origin)) {
  if (handle_ == nullptr) handle_ = curl_easy_init();
  if (handle_ == nullptr) throw std::bad_alloc();
  curl_easy_setopt(handle_, CURLOPT_MAXCONNECTS, 1L);
}

Connection::~Connection() {
  // Cookies outlast a reset, and the next borrower may be of another context.
  curl_easy_setopt(handle_, CURLOPT_COOKIELIST, "ALL");
  curl_easy_setopt(handle_, CURLOPT_COOKIEFILE, nullptr);
  curl_easy_reset(handle_);
  curl_easy_cleanup(Pool::Get().Keep(std::move(origin_), handle_));
}

}  // namespace ixform::internal
