#include "ixform/storage/remote/bucket_store.h"

#include <algorithm>
#include <atomic>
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
#include "ixform/storage/store/write_fence.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each lost race means that another writer won, so this is room for many writers to one object.
constexpr int kMostConflicts = 64;

// A version comes back only if others write the same bytes again, which they seldom do in a row.
constexpr int kMostRefusalsOfVersion = 8;

// Up to this size, a refused write costs no more than a question ahead of it.
constexpr size_t kLargestGuess = size_t{256} << 10;

using Version = std::optional<std::string>;  // No value if the object is absent.
using Body = std::optional<std::string>;     // No value deletes the object.

absl::StatusOr<Body> Apply(Store::Updater update, const Handle* current) {
  IXFORM_ASSIGN_OR_RETURN(Store::Contents contents, update(current));
  if (!contents) return Body();
  return Body(contents->size() == 1 ? std::move(contents->front()) : absl::StrJoin(*contents, ""));
}

std::string MakeWriteMark() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random()), "-", absl::Hex(random()), "-", absl::Hex(random()));
}

std::string ProbeKeyIn(std::string_view folder) {
  return absl::StrCat(folder, ".ixform-probe-", MakeWriteMark());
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

// One call of Update, through all its attempts.
struct PendingUpdate {
  std::string key;
  bool needs_current;
  Store::Updater update;
  const std::string mark = MakeWriteMark();
  Body body;
  int attempts = 0;
  bool may_have_made = false;  // The object, where there was none.
  RefusedVersions refused;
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
    PendingUpdate pending{full_key, needs_current, update};
    const auto attempt = [&]() -> absl::Status {
      // The first refusal of a whole object is mostly a wrong guess, and not a race.
      if (const int races = pending.attempts - (needs_current ? 0 : 1); races > 0)
        IXFORM_RETURN_IF_ERROR(Sleep(client()->BackOff(std::min(races, 3))));
      ++pending.attempts;
      return TryUpdate(pending);
    };
    const auto keep_trying = [&]() -> absl::Status {
      absl::Status status = Retry(attempt, kMostConflicts);
      if (pending.may_have_made && WriteFence::IsOutlived())
        IXFORM_RETURN_IF_ERROR(TakeBack(key, pending));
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
      return At(ProbeConditions(*client(), dialect_, ProbeKeyIn(prefix), *lessons_),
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

  // Makes the body, and gives the version that it may replace.
  absl::StatusOr<Version> Prepare(PendingUpdate& pending) const {
    if (!pending.needs_current && pending.attempts == 1) {
      IXFORM_ASSIGN_OR_RETURN(pending.body, Apply(pending.update, nullptr));
    }
    if (!pending.needs_current) {
      // Most whole objects are new, and then a guess spares a request.
      const bool guesses = pending.attempts == 1 && pending.body &&
                           (WriteFence::ExpectsAbsent() ||
                            (!last_was_there_ && pending.body->size() <= kLargestGuess));
      if (guesses || !IsConditional(pending)) return std::nullopt;
    }
    IXFORM_ASSIGN_OR_RETURN(
        std::optional<HttpResponse> seen,
        Get(pending.key, pending.needs_current ? kWholeObject : ByteRange{0, 1}));
    Version version;
    if (seen) version = seen->header(dialect_.version);
    if (!pending.needs_current) {
      last_was_there_ = seen.has_value();
      return version;
    }
    std::unique_ptr<Handle> current;
    if (seen) current = MakeHttpHandle(client(), pending.key, *std::move(seen));
    IXFORM_ASSIGN_OR_RETURN(pending.body, Apply(pending.update, current.get()));
    return version;
  }

  std::atomic<ConditionSupport>& SupportFor(const Body& body) const {
    return body ? lessons_->puts : lessons_->deletes;
  }

  bool IsConditional(const PendingUpdate& pending) const {
    const ConditionSupport support = SupportFor(pending.body);
    if (support == ConditionSupport::kRefused) return false;
    return pending.needs_current || (WriteFence::IsUp() && support != ConditionSupport::kIgnored);
  }

  // Aborted if it is to be tried again, as when another writer came first.
  absl::Status TryUpdate(PendingUpdate& pending) const {
    IXFORM_ASSIGN_OR_RETURN(const Version version, Prepare(pending));
    const Body& body = pending.body;
    const bool is_conditional =
        IsConditional(pending) && (pending.needs_current || !version || IsStrongTag(*version));
    if (!body && !version && (pending.needs_current || is_conditional)) return absl::OkStatus();
    IXFORM_RETURN_IF_ERROR(WriteFence::Check());

    std::atomic<ConditionSupport>& support = SupportFor(body);
    const int repeats = is_conditional && version ? pending.refused.Try(*version) : 0;
    if (repeats == kMostRefusalsOfVersion) {
      return absl::FailedPreconditionError(
          "the server refuses a conditional write although the object has not changed");
    }
    // If the object has not changed, it was the spelling of the condition that was refused.
    const bool is_bare = lessons_->wants_bare_tags != (repeats % 2 == 1);
    HttpRequest request{.key = pending.key};
    if (is_conditional) {
      IXFORM_ASSIGN_OR_RETURN(request.headers.emplace_back(), ConditionFor(version, is_bare));
    }
    IXFORM_ASSIGN_OR_RETURN(const HttpResponse response,
                            Write(std::move(request), body, pending.mark));
    if (response.status / 100 == 2 || response.may_be_repeat) pending.may_have_made = !version;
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
    if (pending.needs_current && response.may_be_repeat) return SettleRepeat(pending);
    return absl::AbortedError("");
  }

  // Deletes the object if it is still the one that was written. Without exclusion, that may have
  // taken the place of another.
  absl::Status TakeBack(std::string_view key, const PendingUpdate& pending) {
    if (!CheckExclusion(key.substr(0, key.rfind('/') + 1)).ok()) return absl::OkStatus();
    IXFORM_ASSIGN_OR_RETURN(const std::optional<HttpResponse> now, Get(pending.key, {0, 1}));
    if (!now || now->header(dialect_.write_mark) != pending.mark) return absl::OkStatus();
    HttpRequest request{.method = "DELETE", .key = pending.key};
    const std::string version(now->header(dialect_.version));
    if (lessons_->deletes == ConditionSupport::kHonoured && IsStrongTag(version)) {
      IXFORM_ASSIGN_OR_RETURN(request.headers.emplace_back(),
                              ConditionFor(version, lessons_->wants_bare_tags));
    }
    IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, client()->Send(request));
    const bool is_settled =
        response.status / 100 == 2 || response.status == 404 || response.status == 412;
    return is_settled ? absl::OkStatus() : Refusal(response);
  }

  absl::StatusOr<std::string> ConditionFor(const Version& version, bool is_bare) const {
    if (!version) return std::string(dialect_.if_absent);
    if (!IsStrongTag(*version)) {
      return DataLoss("the server gives no strong ", dialect_.version,
                      ", so a write cannot be conditional");
    }
    std::string_view value = *version;
    if (is_bare) value = absl::StripSuffix(absl::StripPrefix(value, "\""), "\"");
    return absl::StrCat(dialect_.if_version, ": ", value);
  }

  // A server may honour the condition of a PUT, and not that of a multipart upload.
  absl::StatusOr<bool> KeepsConditionInParts(const HttpRequest& put) const {
    if (put.headers.empty() || lessons_->puts != ConditionSupport::kHonoured) return true;
    const auto probe = [&]() -> absl::Status {
      if (lessons_->completions != ConditionSupport::kUnknown) return absl::OkStatus();
      const std::string key = ProbeKeyIn(put.key.substr(0, put.key.rfind('/') + 1));
      IXFORM_ASSIGN_OR_RETURN(lessons_->completions, ProbeCompletion(*client(), dialect_, key));
      return absl::OkStatus();
    };
    IXFORM_RETURN_IF_ERROR(lessons_->probing.Hold(probe));
    return lessons_->completions == ConditionSupport::kHonoured;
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
      IXFORM_ASSIGN_OR_RETURN(const bool is_safe, KeepsConditionInParts(request));
      if (is_safe) return PutInParts(*client(), request, metadata);
    }
    request.headers.push_back(metadata);
    return client()->Send(request);
  }

  // A write whose reply was lost has been sent again, and refused. The one that came first may have
  // been itself, and an update such as an append must not be applied twice.
  absl::Status SettleRepeat(const PendingUpdate& pending) const {
    const Body& body = pending.body;
    IXFORM_ASSIGN_OR_RETURN(const std::optional<HttpResponse> now, Get(pending.key, kWholeObject));
    if (!now && !body) return absl::OkStatus();
    if (now && body) {
      // Not every server keeps the mark.
      const std::string_view found = now->header(dialect_.write_mark);
      if (found.empty() ? now->body == *body : found == pending.mark) return absl::OkStatus();
    }
    std::optional<MemoryHandle> written;
    if (body) written.emplace(AsBytes(*body));
    const absl::StatusOr<Body> twice = Apply(pending.update, written ? &*written : nullptr);
    // A second application is harmless if it changes nothing, or refuses.
    if (!twice.ok() || *twice == body) return absl::AbortedError("");
    return absl::UnknownError(
        "the reply to a write was lost, and another writer has changed the object since, so it is "
        "not known whether the write took effect");
  }

  const BucketDialect dialect_;
  const std::shared_ptr<BucketLessons> lessons_;
  mutable std::atomic<bool> last_was_there_ = false;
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
  if (endpoint.empty())
    lessons->puts = lessons->deletes = lessons->completions = ConditionSupport::kHonoured;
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
