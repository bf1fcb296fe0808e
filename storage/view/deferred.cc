#include "ixform/storage/view/deferred.h"

#include <algorithm>
#include <atomic>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/spacing.h"
#include "ixform/storage/view/staging.h"
#include "ixform/storage/view/write_order.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Takes no lock, which a forked child might find held. Of two threads that open, the first wins.
template <typename T>
class OpenedOnce {
 public:
  explicit OpenedOnce(std::function<absl::StatusOr<T>()> open) : open_(std::move(open)) {}
  OpenedOnce(const OpenedOnce&) = delete;
  ~OpenedOnce() { delete value_.load(); }

  absl::StatusOr<const T*> Get(absl::FunctionRef<absl::Status(const T&)> check) const {
    const T* known = value_;
    if (known != nullptr) return known;
    IXFORM_ASSIGN_OR_RETURN(T opened, NoThrow(open_));
    IXFORM_RETURN_IF_ERROR(check(opened));
    auto fresh = std::make_unique<const T>(std::move(opened));
    return value_.compare_exchange_strong(known, fresh.get()) ? fresh.release() : known;
  }

  // Null until it is opened.
  const T* opened() const { return value_; }

 private:
  const std::function<absl::StatusOr<T>()> open_;
  mutable std::atomic<const T*> value_ = nullptr;
};

absl::Status NamingPlace(const absl::Status& status, const std::string& location) {
  if (status.message().find(location) != std::string_view::npos) return status;
  return At(status, location);
}

bool HaveSameCells(const ChunkGrid& a, const ChunkGrid& b) {
  for (int d = 0; d < a.rank(); ++d) {
    if (a[d].regular_size() != b[d].regular_size() || a[d].runs() != b[d].runs()) return false;
  }
  return true;
}

class DeferredSource final : public Source {
 public:
  DeferredSource(SourceInfo info, Recipe recipe, std::function<absl::StatusOr<View>()> open,
                 int concurrency)
      : info_(std::move(info)),
        recipe_(recipe.kind.empty() ? nullptr : std::make_unique<Recipe>(std::move(recipe))),
        opened_(std::move(open)),
        concurrency_(concurrency) {}

  const SourceInfo& info() const override { return info_; }
  int concurrency() const override { return concurrency_; }
  bool internal_feeds_sinks() const override { return true; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    IXFORM_ASSIGN_OR_RETURN(const View* view, Open());
    const auto has_sink = [](const Transfer& each) { return each.memory.internal_sink != nullptr; };
    const bool has_sinks = std::ranges::any_of(transfers, has_sink);
    const Source& source = *view->source();
    if (IsPlain(*view) && (!has_sinks || source.internal_feeds_sinks()))
      return source.Read(transfers);
    if (has_sinks) return ReadStaged(*this, transfers);
    Leaves leaves;
    for (const Transfer& transfer : transfers) {
      IXFORM_ASSIGN_OR_RETURN(Transfer inner, Inside(*view, transfer));
      IXFORM_RETURN_IF_ERROR(leaves.Add(source, std::move(inner)));
    }
    return leaves.Read();
  }

  absl::Status Write(absl::Span<const Transfer> transfers) const override {
    IXFORM_ASSIGN_OR_RETURN(const View* view, Open());
    if (IsPlain(*view) && view->info().writable) return view->source()->Write(transfers);
    IXFORM_ASSIGN_OR_RETURN(const auto current, internal_current());
    return WriteThrough(*current, transfers);
  }

  // It forwards to the opened view, whose chunks and codecs need not be those that we describe.
  absl::StatusOr<std::shared_ptr<const Source>> internal_current() const override {
    IXFORM_ASSIGN_OR_RETURN(const View* view, Open());
    IXFORM_ASSIGN_OR_RETURN(const View from_zero, view->Select(Ellipsis()));
    return Relabel(from_zero, {.domain = info_.domain, .dtype = info_.dtype, .writable = true})
        .source();
  }

  const SourceEditor* editor() const override {
    const absl::StatusOr<const View*> view = Open();
    return view.ok() && IsPlain(**view) ? (*view)->source()->editor() : nullptr;
  }

  absl::StatusOr<std::vector<RankVector<Index>>> ListStored() const override {
    IXFORM_ASSIGN_OR_RETURN(const View* view, Open());
    const std::optional<ChunkLayout>& layout = view->info().layout;
    if (!IsPlain(*view) || !layout || !info_.layout ||
        !HaveSameCells(layout->objects(), info_.layout->objects()))
      return Source::ListStored();
    return view->source()->ListStored();
  }

  // Only the array itself knows which other names lead to it.
  std::string identity() const override {
    const absl::StatusOr<const View*> view = Open();
    if (!view.ok()) return info_.location;
    const Source* source = (*view)->source().get();
    while (!source->members().empty()) source = source->members()[0].source().get();
    return source->identity();
  }

  Recipe Describe(absl::Span<const size_t> needed) const override {
    if (!recipe_ && info_.location.empty()) {
      const absl::StatusOr<const View*> view = Open();
      if (!view.ok()) return {.error = view.status()};
      return {.kind = "member", .members = {**view}};
    }
    Recipe recipe = recipe_ ? *recipe_ : Source::Describe(needed);
    recipe.description = info_;
    return recipe;
  }

