// Writes a view or a group as a list of parts, each after those that it is made of.

#include <deque>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "ixform/storage/open/recipes.h"
#include "ixform/storage/open/saved_text.h"
#include "ixform/storage/open/saved_values.h"
#include "ixform/storage/store/location.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Links in a file may lead round in a circle.
constexpr int kMaxListedDepth = 32;

// Lines of JSON, each of which is kept once.
class Table {
 public:
  size_t Add(std::string line) {
    const auto [place, is_new] = numbers_.try_emplace(line, lines_.size());
    if (is_new) lines_.push_back(std::move(line));
    return place->second;
  }

  const std::string& operator[](size_t number) const { return lines_[number]; }

  std::string ToText() const {
    return lines_.empty() ? "[]" : absl::StrCat("[\n  ", absl::StrJoin(lines_, ",\n  "), "\n ]");
  }

 private:
  std::vector<std::string> lines_;
  absl::flat_hash_map<std::string, size_t> numbers_;
};

const void* AddressOf(const Node& node) {
  if (const View* view = std::get_if<View>(&node.value)) return view->source().get();
  return std::get<Group>(node.value).source().get();
}

// An array that is opened again at once brings its own metadata, and is only checked against this.
SourceInfo KeepWhatIsChecked(const SourceInfo& info) {
  return {.domain = info.domain, .dtype = info.dtype, .attributes = MeaningIn(info.attributes)};
}

// A group as its attributes and its members.
absl::StatusOr<Recipe> ListGroup(const Group& group) {
  Recipe recipe{"group", {{"names", Json::array()}, {"group_names", Json::array()}}};
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, group.ListVariables());
  for (const std::string& name : names) {
    IXFORM_ASSIGN_OR_RETURN(Node member, At(group.Open(name), name));
    if (View* view = std::get_if<View>(&member.value)) {
      recipe.arguments["names"].push_back(name);
      recipe.members.push_back(std::move(*view));
    } else {
      recipe.arguments["group_names"].push_back(name);
      recipe.groups.push_back(std::get<Group>(std::move(member.value)));
    }
  }
  return recipe;
}

class SavedWriter {
 public:
  enum class Purpose : std::uint8_t { kFile, kPickle, kToken };

  explicit SavedWriter(const File& file) : purpose_(Purpose::kFile), file_(&file) {}
  SavedWriter(Purpose purpose, Attachments& attachments)
      : purpose_(purpose), attachments_(&attachments) {}

  absl::StatusOr<std::string> Write(const Node& root) {
    const View* view = std::get_if<View>(&root.value);
    if (view != nullptr) {
      IXFORM_ASSIGN_OR_RETURN(needed_, FindNeededMembers(*view));
    }
    IXFORM_RETURN_IF_ERROR(WriteParts(root));
    Json last = written_.at(AddressOf(root)).number;
    if (view != nullptr) {
      IXFORM_ASSIGN_OR_RETURN(last, Refer(*view));
    }
    return absl::StrCat("{\n \"$format\": \"ixform\",\n \"version\": ", kSavedVersion,
                        ",\n \"root\": ", last.dump(), ",\n \"parts\": ", parts_.ToText(),
                        ",\n \"transforms\": ", transforms_.ToText(),
                        ",\n \"descriptions\": ", descriptions_.ToText(), "\n}\n");
  }

 private:
  struct Visit {
    Node node;
    Recipe recipe;
    int listed_depth = 0;
    bool stays_lazy = false;  // Whether it lies below something that is opened when it is read.
    size_t done = 0;          // Of its members and then its groups.
  };

  struct Written {
    std::shared_ptr<const void> source;  // Held, so that no other takes its address.
    size_t number = 0;
    Expansion expansion;
  };

