// The connections that stay open between requests: a bounded number for the whole process.

#pragma once

#include <curl/curl.h>

#include <string>
#include <string_view>

namespace ixform::internal {

// Borrows a libcurl handle, which is still connected to `origin` if one such is idle.
class Connection {
 public:
  explicit Connection(std::string_view origin);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  CURL* handle() const { return handle_; }

 private:
  std::string origin_;
  CURL* handle_;
};

}  // namespace ixform::internal
