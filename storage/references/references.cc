#include "ixform/storage/references.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/references/parser.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/shared_by_version.h"
#include "ixform/storage/store/wave.h"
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
  ReferenceStore(File file, std::shared_ptr<const ReferenceSet> references, Context context)
      : file_(std::move(file)), references_(std::move(references)), context_(std::move(context)) {
    if (references_->targets.empty()) return;
    const absl::StatusOr<File> first = file_.Beside(references_->targets.front(), context_);
    if (first.ok()) typical_ = first->store();
  }

  std::string location() const override { return file_.location(); }
  std::string identity() const override { return file_.identity(); }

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
    IXFORM_ASSIGN_OR_RETURN(const File target, file_.Beside(spelt, context_));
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
    return std::make_unique<ReferredHandle>(std::move(file), window, spelt);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    return ListSorted(references_->objects, folder);
  }

 private:
  const File file_;
  const std::shared_ptr<const ReferenceSet> references_;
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

absl::StatusOr<std::shared_ptr<Store>> OpenReferences(const OpenedFile& file,
                                                      const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(auto references, Load(file.identity(), *file.handle));
  return std::make_shared<ReferenceStore>(file, std::move(references), context);
}

}  // namespace
}  // namespace internal

void AddReferences(Context& context) {
  context.AddFormat("Kerchunk references", {.recognizes = internal::LooksLikeReferences,
                                            .endings = {".json"},
                                            .open_archive = internal::OpenReferences});
}

}  // namespace ixform
