#include "ixform/storage/remote/conditions.h"

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/remote/bucket_xml.h"
#include "ixform/storage/remote/multipart.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<ConditionSupport> SupportShownBy(const HttpResponse& response) {
  if (response.status == 412 || response.status == 409) return ConditionSupport::kHonoured;
  if (response.status / 100 == 2) return ConditionSupport::kIgnored;
  if (LacksConditions(response)) return ConditionSupport::kRefused;
  return Refusal(response);
}

absl::StatusOr<ConditionSupport> TryFalseCondition(const HttpClient& client, HttpRequest request,
                                                   std::string_view condition) {
  request.headers.emplace_back(condition);
  IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, client.Send(request));
  return SupportShownBy(response);
}

}  // namespace

absl::Status ProbeConditions(const HttpClient& client, const BucketDialect& dialect,
                             const std::string& key, BucketLessons& lessons) {
  const HttpRequest put{.method = "PUT", .key = key, .body = "?"};
  const HttpRequest erase{.method = "DELETE", .key = key};
  const absl::Cleanup tidy = [&] { client.SendToTidy(erase); };
  IXFORM_ASSIGN_OR_RETURN(const HttpResponse made, client.Send(put));
  if (made.status / 100 != 2) return Refusal(made);

  const std::string if_other = absl::StrCat(dialect.if_version, ": ", dialect.unused_version);
  IXFORM_ASSIGN_OR_RETURN(ConditionSupport puts, TryFalseCondition(client, put, if_other));
  if (puts == ConditionSupport::kHonoured) {
    IXFORM_ASSIGN_OR_RETURN(puts, TryFalseCondition(client, put, dialect.if_absent));
  }
  // A key may permit writing but not deleting.
  lessons.deletes = TryFalseCondition(client, erase, if_other).value_or(ConditionSupport::kIgnored);
  lessons.puts = puts;
  return absl::OkStatus();
}

absl::StatusOr<ConditionSupport> ProbeCompletion(const HttpClient& client,
                                                 const BucketDialect& dialect,
                                                 const std::string& key) {
  HttpRequest put{.method = "PUT", .key = key, .body = "?"};
  const absl::Cleanup tidy = [&] { client.SendToTidy({.method = "DELETE", .key = key}); };
  IXFORM_ASSIGN_OR_RETURN(const HttpResponse made, client.Send(put));
  if (made.status / 100 != 2) return Refusal(made);
  put.headers = {absl::StrCat(dialect.if_version, ": ", dialect.unused_version)};
  IXFORM_ASSIGN_OR_RETURN(const HttpResponse completed,
                          PutInParts(client, put, absl::StrCat(dialect.write_mark, ": probe")));
  return SupportShownBy(completed);
}

bool LacksConditions(const HttpResponse& response) {
  return response.status == 501 ||
         (response.status == 400 && ErrorField(response.body, "Code") == "NotImplemented");
}

}  // namespace ixform::internal