  // A stack, not recursion, since views may be nested to any depth.
  absl::Status WriteParts(const Node& root) {
    std::deque<Visit> path;
    IXFORM_RETURN_IF_ERROR(Enter(root, path));
    while (!path.empty()) {
      Visit& last = path.back();
      const size_t views = last.recipe.members.size();
      if (last.done == views + last.recipe.groups.size()) {
        IXFORM_RETURN_IF_ERROR(WritePart(last, /*is_root=*/path.size() == 1));
        path.pop_back();
        continue;
      }
      const size_t next = last.done++;
      IXFORM_RETURN_IF_ERROR(Enter(
          next < views ? Node{last.recipe.members[next]} : Node{last.recipe.groups[next - views]},
          path));
    }
    return absl::OkStatus();
  }

  absl::Status Enter(const Node& node, std::deque<Visit>& path) {
    if (written_.contains(AddressOf(node))) return absl::OkStatus();
    Visit visit{.node = node};
    if (!path.empty()) {
      visit.listed_depth = path.back().listed_depth;
      visit.stays_lazy = path.back().stays_lazy || path.back().recipe.kind == "member";
    }
    if (const View* view = std::get_if<View>(&node.value)) {
      visit.recipe = view->source()->Describe(NeededOf(*view->source()));
      IXFORM_RETURN_IF_ERROR(visit.recipe.error);
      if (visit.recipe.kind.empty()) {
        return InvalidArgument("an array of the format \"", view->info().format,
                               "\" does not say how to make it again: copy it first");
      }
    } else {
      const auto& group = std::get<Group>(node.value);
      visit.recipe = group.source()->Describe();
      IXFORM_RETURN_IF_ERROR(visit.recipe.error);
      // Only its members know whether such a group has changed.
      const bool lacks_version = visit.recipe.kind == "stored" && group.info().version.empty();
      if (visit.recipe.kind.empty() || (purpose_ == Purpose::kToken && lacks_version)) {
        if (++visit.listed_depth > kMaxListedDepth)
          return InvalidArgument("groups are nested past the limit of ", kMaxListedDepth);
        absl::StatusOr<Recipe> listed = ListGroup(group);
        // A stored group that cannot be listed gets a token that nothing else has.
        if (!listed.ok() && !lacks_version) return listed.status();
        if (listed.ok()) visit.recipe = *std::move(listed);
      }
    }
    path.push_back(std::move(visit));
    return absl::OkStatus();
  }

