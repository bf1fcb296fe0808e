#include "ixform/storage/references.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/node.h"
#include "ixform/storage/references/parser.h"
#include "ixform/storage/references/reach.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/shared_by_version.h"
#include "ixform/storage/store/wave.h"
#include "ixform/storage/zarr/zarr.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// A range of the file that a reference leads to.
class ReferredHandle : public WindowHandle {
 public:
  ReferredHandle(std::unique_ptr<Handle> file, ByteRange range, std::string_view target)
      : WindowHandle(*file, range), file_(std::move(file)), version_(file_->version()) {
    // Another version of the references may put the same key somewhere else.
    if (!version_.empty())
      absl::StrAppend(&version_, " ", range.offset, " ", range.size, " ", target);
  }

  std::string version() const override { return version_; }

 private:
  const std::unique_ptr<Handle> file_;
  std::string version_;
};

class ReferenceStore : public Store {
 public:
  ReferenceStore(std::string location, std::string identity,
                 std::shared_ptr<const ReferenceSet> references, const Reach& reach)
      : location_(std::move(location)),
        identity_(std::move(identity)),
        references_(std::move(references)),
        reach_(reach) {
    if (references_->targets.empty()) return;
    typical_ = reach_.Find(references_->targets.front()).value_or(Target()).store;
  }

  std::string location() const override { return location_; }
  std::string identity() const override { return identity_; }

  Traits traits() const override {
    Traits traits = typical_ ? typical_->traits() : Traits();
    traits.writable = false;
    return traits;
  }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override {
    const auto found = references_->objects.find(key);
    if (found == references_->objects.end()) return nullptr;
    if (const std::string* bytes = std::get_if<std::string>(&found->second)) {
      return std::make_unique<MemoryHandle>(std::shared_ptr<const std::string>(references_, bytes));
    }
    const auto& [number, range] = std::get<Reference>(found->second);
    const std::string& spelt = references_->targets[number];
    IXFORM_ASSIGN_OR_RETURN(const Target target, reach_.Find(spelt));
    if (range) {
      first_read = Resolve(first_read, range->size);
      first_read.offset += range->offset;
    }
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> file, target.Open(first_read));
    const ByteRange window = range.value_or(ByteRange{0, file->size()});
    if (window.end() > file->size()) {
      return DataLoss("the reference ends at byte ", window.end(), " of ", target.Name(),
                      ", which has ", file->size());
    }
    return std::make_unique<ReferredHandle>(std::move(file), window, spelt);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    return ListSorted(references_->objects, folder);
  }

 private:
  const std::string location_;
  const std::string identity_;
  const std::shared_ptr<const ReferenceSet> references_;
  const Reach reach_;
  std::shared_ptr<const Store> typical_;  // Where the first target is. Null for a local one.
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

absl::StatusOr<std::shared_ptr<const ReferenceSet>> Load(const std::string& identity,
                                                         const Handle& file) {
  constexpr Index kMostKeptBytes = Index{64} << 20;
  static auto* const sets =
      new SharedByVersion<ReferenceSet>(kMostKeptBytes, [](const ReferenceSet& set) -> Index {
        constexpr Index kBytesPerObject = 128;
        return set.text_bytes + kBytesPerObject * std::ssize(set.objects);
      });
  return sets->Get(identity, file, [&]() -> absl::StatusOr<std::shared_ptr<const ReferenceSet>> {
    if (file.size() > kMaxReferenceBytes) {
      return InvalidArgument("the references are past the limit of ", kMaxReferenceBytes, " bytes");
    }
    Buffer scratch;
    IXFORM_ASSIGN_OR_RETURN(const Bytes text, ReadAll(file, scratch));
    IXFORM_ASSIGN_OR_RETURN(ReferenceSet set, ParseReferences(AsText(text)));
    return std::make_shared<const ReferenceSet>(std::move(set));
  });
}

absl::StatusOr<Node> OpenMember(const std::string& location, const std::string& identity,
                                const Handle& file, const Reach& reach, const std::string& inner,
                                const Context& context, const OpenOptions& options) {
  if (options.writable) {
    return absl::FailedPreconditionError(
        absl::StrCat(location, " is read-only: references cannot be written"));
  }
  IXFORM_ASSIGN_OR_RETURN(auto references, At(Load(identity, file), location));
  auto store = std::make_shared<ReferenceStore>(location, identity, std::move(references), reach);
  IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, ZarrPlace::At(std::move(store), inner));
  return OpenZarr(place, context, options);
}

absl::StatusOr<Node> OpenLocal(const std::string& path, const std::string& inner,
                               const Context& context, const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> file, OpenFile(path));
  const Reach reach(nullptr, std::filesystem::path(path).parent_path(), context);
  return OpenMember(path, path, *file, reach, inner, context, options);
}

absl::StatusOr<Node> OpenStored(const std::shared_ptr<Store>& store, const std::string& key,
                                const std::shared_ptr<const Handle>& file, const std::string& inner,
                                const Context& context, const OpenOptions& options) {
  const Reach reach(store, std::filesystem::path(key).parent_path(), context);
  return OpenMember(Locate(*store, key), absl::StrCat(store->identity(), "/", key), *file, reach,
                    inner, context, options);
}

}  // namespace
}  // namespace internal

void AddReferences(Context& context) {
  context.AddFormat("Kerchunk references",
                    {internal::LooksLikeReferences, internal::OpenLocal, internal::OpenStored});
}

}  // namespace ixform
