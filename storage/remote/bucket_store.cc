#include "ixform/storage/remote/bucket_store.h"

#include <algorithm>
#include <random>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/named_lock.h"
#include "ixform/storage/base/retry.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/remote/bucket_xml.h"
#include "ixform/storage/remote/conditions.h"
#include "ixform/storage/remote/http_handle.h"
#include "ixform/storage/remote/http_store.h"
#include "ixform/storage/remote/multipart.h"
#include "ixform/storage/remote/url.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/location.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each lost race means that another writer won, so this is room for many writers to one object.
constexpr int kMostConflicts = 64;

// A version comes back only if others write the same bytes again, which they seldom do in a row.
constexpr int kMostRefusalsOfVersion = 8;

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

// The versions on which the attempts at one update were refused.
class RefusedVersions {
 public:
  // Counts how often in a row this one has been tried before, though the object still has it.
  int Try(std::string_view version) {
    repeats_ = version == last_ ? repeats_ + 1 : 0;
    last_ = version;
    return repeats_;
  }

 private:
  std::string last_;
  int repeats_ = 0;
};

class BucketStore : public HttpStore {
 public:
  BucketStore(std::shared_ptr<const HttpClient> client, Place place, const BucketDialect& dialect,
              std::shared_ptr<BucketLessons> lessons)
      : HttpStore(std::move(client), std::move(place)),
        dialect_(dialect),
        lessons_(std::move(lessons)) {}

  Traits traits() const override {
    Traits traits = HttpStore::traits();
    traits.writable = true;
    traits.deletes_exclusively =
        client()->options().sole_writer || lessons_->deletes == ConditionSupport::kHonoured;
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
    RefusedVersions refused;
    int conflicts = 0;
    const auto attempt = [&]() -> absl::Status {
      if (conflicts > 0) IXFORM_RETURN_IF_ERROR(Sleep(client()->BackOff(std::min(conflicts, 3))));
      ++conflicts;
      return TryUpdate(full_key, needs_current, update, refused);
    };
    const auto keep_trying = [&] {
      absl::Status status = Retry(attempt, kMostConflicts);
      if (!absl::IsAborted(status)) return status;
      return absl::AbortedError(
          absl::StrCat("other writers changed the object ", kMostConflicts, " times in a row"));
    };
    if (!client()->options().sole_writer) return keep_trying();
    return HoldName(absl::StrCat(identity(), "/", key), keep_trying);
  }

