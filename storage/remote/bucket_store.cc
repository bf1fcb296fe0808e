#include "ixform/storage/remote/bucket_store.h"

#include <algorithm>
#include <pugixml.hpp>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/context/locations.h"
#include "ixform/storage/remote/http_handle.h"
#include "ixform/storage/remote/http_store.h"
#include "ixform/storage/remote/multipart.h"
#include "ixform/storage/remote/url.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each lost race means that another writer won, so this is room for many writers to one object.
constexpr int kMostConflicts = 64;

using Body = std::optional<std::string>;  // No value deletes the object.

absl::StatusOr<Body> Apply(Store::Updater update, const Handle* current) {
  IXFORM_ASSIGN_OR_RETURN(Store::Contents contents, update(current));
  if (!contents) return Body();
  return Body(contents->size() == 1 ? std::move(contents->front()) : absl::StrJoin(*contents, ""));
}

std::string MakeWriteMark() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random()), "-", absl::Hex(random()), "-", absl::Hex(random()));
}

// Adds the names on one page of a listing, and returns the token of the next page, if any.
absl::StatusOr<std::string> ReadPage(const std::string& body, std::string_view prefix,
                                     std::vector<std::string>& names) {
  pugi::xml_document xml;
  const bool parsed = xml.load_buffer(body.data(), body.size());
  const pugi::xml_node page = xml.child("ListBucketResult");
  if (!parsed || page.empty()) return DataLoss("the listing is not S3's XML");
  for (const auto& [entry, field] :
       {std::pair("Contents", "Key"), std::pair("CommonPrefixes", "Prefix")}) {
    for (const pugi::xml_node node : page.children(entry)) {
      std::string_view name = node.child_value(field);
      if (!absl::ConsumePrefix(&name, prefix)) continue;
      // A server on the way may take "a/./b" for "a/b", so no URL names such an object for sure.
      const bool can_be_named = !name.empty() && name != "." && name != "./" && CheckKey(name).ok();
      if (can_be_named) names.emplace_back(name);
    }
  }
  if (!page.child("IsTruncated").text().as_bool()) return "";
  std::string token = page.child_value("NextContinuationToken");
  if (token.empty()) return DataLoss("the listing is cut short, with no way to go on");
  return token;
}

class BucketStore : public HttpStore {
 public:
  BucketStore(std::shared_ptr<const HttpClient> client, Place place, const BucketDialect& dialect)
      : HttpStore(std::move(client), std::move(place)), dialect_(dialect) {}

  Traits traits() const override {
    Traits traits = HttpStore::traits();
    traits.writable = true;
    return traits;
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    IXFORM_ASSIGN_OR_RETURN(const std::string prefix, FullKey(folder));
    std::vector<std::string> names;
    IXFORM_RETURN_IF_ERROR(AddNames(prefix, names));
    // To Amazon "a//b" is a key of its own. SeaweedFS lists it so too, but writes it as "a/b", and
    // what a write would replace must be seen.
    std::string tidy = prefix;
    tidy.erase(
        std::ranges::unique(tidy, [](char a, char b) { return a == '/' && b == '/'; }).begin(),
        tidy.end());
    if (tidy != prefix) IXFORM_RETURN_IF_ERROR(AddNames(tidy, names));
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    IXFORM_ASSIGN_OR_RETURN(const std::string full_key, FullKey(key));
    for (int conflicts = 0; conflicts < kMostConflicts; ++conflicts) {
      if (conflicts > 0) IXFORM_RETURN_IF_ERROR(Pause(client()->BackOff(std::min(conflicts, 3))));
      absl::Status status = TryUpdate(full_key, needs_current, update);
      if (!absl::IsAborted(status)) return status;
    }
    return absl::AbortedError(
        absl::StrCat("other writers changed the object ", kMostConflicts, " times in a row"));
  }

