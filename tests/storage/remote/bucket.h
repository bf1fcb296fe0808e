// A web server, an S3 bucket and a Google bucket in one, over objects in memory.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "ixform/storage/remote.h"
#include "tests/storage/remote/loopback.h"

namespace ixform::test {

// While it lives, s3:// and gs:// lead to it, and the environment holds no key.
class Bucket {
 public:
  // Runs in place of each request, one at a time. `act` does what the bucket would.
  using Act = std::function<Reply()>;
  using Hook = std::function<Reply(const Request& request, const Act& act)>;

  const std::string& url() const { return server_.url(); }
  std::vector<Request> TakeRequests() { return server_.TakeRequests(); }

  // A hook may call these. A path starts with the bucket's name.
  void SetHook(Hook hook);
  void Put(const std::string& path, std::string bytes);
  void Erase(const std::string& path);
  std::optional<std::string> Get(const std::string& path);
  size_t CountUploads();

  // Puts all of a store below a path.
  void Upload(const Store& store, const std::string& path);

 private:
  struct Object {
    std::string bytes;
    int generation = 0;
    Headers metadata;
  };
  struct PendingUpload {
    Headers metadata;
    std::map<int, std::string> parts;
  };

  Reply Answer(const Request& request);
  Reply Serve(const Request& request);
  Reply List(const Request& request) const;
  Reply ServeUpload(const Request& request);
  bool MeetsConditions(const Request& request) const;

  std::recursive_mutex mutex_;
  Hook hook_;
  std::map<std::string, Object, std::less<>> objects_;
  std::map<std::string, PendingUpload> uploads_;
  int generation_ = 0;

  LoopbackServer server_{[this](const Request& request) { return Answer(request); }};
  Variable s3_{"AWS_ENDPOINT_URL_S3", url()};
  Variable gcs_{"STORAGE_EMULATOR_HOST", url()};
  Variable key_{"AWS_ACCESS_KEY_ID", ""};
};

// Knows the remote stores, and waits little between attempts.
Context RemoteContext(RemoteOptions options = {});

std::shared_ptr<Store> StoreAt(const std::string& url, const RemoteOptions& options = {});
std::shared_ptr<Store> StoreAt(const std::string& url, const Context& context);

absl::StatusOr<std::string> ReadRange(const Handle& handle, Index offset, Index size);

// Bytes with no short period.
std::string Noise(size_t size, unsigned seed = 1);

}  // namespace ixform::test
