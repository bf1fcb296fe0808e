#include "tests/storage/remote/bucket.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/context/locations.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/objects.h"

namespace ixform::test {
namespace {

std::string TagOf(int generation) { return absl::StrCat("\"", generation, "\""); }

Headers QueryOf(const Request& request) {
  return absl::StrSplit(absl::StrReplaceAll(request.query, {{"%2F", "/"}}), absl::ByAnyChar("&="));
}

Headers MetadataOf(const Request& request) {
  Headers metadata = request.headers;
  std::erase_if(metadata, [](const auto& field) { return field.first.find("-meta-") > 6; });
  return metadata;
}

Reply WithRange(Reply reply, const std::string& range) {
  const Index total = std::ssize(reply.body);
  const std::pair<std::string, std::string> ends = absl::StrSplit(range.substr(6), '-');
  const Index last = std::stoll(ends.second);
  const Index start =
      ends.first.empty() ? std::max<Index>(total - last, 0) : std::stoll(ends.first);
  const Index stop = ends.first.empty() ? total : std::min(last + 1, total);
  if (start >= stop) return {416};
  reply.headers["Content-Range"] = absl::StrCat("bytes ", start, "-", stop - 1, "/", total);
  return {206, reply.body.substr(start, stop - start), reply.headers};
}

}  // namespace

void Bucket::SetHook(Hook hook) {
  const std::scoped_lock lock(mutex_);
  hook_ = std::move(hook);
}

void Bucket::Put(const std::string& path, std::string bytes) {
  const std::scoped_lock lock(mutex_);
  objects_[path] = {std::move(bytes), ++generation_};
}

void Bucket::Erase(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  objects_.erase(path);
}

std::optional<std::string> Bucket::Get(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  return objects_.contains(path) ? std::optional(objects_[path].bytes) : std::nullopt;
}

size_t Bucket::CountUploads() {
  const std::scoped_lock lock(mutex_);
  return uploads_.size();
}

void Bucket::Upload(const Store& store, const std::string& path) {
  const std::vector<std::string> keys = ixform::internal::ListRecursively(store, "").value();
  for (const std::string& key : keys) {
    const std::unique_ptr<Handle> object = store.Open(key, Store::kWholeObject).value();
    Put(absl::StrCat(path, "/", key), ReadRange(*object, 0, object->size()).value());
  }
}

Reply Bucket::Answer(const Request& request) {
  const std::scoped_lock lock(mutex_);
  const Act act = [&] { return Serve(request); };
  return hook_ ? hook_(request, act) : act();
}

Reply Bucket::Serve(const Request& request) {
  if (request.query.find("list-type") != std::string::npos) return List(request);
  if (request.query.find("upload") != std::string::npos) return ServeUpload(request);
  const bool exists = objects_.contains(request.path);
  if (!exists && request.method != "PUT") return {404, "<Error><Code>NoSuchKey</Code></Error>"};
  if (!MeetsConditions(request)) return {412};
  if (request.method == "DELETE") {
    objects_.erase(request.path);
    return {204};
  }
  Object& object = objects_[request.path];
  if (request.method == "PUT") {
    object = {request.body, ++generation_, MetadataOf(request)};
    return {200};
  }
  Reply reply{200, object.bytes, object.metadata};
  reply.headers["ETag"] = TagOf(object.generation);
  reply.headers["x-goog-generation"] = absl::StrCat(object.generation);
  return request.headers.contains("range") ? WithRange(reply, request.header("range")) : reply;
}

Reply Bucket::List(const Request& request) const {
  const std::string folder = request.path + QueryOf(request)["prefix"];
  std::string page;
  for (const std::string& name : ixform::internal::ListSorted(objects_, folder)) {
    const std::string key = folder.substr(request.path.size()) + name;
    page += name.ends_with('/') ? "<CommonPrefixes><Prefix>" + key + "</Prefix></CommonPrefixes>"
                                : "<Contents><Key>" + key + "</Key></Contents>";
  }
  return {200, "<ListBucketResult>" + page + "</ListBucketResult>"};
}

Reply Bucket::ServeUpload(const Request& request) {
  Headers query = QueryOf(request);
  if (query.contains("uploads")) {
    const std::string id = absl::StrCat(++generation_);
    uploads_[id].metadata = MetadataOf(request);
    return {200, "<InitiateMultipartUploadResult><UploadId>" + id +
                     "</UploadId></InitiateMultipartUploadResult>"};
  }
  const auto upload = uploads_.find(query["uploadId"]);
  if (upload == uploads_.end()) return {404, "<Error><Code>NoSuchUpload</Code></Error>"};
  if (request.method == "PUT") {
    upload->second.parts[std::stoi(query["partNumber"])] = request.body;
    return {200, "", {{"ETag", "part" + query["partNumber"]}}};
  }
  if (request.method == "POST") {
    if (!MeetsConditions(request)) return {412};
    Object object{"", ++generation_, upload->second.metadata};
    for (const auto& [number, bytes] : upload->second.parts) {
      const std::string listed =
          absl::StrCat("<PartNumber>", number, "</PartNumber><ETag>part", number, "</ETag>");
      if (request.body.find(listed) != std::string::npos) object.bytes += bytes;
    }
    objects_[request.path] = object;
  }
  uploads_.erase(upload);
  return request.method == "POST" ? Reply{200, "<CompleteMultipartUploadResult/>"} : Reply{204};
}

bool Bucket::MeetsConditions(const Request& request) const {
  const int generation = objects_.contains(request.path) ? objects_.at(request.path).generation : 0;
  const auto allows = [&](const std::string& name, const std::string& value) {
    return !request.headers.contains(name) || request.header(name) == value;
  };
  return allows("if-match", TagOf(generation)) &&
         allows("x-goog-if-generation-match", absl::StrCat(generation)) &&
         (generation == 0 || !request.headers.contains("if-none-match"));
}

Context RemoteContext(RemoteOptions options) {
  options.first_backoff = std::chrono::milliseconds(1);
  Context context;
  AddRemoteStores(context, options);
  return context;
}

std::shared_ptr<Store> StoreAt(const std::string& url, const RemoteOptions& options) {
  return StoreAt(url, RemoteContext(options));
}

std::shared_ptr<Store> StoreAt(const std::string& url, const Context& context) {
  return ixform::internal::OpenStore(url, context, /*sync=*/false).value();
}

absl::StatusOr<std::string> ReadRange(const Handle& handle, Index offset, Index size) {
  std::string bytes(size, '\0');
  absl::Status status = handle.Read({{offset, ixform::internal::AsMutableBytes(bytes)}});
  if (!status.ok()) return status;
  return bytes;
}

std::string Noise(size_t size, unsigned seed) {
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, std::minstd_rand(seed));
  return bytes;
}

}  // namespace ixform::test
