// What gets a request past a login: the cookies that servers have set, and the user's .netrc.

#pragma once

#include <curl/curl.h>

#include <map>
#include <string>

#include "ixform/storage/base/fork.h"

namespace ixform::internal {

// libcurl decides where each cookie goes, but cannot share them among threads. So each request
// borrows a copy, and gives back what its reply changed. It is thread-safe.
class CookieJar {
 public:
  // Lines in Netscape's format, by domain, path and name.
  using Cookies = std::map<std::string, std::string>;

  Cookies LendTo(CURL* handle) const;
  void TakeBack(CURL* handle, const Cookies& lent);

 private:
  mutable ForkSafeMutex mutex_;
  Cookies cookies_;
};

// Lets a request use the password that .netrc has for the host of `url` by name. Its "default"
// entry is never used, since a redirect could lead it anywhere.
void UseNetrc(CURL* handle, const std::string& url);

}  // namespace ixform::internal
