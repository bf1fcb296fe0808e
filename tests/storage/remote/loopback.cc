#include "tests/storage/remote/loopback.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace ixform::test {
namespace {

bool ReceiveMore(int connection, std::string& received) {
  char block[1 << 14];
  const ssize_t size = recv(connection, block, sizeof block, 0);
  if (size > 0) received.append(block, size);
  return size > 0;
}

// Nothing once the client has hung up.
std::optional<Request> Receive(int connection) {
  std::string received;
  while (received.find("\r\n\r\n") == std::string::npos) {
    if (!ReceiveMore(connection, received)) return std::nullopt;
  }
  const size_t end = received.find("\r\n\r\n");
  const std::vector<std::string> lines = absl::StrSplit(received.substr(0, end), "\r\n");
  const std::vector<std::string> words = absl::StrSplit(lines[0], ' ');
  const std::pair<std::string, std::string> target = absl::StrSplit(words[1].substr(1), '?');
  Request request{words[0], target.first, target.second, {}, received.substr(end + 4)};
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::pair<std::string, std::string> field =
        absl::StrSplit(lines[i], absl::MaxSplits(':', 1));
    request.headers[absl::AsciiStrToLower(field.first)] = absl::StripAsciiWhitespace(field.second);
  }
  while (request.body.size() < std::stoul("0" + request.header("content-length"))) {
    if (!ReceiveMore(connection, request.body)) return std::nullopt;
  }
  return request;
}

}  // namespace

std::string Request::header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

LoopbackServer::LoopbackServer(std::function<Reply(const Request&)> answer)
    : answer_(std::move(answer)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, generic, size) != 0 || listen(listener_, 256) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  url_ = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port));
  acceptor_ = std::thread([this] { Accept(); });
}

LoopbackServer::~LoopbackServer() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  for (const int connection : connections_) shutdown(connection, SHUT_RDWR);
  for (std::thread& thread : threads_) thread.join();
  for (const int connection : connections_) close(connection);
  close(listener_);
}

std::vector<Request> LoopbackServer::TakeRequests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void LoopbackServer::Accept() {
  while (true) {
    const int connection = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0) return;
    connections_.push_back(connection);
    threads_.emplace_back([this, connection] { Serve(connection); });
  }
}

void LoopbackServer::Serve(int connection) {
  while (const std::optional<Request> request = Receive(connection)) {
    {
      const std::scoped_lock lock(mutex_);
      requests_.push_back(*request);
    }
    const Reply reply = answer_(*request);
    if (reply.status == Reply::kHangUp) break;
    std::string text = absl::StrCat("HTTP/1.1 ", reply.status, " Reply\r\n");
    for (const auto& [name, value] : reply.headers)
      absl::StrAppend(&text, name, ": ", value, "\r\n");
    absl::StrAppend(&text, "Content-Length: ", reply.body.size(), "\r\n\r\n", reply.body);
    if (send(connection, text.data(), text.size(), MSG_NOSIGNAL) < 0) break;
  }
  shutdown(connection, SHUT_RDWR);
}

Variable::Variable(const char* name, const std::string& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  setenv(name, value.c_str(), 1);
}

Variable::~Variable() {
  if (before_) {
    setenv(name_, before_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

}  // namespace ixform::test
