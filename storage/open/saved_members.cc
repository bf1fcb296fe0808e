#include "ixform/storage/open/saved_members.h"

#include <algorithm>

#include "ixform/storage/open.h"
#include "ixform/storage/open/find_file.h"
#include "ixform/storage/open/saved_file.h"
#include "ixform/storage/store/location.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Most of the time of opening a file on a server is spent waiting.
constexpr int kRemoteOpensAtOnce = 32;

// A saved view that named another could lead round in a circle, and past every limit.
Context WithoutSavedViews(Context context) {
  FileFormat format = SavedFormat(context);
  format.open = [](const OpenedFile&, const std::string&, const Context&,
                   const OpenOptions&) -> absl::StatusOr<Node> {
    return InvalidArgument("a saved view cannot be a member of another");
  };
  context.AddFormat(std::string(kSavedFormatName), std::move(format));
  return context;
}

absl::Status OtherIdentity(const std::string& location) {
  return InvalidArgument(
      location, " may not be the array that was pickled: that one was opened ",
      "with another query, endpoint or credentials, which a pickle does not hold");
}

absl::StatusOr<Node> OpenNamed(const Access& access, const std::string& location) {
  const File& from = *access.named_by;
  IXFORM_ASSIGN_OR_RETURN(
      const File file, At(from.Beside(NameFrom(from, location), access.context), from.location()));
  if (access.needs_query && !HasQuery(file.identity(), file.location())) {
    return InvalidArgument(location, " was opened with a query, which a saved view does not hold: ",
                           "keep the view on the same server, and open it with that query");
  }
  absl::StatusOr<Node> node = OpenInStore(file.store(), file.key(), access.context, access.options);
  if (!access.options.writable || !absl::IsFailedPrecondition(node.status())) return node;
  // A member that cannot be written says so when it is written, and not when it is read.
  OpenOptions read_only = access.options;
  read_only.writable = false;
  return OpenInStore(file.store(), file.key(), access.context, read_only);
}

}  // namespace

struct SavedMembers::Place {
  absl::StatusOr<Node> Open() const {
    if (access->named_by) return OpenNamed(*access, location);
    IXFORM_ASSIGN_OR_RETURN(Node node, OpenNode(location, access->options, access->context));
    if (!digest) return node;
    const View* view = std::get_if<View>(&node.value);
    const std::string identity =
        view != nullptr ? view->source()->identity() : std::get<Group>(node.value).info().identity;
    if (digest(identity) != expected_digest) return OtherIdentity(location);
    return node;
  }

  std::string location;
  std::shared_ptr<const Access> access;
  std::function<std::string(const std::string&)> digest;  // Null if the location says it all.
  std::string expected_digest;
};

SavedMembers::SavedMembers(const File& file, const Context& context, const OpenOptions& options)
    : access_{WithoutSavedViews(context), options, std::make_shared<File>(file)},
      target_(TargetOfLink(file)) {}

SavedMembers::SavedMembers(const Attachments& attachments, const Context& context)
    : attachments_(&attachments), access_{context} {}

absl::StatusOr<View> SavedMembers::MakeArray(const Json& arguments, SourceInfo recorded) {
  IXFORM_ASSIGN_OR_RETURN(Place place, Find(arguments));
  if (attachments_ != nullptr && arguments.value("open", false)) {
    IXFORM_ASSIGN_OR_RETURN(const Node node, place.Open());
    IXFORM_ASSIGN_OR_RETURN(const View view, node.ToArray());
    IXFORM_RETURN_IF_ERROR(At(CheckAsRecorded(recorded, view, Growth::kAllowed), place.location));
    return view.Apply(IndexTransform::Identity(recorded.domain));
  }
  recorded.location = place.location;
  recorded.access = place.access;
  recorded.version = version_;
  recorded.writable = place.access->options.writable;
  const int threads = place.access->context.threads();
  const int concurrency = IsLocal(place.location) ? threads : std::max(threads, kRemoteOpensAtOnce);
  auto open = [place = std::move(place)]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const Node node, place.Open());
    return node.ToArray();
  };
  return Defer(std::move(recorded), {}, std::move(open), concurrency);
}

