#include "ixform/storage/remote/multipart.h"

#include <algorithm>
#include <future>
#include <pugixml.hpp>
#include <sstream>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr Index kMostParts = 10'000;

// Returns the query that names the upload.
absl::StatusOr<std::string> Start(const HttpClient& client, const std::string& key,
                                  const std::string& metadata) {
  IXFORM_ASSIGN_OR_RETURN(
      const HttpResponse response,
      client.Send({.method = "POST", .key = key, .query = "uploads=", .headers = {metadata}}));
  if (response.status != 200) return Refusal(response);
  pugi::xml_document xml;
  xml.load_buffer(response.body.data(), response.body.size());
  const std::string_view id = xml.child("InitiateMultipartUploadResult").child_value("UploadId");
  if (id.empty()) return DataLoss("the server gives the upload no UploadId");
  return "uploadId=" + UrlEscape(id, /*keep_slashes=*/false);
}

std::string ListParts(const std::vector<std::string>& tags) {
  pugi::xml_document xml;
  pugi::xml_node list = xml.append_child("CompleteMultipartUpload");
  for (size_t i = 0; i < tags.size(); ++i) {
    pugi::xml_node part = list.append_child("Part");
    part.append_child("PartNumber").text() = i + 1;
    part.append_child("ETag").text() = tags[i].c_str();
  }
  std::ostringstream text;
  xml.save(text, "", pugi::format_raw);
  return std::move(text).str();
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
                      .body = ListParts(tags)});
}

}  // namespace

absl::StatusOr<HttpResponse> PutInParts(const HttpClient& client, const HttpRequest& put,
                                        const std::string& metadata) {
  IXFORM_ASSIGN_OR_RETURN(const std::string upload, Start(client, put.key, metadata));
  absl::StatusOr<HttpResponse> response = SendParts(client, put, upload);
  if (response.ok() && response->status == 200) return response;
  // Parts are billed until they are deleted. A thread of its own is outside the operation, which by
  // now may be interrupted, and would then send nothing more.
  const HttpRequest abort{.method = "DELETE", .key = put.key, .query = upload};
  std::async(std::launch::async, [&] { client.SendOnce(abort).IgnoreError(); }).wait();
  return response;
}

}  // namespace ixform::internal
