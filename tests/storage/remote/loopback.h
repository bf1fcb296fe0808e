// An HTTP/1.1 server on loopback, and environment variables that point at it.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace ixform::test {

using Headers = std::map<std::string, std::string>;

struct Request {
  // Empty if there is none. `name` is in lower case.
  std::string header(const std::string& name) const;

  std::string method;
  std::string path;  // With no slash in front, and still escaped.
  std::string query;
  Headers headers;
  std::string body;
};

struct Reply {
  static constexpr int kHangUp = 0;

  int status = 200;
  std::string body;
  Headers headers;
};

class LoopbackServer {
 public:
  // `answer` is called from a thread for each connection.
  explicit LoopbackServer(std::function<Reply(const Request&)> answer);
  LoopbackServer(const LoopbackServer&) = delete;
  ~LoopbackServer();

  const std::string& url() const { return url_; }

  // Those since the last call.
  std::vector<Request> TakeRequests();

 private:
  void Accept();
  void Serve(int connection);

  const std::function<Reply(const Request&)> answer_;
  int listener_;
  std::string url_;
  std::thread acceptor_;

  std::mutex mutex_;
  std::vector<int> connections_;
  std::vector<std::thread> threads_;
  std::vector<Request> requests_;
};

// Sets a variable for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value);
  Variable(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace ixform::test