 private:
  absl::Status AddNames(const std::string& prefix, std::vector<std::string>& names) const {
    std::string token;
    do {
      const std::string query = absl::StrCat(
          token.empty() ? ""
                        : "continuation-token=" + UrlEscape(token, /*keep_slashes=*/false) + "&",
          "delimiter=%2F&list-type=2&prefix=", UrlEscape(prefix, /*keep_slashes=*/false));
      IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, client()->Send({.query = query}));
      if (response.status != 200) return Refusal(response);
      IXFORM_ASSIGN_OR_RETURN(std::string next, ReadPage(response.body, prefix, names));
      if (!next.empty() && next == token) return DataLoss("the listing repeats a page");
      token = std::move(next);
    } while (!token.empty());
    return absl::OkStatus();
  }

  // Aborted if another writer came first.
  absl::Status TryUpdate(const std::string& key, bool needs_current, Updater update) const {
    HttpRequest request{.key = key};
    std::unique_ptr<Handle> current;
    if (needs_current) {
      IXFORM_ASSIGN_OR_RETURN(std::optional<HttpResponse> seen, Get(key, kWholeObject));
      IXFORM_ASSIGN_OR_RETURN(request.headers.emplace_back(), ConditionFor(seen));
      if (seen) current = MakeHttpHandle(client(), key, *std::move(seen));
    }
    IXFORM_ASSIGN_OR_RETURN(const Body body, Apply(update, current.get()));
    const bool existed = current != nullptr;
    current.reset();
    if (!body && needs_current && !existed) return absl::OkStatus();

    const std::string mark = MakeWriteMark();
    IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, Write(std::move(request), body, mark));
    if (response.status / 100 == 2) return absl::OkStatus();
    const bool is_gone = response.status == 404 && ErrorField(response, "Code") != "NoSuchBucket";
    // Google refuses to delete what is not there.
    if (is_gone && !body && !needs_current) return absl::OkStatus();
    const bool is_conflict = response.status == 412 || response.status == 409 ||
                             (is_gone && (existed || response.may_be_repeat));
    if (!is_conflict) return Refusal(response);
    if (needs_current && response.may_be_repeat) return SettleRepeat(key, body, mark, update);
    return absl::AbortedError("");
  }

  absl::StatusOr<std::string> ConditionFor(const std::optional<HttpResponse>& seen) const {
    if (!seen) return std::string(dialect_.if_absent);
    const std::string_view version = seen->header(dialect_.version);
    if (!IsStrongTag(version)) {
      return DataLoss("the server gives no strong ", dialect_.version,
                      ", so a write cannot be conditional");
    }
    return absl::StrCat(dialect_.if_version, ": ", version);
  }

  // `request` has the key and the condition.
  absl::StatusOr<HttpResponse> Write(HttpRequest request, const Body& body,
                                     std::string_view mark) const {
    if (!body) {
      request.method = "DELETE";
      return client()->Send(request);
    }
    request.method = "PUT";
    request.body = *body;
    const std::string metadata = absl::StrCat(dialect_.write_mark, ": ", mark);
    if (dialect_.has_conditional_multipart && std::ssize(*body) > client()->options().part_bytes) {
      return PutInParts(*client(), request, metadata);
    }
    request.headers.push_back(metadata);
    return client()->Send(request);
  }

  // A write whose reply was lost has been sent again, and refused. The one that came first may have
  // been itself, and an update such as an append must not be applied twice.
  absl::Status SettleRepeat(const std::string& key, const Body& body, std::string_view mark,
                            Updater update) const {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<HttpResponse> now, Get(key, kWholeObject));
    if (!now && !body) return absl::OkStatus();
    if (now && body) {
      // Not every server keeps the mark.
      const std::string_view found = now->header(dialect_.write_mark);
      if (found.empty() ? now->body == *body : found == mark) return absl::OkStatus();
    }
    std::optional<MemoryHandle> written;
    if (body) written.emplace(AsBytes(*body));
    const absl::StatusOr<Body> twice = Apply(update, written ? &*written : nullptr);
    // A second application is harmless if it changes nothing, or refuses.
    if (!twice.ok() || *twice == body) return absl::AbortedError("");
    return absl::UnknownError(
        "the reply to a write was lost, and another writer has changed the object since, so it is "
        "not known whether the write took effect");
  }

  const BucketDialect dialect_;
};

}  // namespace

absl::StatusOr<BucketUrl> BucketUrl::Parse(std::string_view url) {
  const UrlPath path(url);
  BucketUrl parsed{.scheme = SchemeOf(url)};
  parsed.bucket = absl::StripPrefix(path.origin(), parsed.scheme + "://");
  if (!IsHostLabel(parsed.bucket)) {
    return InvalidArgument("the URL of a bucket is ", parsed.scheme,
                           "://bucket/path, with credentials only in the environment");
  }
  for (size_t i = 0; i < path.size(); ++i) {
    // A listing would take a dot as it stands, while the path of a request may lose it on the way.
    if (const std::string name = path.Key(i, i + 1); name != ".") parsed.prefix += name + "/";
  }
  IXFORM_RETURN_IF_ERROR(CheckKey(parsed.prefix));
  return parsed;
}

absl::StatusOr<std::shared_ptr<Store>> MakeBucketStore(std::unique_ptr<Service> service,
                                                       const BucketDialect& dialect,
                                                       const BucketUrl& url,
                                                       const std::string& endpoint,
                                                       const RemoteOptions& options) {
  if (options.part_bytes < 1) return InvalidArgument("part_bytes must be at least 1");
  const std::string root = absl::StrCat(url.scheme, "://", url.bucket);
  IXFORM_ASSIGN_OR_RETURN(
      std::shared_ptr<const HttpClient> client,
      HttpClient::Create(std::move(service), OriginOf(endpoint.empty() ? root : endpoint),
                         options));
  std::string location = absl::StrCat(root, "/", url.prefix);
  location.pop_back();
  const std::string identity = endpoint.empty() ? location : absl::StrCat(endpoint, " ", location);
  return std::make_shared<BucketStore>(std::move(client),
                                       HttpStore::Place{location, identity, url.prefix}, dialect);
}

bool IsHostLabel(std::string_view text) {
  return !text.empty() && absl::ascii_isalnum(text[0]) && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
  });
}

}  // namespace ixform::internal