absl::StatusOr<Group> SavedMembers::MakeGroup(const Json& arguments, GroupInfo recorded) {
  IXFORM_ASSIGN_OR_RETURN(Place place, Find(arguments));
  recorded.location = place.location;
  recorded.access = place.access;
  recorded.version = version_;
  // Its identity cannot be pickled again unless it is known.
  const bool opens_now =
      place.digest != nullptr || (attachments_ != nullptr && arguments.value("open", false));
  auto open = [place = std::move(place)]() -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(const Node node, place.Open());
    return node.ToGroup();
  };
  if (opens_now) return open();
  return DeferGroup(std::move(recorded), std::move(open));
}

absl::StatusOr<SavedMembers::Place> SavedMembers::Find(const Json& arguments) {
  Place place{.location = arguments.at("location")};
  Json how = arguments;
  how.erase("location");
  how.erase("version");
  if (!how.contains("named_by")) how.erase("identity");
  bool is_by_target = false;
  if (!target_.empty() && IsLocal(place.location)) {
    IXFORM_ASSIGN_OR_RETURN(const bool is_by_link, LiesBesideLink(access_.named_by->location(),
                                                                  target_, PathOf(place.location)));
    is_by_target = !is_by_link;
  }
  std::shared_ptr<const Access>& access = shared_[{DumpJson(how), is_by_target}];
  if (access == nullptr && attachments_ != nullptr) {
    IXFORM_ASSIGN_OR_RETURN(access, PickledAccess(arguments));
  } else if (access == nullptr) {
    IXFORM_ASSIGN_OR_RETURN(access, NamedAccess(arguments, is_by_target));
  }
  place.access = access;
  if (attachments_ == nullptr) {
    if (place.location != RedactUrl(place.location))
      return InvalidArgument(RedactUrl(place.location), " is named with credentials or a query");
    place.location = LocationFrom(*access->named_by, place.location);
  } else if (!access->named_by && arguments.contains("identity")) {
    place.digest = attachments_->digest;
    place.expected_digest = arguments["identity"];
  }
  return place;
}

absl::StatusOr<std::shared_ptr<const Access>> SavedMembers::NamedAccess(const Json& arguments,
                                                                        bool is_by_target) const {
  auto access = std::make_shared<Access>(access_);
  if (Member(arguments, "missing") == "raise") access->options.missing = Missing::kRaise;
  access->needs_query = arguments.value("query", false);
  if (!is_by_target) return access;
  IXFORM_ASSIGN_OR_RETURN(const File file, File::At(target_, access->context));
  access->named_by = std::make_shared<File>(file);
  return access;
}

absl::StatusOr<std::shared_ptr<const Access>> SavedMembers::PickledAccess(
    const Json& arguments) const {
  auto access = std::make_shared<Access>(access_);
  if (arguments.contains("context"))
    access->context = attachments_->contexts.at(arguments["context"]);
  access->options.writable = arguments.value("writable", false);
  access->options.sync = arguments.value("sync", true);
  access->options.consolidated = arguments.value("consolidated", false);
  if (Member(arguments, "missing") == "raise") access->options.missing = Missing::kRaise;
  if (!arguments.contains("named_by")) return access;
  IXFORM_ASSIGN_OR_RETURN(const File file,
                          FindSavedFile(ToText(arguments["named_by"]), access->context));
  if (arguments.contains("identity") &&
      arguments["identity"] != attachments_->digest(file.identity()))
    return OtherIdentity(file.location());
  access->context = WithoutSavedViews(access->context);
  access->named_by = std::make_shared<File>(file);
  access->needs_query = arguments.value("query", false);
  return access;
}

}  // namespace ixform::internal