  absl::Status CheckExclusion(std::string_view folder) override {
    if (client()->options().sole_writer) return absl::OkStatus();
    IXFORM_ASSIGN_OR_RETURN(const std::string prefix, FullKey(folder));
    const auto probe = [&] {
      if (lessons_->puts != ConditionSupport::kUnknown) return absl::OkStatus();
      const std::string key = absl::StrCat(prefix, ".ixform-probe-", MakeWriteMark());
      return At(ProbeConditions(*client(), dialect_, key, *lessons_),
                "finding out whether the server honours conditions");
    };
    if (lessons_->puts == ConditionSupport::kUnknown) {
      IXFORM_RETURN_IF_ERROR(lessons_->probing.Hold(probe));
    }
    if (lessons_->puts == ConditionSupport::kHonoured) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the server does not honour conditional writes, so changing a part of an object could "
        "erase another writer's change; write whole chunks or shards, or set sole_writer in the "
        "context if no other process writes there");
  }

 private:
  absl::Status AddNames(const std::string& prefix, std::vector<std::string>& names) const {
    std::set<std::string> tokens;
    std::string token;
    do {
      const std::string query = absl::StrCat(
          token.empty() ? ""
                        : "continuation-token=" + UrlEscape(token, /*keep_slashes=*/false) + "&",
          "delimiter=%2F&list-type=2&prefix=", UrlEscape(prefix, /*keep_slashes=*/false));
      IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, client()->Send({.query = query}));
      if (response.status != 200) return Refusal(response);
      IXFORM_ASSIGN_OR_RETURN(ListingPage page, ParseListingPage(response.body, prefix));
      std::ranges::move(page.names, std::back_inserter(names));
      token = std::move(page.next_token);
      if (!tokens.insert(token).second) return DataLoss("the listing repeats a page");
    } while (!token.empty());
    return absl::OkStatus();
  }

  // Aborted if it is to be tried again, as when another writer came first.
  absl::Status TryUpdate(const std::string& key, bool needs_current, Updater update,
                         RefusedVersions& refused) const {
    std::optional<std::string> version;  // No value if the object is absent.
    std::unique_ptr<Handle> current;
    if (needs_current) {
      IXFORM_ASSIGN_OR_RETURN(std::optional<HttpResponse> seen, Get(key, kWholeObject));
      if (seen) version = seen->header(dialect_.version);
      if (seen) current = MakeHttpHandle(client(), key, *std::move(seen));
    }
    IXFORM_ASSIGN_OR_RETURN(const Body body, Apply(update, current.get()));
    current.reset();
    if (!body && needs_current && !version) return absl::OkStatus();

    std::atomic<ConditionSupport>& support = body ? lessons_->puts : lessons_->deletes;
    const bool is_conditional = needs_current && support != ConditionSupport::kRefused;
    const int repeats = is_conditional && version ? refused.Try(*version) : 0;
    if (repeats == kMostRefusalsOfVersion) {
      return absl::FailedPreconditionError(
          "the server refuses a conditional write although the object has not changed");
    }
    // If the object has not changed, it was the spelling of the condition that was refused.
    const bool is_bare = lessons_->wants_bare_tags != (repeats % 2 == 1);
    HttpRequest request{.key = key};
    if (is_conditional) {
      IXFORM_ASSIGN_OR_RETURN(request.headers.emplace_back(), ConditionFor(version, is_bare));
    }
    const std::string mark = MakeWriteMark();
    IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, Write(std::move(request), body, mark));
    if (response.status / 100 == 2) {
      if (repeats > 0) lessons_->wants_bare_tags = is_bare;
      return absl::OkStatus();
    }
    if (is_conditional && LacksConditions(response)) {
      // A caller that CheckExclusion has let through relies on the condition.
      if (support == ConditionSupport::kHonoured)
        return At(Refusal(response), "a conditional write");
      support = ConditionSupport::kRefused;
      return absl::AbortedError("");
    }
    const bool is_gone =
        response.status == 404 && ErrorField(response.body, "Code") != "NoSuchBucket";
    // Google refuses to delete what is not there.
    if (is_gone && !body && !is_conditional) return absl::OkStatus();
    const bool is_conflict = response.status == 412 || response.status == 409 ||
                             (is_gone && (version || response.may_be_repeat));
    if (!is_conflict) return Refusal(response);
    if (needs_current && response.may_be_repeat) return SettleRepeat(key, body, mark, update);
    return absl::AbortedError("");
  }

  absl::StatusOr<std::string> ConditionFor(const std::optional<std::string>& version,
                                           bool is_bare) const {
    if (!version) return std::string(dialect_.if_absent);
    if (!IsStrongTag(*version)) {
      return DataLoss("the server gives no strong ", dialect_.version,
                      ", so a write cannot be conditional");
    }
    std::string_view value = *version;
    if (is_bare) value = absl::StripSuffix(absl::StripPrefix(value, "\""), "\"");
    return absl::StrCat(dialect_.if_version, ": ", value);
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
  const std::shared_ptr<BucketLessons> lessons_;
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

std::string BucketUrl::At(std::string_view endpoint) const {
  return absl::StrCat(endpoint, " ", scheme, "://", bucket);
}

absl::StatusOr<std::shared_ptr<Store>> MakeBucketStore(std::unique_ptr<Service> service,
                                                       const BucketDialect& dialect,
                                                       const BucketUrl& url,
                                                       const std::string& endpoint,
                                                       const RemoteSetup& setup) {
  const RemoteOptions& options = setup.options;
  if (options.part_bytes < 1) return InvalidArgument("part_bytes must be at least 1");
  const std::string root = absl::StrCat(url.scheme, "://", url.bucket);
  IXFORM_ASSIGN_OR_RETURN(
      std::shared_ptr<const HttpClient> client,
      HttpClient::Create(std::move(service), OriginOf(endpoint.empty() ? root : endpoint), setup));
  std::string location = absl::StrCat(root, "/", url.prefix);
  location.pop_back();
  const std::string identity = endpoint.empty() ? location : absl::StrCat(endpoint, " ", location);
  std::shared_ptr<BucketLessons> lessons = setup.lessons->About(url.At(endpoint));
  // Amazon and Google document theirs.
  if (endpoint.empty()) lessons->puts = lessons->deletes = ConditionSupport::kHonoured;
  return std::make_shared<BucketStore>(std::move(client),
                                       HttpStore::Place{location, identity, url.prefix}, dialect,
                                       std::move(lessons));
}

bool IsHostLabel(std::string_view text) {
  return !text.empty() && absl::ascii_isalnum(text[0]) && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
  });
}

}  // namespace ixform::internal
