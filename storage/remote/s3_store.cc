// S3: HTTP with signatures, listing, and conditional writes.

#include <algorithm>
#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/remote/http_store.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each lost race means that another writer won, so this is room for many writers to one object.
constexpr int kMostConflicts = 64;

class S3Store : public HttpStore {
 public:
  S3Store(HttpClient client, const std::string& bucket_url, std::string location,
          const std::string& prefix, std::vector<std::string> headers)
      : HttpStore(std::move(client),
                  {prefix.empty() ? bucket_url
                                  : bucket_url + "/" + UrlEscape(prefix, /*keep_slashes=*/true)},
                  std::move(headers)),
        bucket_url_(bucket_url),
        location_(std::move(location)),
        prefix_(prefix.empty() ? "" : prefix + "/") {}

  std::string location() const override { return location_; }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    IXFORM_RETURN_IF_ERROR(CheckKey(folder));
    const std::string prefix = absl::StrCat(prefix_, folder);
    std::vector<std::string> names;
    for (std::string token;;) {
      HttpRequest request = RequestFor("");
      request.url =
          absl::StrCat(bucket_url_, "/?",
                       token.empty() ? "" : "continuation-token=" + UrlEscape(token, false) + "&",
                       "delimiter=%2F&list-type=2&prefix=", UrlEscape(prefix, false));
      IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, client().Send(request));
      if (response.status != 200) return Refusal(response);
      pugi::xml_document xml;
      const bool parsed = xml.load_buffer(response.body.data(), response.body.size());
      const pugi::xml_node page = xml.child("ListBucketResult");
      if (!parsed || page.empty()) return DataLoss("the listing is not S3's XML");
      for (const auto& [entry, field] :
           {std::pair("Contents", "Key"), std::pair("CommonPrefixes", "Prefix")}) {
        for (const pugi::xml_node node : page.children(entry)) {
          std::string_view name = node.child_value(field);
          if (absl::ConsumePrefix(&name, prefix) && !name.empty() && CheckKey(name).ok())
            names.emplace_back(name);
        }
      }
      if (!page.child("IsTruncated").text().as_bool()) break;
      if (std::exchange(token, page.child_value("NextContinuationToken")) == token ||
          token.empty()) {
        return DataLoss("the listing is cut short, with no way to go on");
      }
    }
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    IXFORM_RETURN_IF_ERROR(CheckKey(key));
    for (int conflicts = 0; conflicts < kMostConflicts; ++conflicts) {
      if (conflicts > 0) IXFORM_RETURN_IF_ERROR(client().BackOff(std::min(conflicts, 3)));
      absl::Status status = TryUpdate(key, needs_current, update);
      if (!absl::IsAborted(status)) return status;
    }
    return absl::AbortedError(
        absl::StrCat("other writers changed the object ", kMostConflicts, " times in a row"));
  }

 private:
  absl::Status TryUpdate(std::string_view key, bool needs_current, Updater update) const {
    HttpRequest request = RequestFor(key);
    std::unique_ptr<Handle> current;
    if (needs_current) {
      IXFORM_ASSIGN_OR_RETURN(std::optional<HttpResponse> seen, Get(key, kWholeObject));
      if (seen && seen->header("etag").empty())
        return DataLoss("the server gives no ETag, so a write cannot be conditional");
      request.headers.push_back(seen ? absl::StrCat("If-Match: ", seen->header("etag"))
                                     : "If-None-Match: *");
      if (seen) current = MakeHandle(key, *std::move(seen));
    }
    IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(current.get()));
    if (!contents && needs_current && !current) return absl::OkStatus();
    const std::string body = contents ? absl::StrJoin(*contents, "") : "";
    request.method = contents ? "PUT" : "DELETE";
    request.body = body;
    IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, client().Send(request));
    if (response.status / 100 == 2) return absl::OkStatus();
    if (response.status == 412 || response.status == 409 || (response.status == 404 && current))
      return absl::AbortedError("");
    return Refusal(response);
  }

  const std::string bucket_url_;
  const std::string location_;
  const std::string prefix_;
};

std::string FirstOf(const char* name, const char* other_name) {
  const std::string value = GetEnvironment(name);
  return value.empty() ? GetEnvironment(other_name) : value;
}

// These become part of a host name.
bool IsName(std::string_view text) {
  return !text.empty() && absl::ascii_isalnum(text[0]) && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
  });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenS3Store(const std::string& url,
                                                   const RemoteOptions& options) {
  const std::string location = url.substr(0, url.find_last_not_of('/') + 1);
  const std::string path(absl::StripPrefix(location, "s3://"));
  const std::string bucket = path.substr(0, path.find('/'));
  const std::string prefix = path.substr(std::min(path.size(), bucket.size() + 1));
  std::string region = FirstOf("AWS_REGION", "AWS_DEFAULT_REGION");
  if (region.empty()) region = "us-east-1";
  if (!IsName(bucket))
    return InvalidArgument(
        "an S3 URL is s3://bucket/path, with credentials only in the environment");
  if (!IsName(region)) return InvalidArgument("AWS_REGION is not the name of a region");
  IXFORM_RETURN_IF_ERROR(CheckKey(prefix));

  // Amazon's certificate does not cover bucket names with dots as hosts.
  std::string bucket_url = bucket.find_first_of("._") == std::string::npos
                               ? absl::StrCat("https://", bucket, ".s3.", region, ".amazonaws.com")
                               : absl::StrCat("https://s3.", region, ".amazonaws.com/", bucket);
  if (const std::string endpoint = FirstOf("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
      !endpoint.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const SplitUrl split,
                            At(SplitUrl::Parse(endpoint), "AWS_ENDPOINT_URL"));
    bucket_url = absl::StrCat(split.base, "/", bucket);
  }

  HttpClient client{options};
  std::vector<std::string> headers;
  const std::string unsigned_wish = absl::AsciiStrToLower(GetEnvironment("AWS_NO_SIGN_REQUEST"));
  if (!GetEnvironment("AWS_ACCESS_KEY_ID").empty() && unsigned_wish != "yes" &&
      ToInteger(unsigned_wish) != 1) {
    client = {options, GetEnvironment("AWS_ACCESS_KEY_ID"), GetEnvironment("AWS_SECRET_ACCESS_KEY"),
              region};
    if (client.password.empty())
      return InvalidArgument("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not");
    if (!std::ranges::all_of(client.user, absl::ascii_isgraph))
      return InvalidArgument("AWS_ACCESS_KEY_ID holds a space or a line break");
    if (const std::string token = GetEnvironment("AWS_SESSION_TOKEN"); !token.empty())
      headers.push_back("x-amz-security-token: " + token);
  }
  return std::make_shared<S3Store>(std::move(client), bucket_url, location, prefix,
                                   std::move(headers));
}

}  // namespace ixform::internal