  std::vector<size_t> NeededOf(const Source& source) const {
    if (const auto found = needed_.find(&source); found != needed_.end())
      return {found->second.begin(), found->second.end()};
    std::vector<size_t> all(source.members().size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  absl::Status WritePart(Visit& visit, bool is_root) {
    Recipe& recipe = visit.recipe;
    Written written;
    Json part;
    if (const View* view = std::get_if<View>(&visit.node.value)) {
      written.source = view->source();
      IXFORM_ASSIGN_OR_RETURN(part, SpellSource(view->source(), recipe, visit.stays_lazy));
    } else {
      written.source = std::get<Group>(visit.node.value).source();
      IXFORM_ASSIGN_OR_RETURN(part, SpellGroup(std::get<Group>(visit.node.value), recipe, is_root));
    }
    if (part.contains("description"))
      written.expansion.description_bytes = std::ssize(descriptions_[part["description"]]);
    if (!recipe.arguments.empty()) part["arguments"] = std::move(recipe.arguments);
    for (const View& member : recipe.members) {
      IXFORM_ASSIGN_OR_RETURN(part["members"].emplace_back(), Refer(member));
      written.expansion.Include(written_.at(member.source().get()).expansion);
    }
    for (const Group& group : recipe.groups) {
      const Written& below = written_.at(group.source().get());
      part["groups"].push_back(below.number);
      written.expansion.Include(below.expansion);
    }
    for (const IndexTransform& transform : recipe.transforms) {
      IXFORM_ASSIGN_OR_RETURN(part["transforms"].emplace_back(), NumberOf(transform));
    }
    if (purpose_ == Purpose::kFile) IXFORM_RETURN_IF_ERROR(written.expansion.Check(copied_bytes_));
    // The kind leads the line, where sorted keys would bury it.
    const std::string rest = part.empty() ? "}" : "," + DumpStrictJson(std::move(part)).substr(1);
    written.number = parts_.Add(absl::StrCat("{\"kind\":", DumpStrictJson(recipe.kind), rest));
    written_.emplace(AddressOf(visit.node), std::move(written));
    return absl::OkStatus();
  }

  // These complete the recipe's arguments, and return the part's description, if it has one.

  absl::StatusOr<Json> SpellSource(const std::shared_ptr<const Source>& source, Recipe& recipe,
                                   bool stays_lazy) {
    const SourceInfo& info = source->info();
    if (recipe.kind == "memory" && purpose_ == Purpose::kFile) {
      if (SaturatingProduct(info.domain.shape(), info.dtype.item_size()) > kMaxSavedBytes) {
        return InvalidArgument("an array in memory is past the limit of ", kMaxSavedBytes,
                               " bytes for a saved view: copy it to a file first");
      }
      IXFORM_ASSIGN_OR_RETURN(recipe.arguments, SpellArray(View(source)));
    } else if (recipe.kind == "memory") {
      recipe.arguments = {{"attached", attachments_->arrays.size()}};
      attachments_->arrays.emplace_back(source);
    } else if (recipe.kind == "stored") {
      const bool is_open = !recipe.description && !stays_lazy;
      const auto identity = [&] { return source->identity(); };
      IXFORM_ASSIGN_OR_RETURN(
          recipe.arguments,
          SpellPlace({info.location, info.version, info.access.get(), is_open}, identity));
      recipe.description = is_open && purpose_ != Purpose::kFile ? KeepWhatIsChecked(info) : info;
    } else if (purpose_ == Purpose::kToken && !info.version.empty()) {
      recipe.arguments["$version"] = info.version;
    }
    if (!recipe.description) return Json();
    Json spelt = SpellDescription(*recipe.description);
    if (recipe.kind != "stored" && recipe.description->writable) spelt["writable"] = true;
    return Json{{"description", descriptions_.Add(DumpStrictJson(std::move(spelt)))}};
  }

  absl::StatusOr<Json> SpellGroup(const Group& group, Recipe& recipe, bool is_root) {
    if (recipe.kind != "stored" && recipe.kind != "group") return Json();
    const GroupInfo& info = group.info();
    if (recipe.kind == "stored") {
      recipe.kind = "stored_group";
      const bool is_named = info.access != nullptr && info.access->named_by != nullptr;
      const Place place{info.location, info.version, info.access.get(), is_root && !is_named};
      const auto identity = [&] { return info.identity.empty() ? info.location : info.identity; };
      IXFORM_ASSIGN_OR_RETURN(recipe.arguments, SpellPlace(place, identity));
    }
    Json spelt = {{"format", info.format}, {"attributes", SpellAttributes(info.attributes)}};
    if (info.is_netcdf) spelt["netcdf"] = true;
    return Json{{"description", descriptions_.Add(DumpStrictJson(std::move(spelt)))}};
  }

  struct Place {
    const std::string& location;
    const std::string& version;
    const Access* access;
    bool is_open;
  };

  absl::StatusOr<Json> SpellPlace(const Place& place, absl::FunctionRef<std::string()> identify) {
    const Access* access = place.access;
    const File* named_by = access != nullptr ? access->named_by.get() : nullptr;
    Json spelt = {{"location", place.location}};
    if (access != nullptr && access->options.missing == Missing::kRaise) spelt["missing"] = "raise";
    // Asking an array that is not open for its identity would open it.
    std::string identity = place.location;
    if (named_by != nullptr) {
      identity = named_by->identity();
    } else if (!IsLocal(place.location)) {
      identity = identify();
    }
    const std::string& identified = named_by != nullptr ? named_by->location() : place.location;
    const bool needs_query =
        named_by != nullptr ? access->needs_query : HasQuery(identity, place.location);
    if (needs_query) spelt["query"] = true;
    if (purpose_ == Purpose::kFile) {
      IXFORM_ASSIGN_OR_RETURN(spelt["location"], NameInFile(place.location));
      return spelt;
    }
    if (identity != identified && !IsLocal(identified))
      spelt["identity"] = attachments_->digest(identity);
    // Loading ignores it, but Dask names an object that holds a view by its pickle.
    if (!place.version.empty()) spelt["version"] = place.version;
    if (purpose_ == Purpose::kToken) {
      if (place.version.empty()) spelt["version"] = UniqueVersion();
      return spelt;
    }
    if (place.is_open) spelt["open"] = true;
    if (named_by != nullptr) spelt["named_by"] = named_by->location();
    if (access == nullptr) return spelt;
    spelt["context"] = NumberOf(access->context);
    if (access->options.writable) spelt["writable"] = true;
    if (!access->options.sync) spelt["sync"] = false;
    if (access->options.consolidated) spelt["consolidated"] = true;
    return spelt;
  }

  absl::StatusOr<std::string> NameInFile(const std::string& location) const {
    if (location == file_->location() || location.starts_with(file_->location() + "/"))
      return InvalidArgument("the view reads ", file_->location(), ", so it cannot replace it");
    std::string name = NameFrom(*file_, location);
    // These are the schemes of stores that are objects of this process.
    if (const std::string scheme = SchemeOf(name); scheme == "store" || scheme == "memory") {
      return InvalidArgument(location, " has no path or URL by which another process could open ",
                             "it: copy it first, or save the view in the same store");
    }
    return name;
  }

  absl::StatusOr<Json> Refer(const View& view) {
    const size_t part = written_.at(view.source().get()).number;
    if (view.transform() == IndexTransform::Identity(view.info().domain)) return Json(part);
    IXFORM_ASSIGN_OR_RETURN(const size_t transform, NumberOf(view.transform()));
    return Json{{"part", part}, {"transform", transform}};
  }

  absl::StatusOr<size_t> NumberOf(const IndexTransform& transform) {
    if (const auto found = transform_numbers_.find(transform); found != transform_numbers_.end())
      return found->second;
    Json spelt;
    if (attachments_ != nullptr && std::ranges::any_of(transform.maps(), &OutputMap::is_array)) {
      spelt = {{"attached", attachments_->transforms.size()}};
      attachments_->transforms.push_back(transform);
    } else {
      IXFORM_ASSIGN_OR_RETURN(spelt, SpellTransform(transform));
    }
    return transform_numbers_[transform] = transforms_.Add(DumpStrictJson(std::move(spelt)));
  }

  size_t NumberOf(const Context& context) {
    std::vector<Context>& contexts = attachments_->contexts;
    const auto [place, is_new] =
        context_numbers_.try_emplace(&context.internal_state(), contexts.size());
    if (is_new) contexts.push_back(context);
    return place->second;
  }

  const Purpose purpose_;
  const File* file_ = nullptr;
  Attachments* attachments_ = nullptr;

  NeededMembers needed_;
  absl::flat_hash_map<const void*, Written> written_;
  absl::flat_hash_map<IndexTransform, size_t> transform_numbers_;
  std::map<const void*, size_t> context_numbers_;
  Index copied_bytes_ = 0;

  Table parts_;
  Table transforms_;
  Table descriptions_;
};

}  // namespace

absl::StatusOr<std::string> WriteSaved(const Node& node, const File& file) {
  IXFORM_ASSIGN_OR_RETURN(std::string text, NoThrow([&] { return SavedWriter(file).Write(node); }));
  if (std::ssize(text) <= kMaxSavedBytes) return text;
  return InvalidArgument(text.size(), " bytes are past the limit of ", kMaxSavedBytes,
                         " for a saved view");
}

absl::StatusOr<std::string> WritePickled(const Node& node, Attachments& attachments) {
  return NoThrow(
      [&] { return SavedWriter(SavedWriter::Purpose::kPickle, attachments).Write(node); });
}

absl::StatusOr<std::string> WriteToken(const Node& node, Attachments& attachments) {
  return NoThrow(
      [&] { return SavedWriter(SavedWriter::Purpose::kToken, attachments).Write(node); });
}

}  // namespace ixform::internal
