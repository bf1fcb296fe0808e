#include "ixform/storage/references.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/context/followed_file.h"
#include "ixform/storage/references/parser.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/shared_by_version.h"
#include "ixform/storage/store/wave.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using SharedSet = std::shared_ptr<const ReferenceSet>;

absl::StatusOr<SharedSet> Load(const OpenedFile& opened) {
  const Handle& file = *opened.handle;
  constexpr Index kMostKeptBytes = Index{64} << 20;
  static auto* const sets =
      new SharedByVersion<ReferenceSet>(kMostKeptBytes, [](const ReferenceSet& set) -> Index {
        constexpr Index kBytesPerObject = 128;
        return set.text_bytes + kBytesPerObject * std::ssize(set.objects);
      });
  return sets->Get(opened.identity(), file, [&]() -> absl::StatusOr<SharedSet> {
    if (file.size() > kMaxReferenceBytes) {
      return InvalidArgument("the references are past the limit of ", kMaxReferenceBytes, " bytes");
    }
    Buffer scratch;
    IXFORM_ASSIGN_OR_RETURN(const Bytes text, ReadAll(file, scratch));
    IXFORM_ASSIGN_OR_RETURN(ReferenceSet set, ParseReferences(AsText(text)));
    return std::make_shared<const ReferenceSet>(std::move(set));
  });
}

// A range of the file that a reference leads to, or bytes that the references hold themselves.
class ReferredHandle : public WindowHandle {
 public:
  ReferredHandle(std::unique_ptr<Handle> file, ByteRange range, std::string version,
                 bool is_settled)
      : WindowHandle(*file, range),
        file_(std::move(file)),
        version_(std::move(version)),
        is_settled_(is_settled) {}

  std::string version() const override { return version_; }
  bool is_settled() const override { return is_settled_; }

 private:
  const std::unique_ptr<Handle> file_;
  const std::string version_;
  const bool is_settled_;
};

class ReferenceStore : public Store {
 public:
  ReferenceStore(const File& file, Context context)
      : references_(file, Load, kWholeObject), context_(std::move(context)) {}

  absl::Status Initialize(const OpenedFile& file) {
    IXFORM_ASSIGN_OR_RETURN(const auto set, references_.Adopt(file));
    if (set->contents->targets.empty()) return absl::OkStatus();
    const absl::StatusOr<File> first = file.Beside(set->contents->targets.front(), context_);
    if (first.ok()) typical_ = first->store();
    return absl::OkStatus();
  }

  std::string location() const override { return references_.file().location(); }
  std::string identity() const override { return references_.file().identity(); }

  Traits traits() const override {
    Traits traits = typical_ ? typical_->traits() : Traits();
    traits.writable = false;
    return traits;
  }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override {
    return references_.OpenKey([&](const auto& set) { return OpenIn(set, key, first_read); });
  }

  absl::StatusOr<std::optional<std::string>> FindVersion(std::string_view key) const override {
    IXFORM_ASSIGN_OR_RETURN(const auto set, references_.Current());
    IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> object, OpenIn(set, key, {0, 1}));
    return object ? std::optional(object->version()) : std::nullopt;
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    std::vector<std::string> names = ListSorted(references_.Last()->contents->objects, folder);
    if (names.empty() || !names[0].empty()) return names;
    names[0] = "0";  // As in Open.
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

 private:
  using Version = FollowedFile<SharedSet>::Shared;

  absl::StatusOr<std::unique_ptr<Handle>> OpenIn(const Version& set, std::string_view key,
                                                 ByteRange first_read) const {
    const auto& objects = set->contents->objects;
    auto found = objects.find(key);
    // VirtualiZarr leaves the "0" out of the key of a scalar's chunk.
    if (found == objects.end() && (key == "0" || key.ends_with("/0"))) {
      found = objects.find(key.substr(0, key.size() - 1));
    }
    if (found == objects.end()) return nullptr;
    if (const std::string* bytes = std::get_if<std::string>(&found->second)) {
      return std::make_unique<ReferredHandle>(
          std::make_unique<MemoryHandle>(std::shared_ptr<const std::string>(set->contents, bytes)),
          ByteRange{0, std::ssize(*bytes)}, set->version, set->is_settled);
    }
    const auto& [number, range] = std::get<Reference>(found->second);
    return OpenTarget(set->contents->targets[number], range, first_read);
  }

  absl::StatusOr<std::unique_ptr<Handle>> OpenTarget(const std::string& name,
                                                     std::optional<ByteRange> range,
                                                     ByteRange first_read) const {
    IXFORM_ASSIGN_OR_RETURN(const File target, references_.file().Beside(name, context_));
    if (range) {
      first_read = Resolve(first_read, range->size);
      first_read.offset += range->offset;
    }
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> file,
                            At(target.store()->Open(target.key(), first_read), target.location()));
    // It must not pass for an absent chunk.
    if (!file)
      return DataLoss("the reference leads to ", target.location(), ", which does not exist");
    const ByteRange window = range.value_or(ByteRange{0, file->size()});
    if (window.end() > file->size()) {
      return DataLoss("the reference ends at byte ", window.end(), " of ", target.location(),
                      ", which has ", file->size());
    }
    // Another version of the references may put the same key somewhere else.
    std::string version = file->version();
    if (!version.empty()) {
      absl::StrAppend(&version, " ", window.offset, " ", window.size, " ", target.location());
    }
    const bool is_settled = file->is_settled();
    return std::make_unique<ReferredHandle>(std::move(file), window, std::move(version),
                                            is_settled);
  }

  const FollowedFile<SharedSet> references_;
  const Context context_;
  std::shared_ptr<const Store> typical_;  // Where the first target is.
};

// Servers answer for folders with JSON too, so a brace alone is not enough.
bool LooksLikeReferences(const Handle& file) {
  constexpr std::string_view kSigns[] = {"\"refs\"",  "\"templates\"", "\"gen\"",     ".zgroup\"",
                                         ".zarray\"", ".zattrs\"",     "zarr.json\"", "\"base64:"};
  std::string text(std::min(file.size(), Index{4} << 10), '\0');
  const auto has_sign_at = [&](Index offset) {
    if (!file.Read({{offset, AsMutableBytes(text)}}).ok()) return false;
    return std::ranges::any_of(kSigns, [&](auto sign) { return absl::StrContains(text, sign); });
  };
  const bool starts_with_sign = has_sign_at(0);
  const std::string_view start = absl::StripPrefix(text, "\xEF\xBB\xBF");
  if (!absl::StripLeadingAsciiWhitespace(start).starts_with('{')) return false;
  return starts_with_sign || has_sign_at(file.size() - std::ssize(text));
}

absl::StatusOr<std::shared_ptr<Store>> OpenReferences(const OpenedFile& file,
                                                      const Context& context) {
  auto store = std::make_shared<ReferenceStore>(file, context);
  IXFORM_RETURN_IF_ERROR(store->Initialize(file));
  return store;
}

}  // namespace
}  // namespace internal

void AddReferences(Context& context) {
  context.AddFormat("Kerchunk references", {.recognizes = internal::LooksLikeReferences,
                                            .endings = {".json"},
                                            .open_archive = internal::OpenReferences});
}

}  // namespace ixform