 private:
  absl::StatusOr<const View*> Open() const {
    absl::StatusOr<const View*> view =
        opened_.Get([&](const View& now) { return CheckAsRecorded(info_, now, Growth::kRefused); });
    if (!view.ok()) return NamingPlace(view.status(), info_.location);
    return view;
  }

  // Whether our transfers are also those of the view's source.
  static bool IsPlain(const View& view) {
    return view.source()->members().empty() &&
           view.transform() == IndexTransform::Identity(view.info().domain);
  }

  static absl::StatusOr<Transfer> Inside(const View& view, Transfer transfer) {
    IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
    const IndexTransform& selection = transfer.source;
    IXFORM_ASSIGN_OR_RETURN(
        transfer.source, Substitute(selection.domain(), selection.maps(), from_zero.transform()));
    return transfer;
  }

  const SourceInfo info_;
  const std::unique_ptr<const Recipe> recipe_;
  const OpenedOnce<View> opened_;
  const int concurrency_;
};

class DeferredGroup final : public GroupSource {
 public:
  DeferredGroup(GroupInfo info, std::function<absl::StatusOr<Group>()> open)
      : info_(std::move(info)), opened_(std::move(open)) {}

  const GroupInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    IXFORM_ASSIGN_OR_RETURN(const Group* group, Get());
    return group->ListMembers();
  }

  absl::StatusOr<std::vector<std::string>> ListVariables() const override {
    IXFORM_ASSIGN_OR_RETURN(const Group* group, Get());
    return group->ListVariables();
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    IXFORM_ASSIGN_OR_RETURN(const Group* group, Get());
    return group->Open(path);
  }

  const GroupEditor* editor() const override {
    const absl::StatusOr<const Group*> group = Get();
    return group.ok() ? (*group)->source()->editor() : nullptr;
  }

  void Close() const override {
    if (const Group* group = opened_.opened()) group->source()->Close();
  }

 private:
  absl::StatusOr<const Group*> Get() const {
    absl::StatusOr<const Group*> group = opened_.Get([](const Group&) { return absl::OkStatus(); });
    if (group.ok()) return group;
    // NotFound would say that a member is missing, when all of them are.
    const absl::Status named = NamingPlace(group.status(), info_.location);
    return absl::IsNotFound(named) ? DataLoss(named.message()) : named;
  }

  const GroupInfo info_;
  const OpenedOnce<Group> opened_;
};

}  // namespace

View Defer(SourceInfo info, Recipe recipe, std::function<absl::StatusOr<View>()> open,
           int concurrency) {
  return View(std::make_shared<DeferredSource>(std::move(info), std::move(recipe), std::move(open),
                                               concurrency));
}

Group DeferGroup(GroupInfo info, std::function<absl::StatusOr<Group>()> open) {
  return Group(std::make_shared<DeferredGroup>(std::move(info), std::move(open)));
}

View LeftOut(SourceInfo info) {
  info.location.clear();
  info.layout.reset();
  const auto refuse = []() -> absl::StatusOr<View> {
    return OutOfRange("this member was left out when a selection of its join was saved");
  };
  return Defer(std::move(info), {"left_out"}, refuse, 1);
}

absl::Status CheckAsRecorded(const SourceInfo& recorded, const View& now, Growth growth) {
  if (now.dtype() != recorded.dtype) {
    return InvalidArgument("its type was ", recorded.dtype.name(), " when it was recorded, and is ",
                           now.dtype().name());
  }
  const auto fits = [&](Index before, Index after) {
    return growth == Growth::kAllowed ? before <= after : before == after;
  };
  if (!std::ranges::equal(recorded.domain.shape(), now.shape(), fits)) {
    return InvalidArgument("its shape was ", Tuple(recorded.domain.shape()),
                           " when it was recorded, and is ", Tuple(now.shape()));
  }
  for (int d = 0; d < now.rank(); ++d) {
    const std::string& before = recorded.domain[d].label;
    const std::string& after = now.domain()[d].label;
    if (before.empty() || after.empty() || before == after) continue;
    return InvalidArgument("its dimension ", d, " was \"", before,
                           "\" when it was recorded, and is \"", after, "\"");
  }
  const Attributes attributes = now.attributes();
  std::string_view name = FindChangeOfMeaning(recorded.attributes, attributes, now.dtype());
  // Steps were recorded for numbers without units, so here none may be added.
  if (name.empty()) name = FindChangeOfMeaning(attributes, recorded.attributes, now.dtype());
  // The members of a joined dataset have no location, and share one description.
  if (name.empty() && !recorded.location.empty())
    name = FindOtherPlace(recorded.attributes, attributes);
  if (name.empty()) return absl::OkStatus();
  return InvalidArgument("its ", name, " was ", Brief(recorded.attributes[name]),
                         " when it was recorded, and is ", Brief(attributes[name]));
}

}  // namespace ixform::internal
