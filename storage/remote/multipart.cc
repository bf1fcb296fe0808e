#include "ixform/storage/remote/multipart.h"

#include <algorithm>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/remote/bucket_xml.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr Index kMostParts = 10'000;

// Returns the query that names the upload.
absl::StatusOr<std::string> Start(const HttpClient& client, const std::string& key,
                                  const std::string& metadata) {
  const auto has_id = [](std::string_view body) { return !ParseUploadId(body).empty(); };
  IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, client.Send({.method = "POST",
                                                                    .key = key,
                                                                    .query = "uploads=",
                                                                    .headers = {metadata},
                                                                    .has_result = has_id}));
  if (response.status != 200) return Refusal(response);
  const std::string id = ParseUploadId(response.body);
  return "uploadId=" + UrlEscape(id, /*keep_slashes=*/false);
}

absl::StatusOr<HttpResponse> SendParts(const HttpClient& client, const HttpRequest& put,
                                       const std::string& upload) {
  const Index size = std::ssize(put.body);
  const Index each = std::max(client.options().part_bytes, size / kMostParts + 1);
  std::vector<std::string> tags((size + each - 1) / each);
  const auto send = [&](Index i) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const HttpResponse response,
                            client.Send({.method = "PUT",
                                         .key = put.key,
                                         .query = absl::StrCat("partNumber=", i + 1, "&", upload),
                                         .body = put.body.substr(i * each, each)}));
    if (response.status != 200) return At(Refusal(response), "part ", i + 1);
    tags[i] = response.header("etag");
    return absl::OkStatus();
  };
  IXFORM_RETURN_IF_ERROR(ParallelFor(std::ssize(tags), client.options().requests_in_flight, send));
  return client.Send({.method = "POST",
                      .key = put.key,
                      .query = upload,
                      .headers = put.headers,
                      .body = ListParts(tags),
                      .has_result = IsCompletedUpload});
}

}  // namespace

absl::StatusOr<HttpResponse> PutInParts(const HttpClient& client, const HttpRequest& put,
                                        const std::string& metadata) {
  IXFORM_ASSIGN_OR_RETURN(const std::string upload, Start(client, put.key, metadata));
  absl::StatusOr<HttpResponse> response = SendParts(client, put, upload);
  if (response.ok() && response->status == 200) return response;
  // Parts are billed until they are deleted.
  client.SendToTidy({.method = "DELETE", .key = put.key, .query = upload});
  return response;
}

}  // namespace ixform::internal
