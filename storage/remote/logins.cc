#include "ixform/storage/remote/logins.h"

#include <fstream>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ixform/storage/remote/environment.h"
#include "ixform/storage/remote/url.h"

namespace ixform::internal {
namespace {

constexpr size_t kMostCookies = 300;

CookieJar::Cookies CookiesOf(CURL* handle) {
  curl_slist* list = nullptr;
  curl_easy_getinfo(handle, CURLINFO_COOKIELIST, &list);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> owned(list,
                                                                          curl_slist_free_all);
  CookieJar::Cookies cookies;
  for (; list != nullptr; list = list->next) {
    const std::vector<std::string_view> fields =
        absl::StrSplit(absl::StripPrefix(list->data, "#HttpOnly_"), '\t');
    if (fields.size() < 6) continue;
    cookies[absl::StrCat(fields[0], "\t", fields[2], "\t", fields[5])] = list->data;
  }
  return cookies;
}

}  // namespace

CookieJar::Cookies CookieJar::LendTo(CURL* handle) const {
  std::unique_lock lock(mutex_);
  Cookies lent = cookies_;
  lock.unlock();
  // The name of no file turns cookies on.
  curl_easy_setopt(handle, CURLOPT_COOKIEFILE, "");
  for (const auto& [name, line] : lent) curl_easy_setopt(handle, CURLOPT_COOKIELIST, line.c_str());
  return lent;
}

void CookieJar::TakeBack(CURL* handle, const Cookies& lent) {
  const Cookies now = CookiesOf(handle);
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, line] : lent) {
    if (!now.contains(name)) cookies_.erase(name);
  }
  for (const auto& [name, line] : now) {
    const auto before = lent.find(name);
    if (before != lent.end() && before->second == line) continue;
    // Losing them costs no more than logging in again.
    if (cookies_.size() >= kMostCookies) cookies_.clear();
    cookies_[name] = line;
  }
}

void UseNetrc(CURL* handle, const std::string& url) {
  std::string path = GetEnvironment({"NETRC"});
  if (path.empty()) path = GetEnvironment({"HOME"}) + "/.netrc";
  std::ifstream file(path);
  if (!file) return;
  const std::string host = HostOf(url);
  for (std::string before, word; file >> word; before = word) {
    if (before != "machine" || !absl::EqualsIgnoreCase(word, host)) continue;
    curl_easy_setopt(handle, CURLOPT_NETRC_FILE, path.c_str());
    curl_easy_setopt(handle, CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
    return;
  }
}

}  // namespace ixform::internal
