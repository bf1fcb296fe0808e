#include "ixform/storage/zarr/place.h"

#include "absl/strings/str_split.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/job.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/objects.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

int CountFinalLineBreaks(std::string_view text) {
  return static_cast<int>(text.size() - (text.find_last_not_of('\n') + 1));
}

absl::StatusOr<Document> ReadDocument(const Handle* handle, std::string_view name) {
  Document document{.version = {.is_known = true}};
  if (handle == nullptr) return document;
  document.version.stamp = handle->settled_version();
  IXFORM_ASSIGN_OR_RETURN(document.text, ReadMetadata(*handle));
  document.version.name = absl::StrCat(Fingerprint(document.text), ":", handle->version());
  document.version.generation = CountFinalLineBreaks(document.text);
  // Some writers leave an empty .zattrs.
  if (document.text.empty() && name == ".zattrs") return document;
  IXFORM_ASSIGN_OR_RETURN(document.value, ParseJson(document.text));
  // Some writers spell no attributes as [].
  if (!document.value->is_object() && !document.value->empty())
    return InvalidArgument("the metadata is ", Brief(*document.value), ", not an object");
  return document;
}

// Asking for no more than this lets a remote store refuse a huge file without fetching it.
constexpr ByteRange kUsualLargest{0, Index{1} << 20};

std::optional<std::string> TextOf(Document&& document) {
  if (!document.value) return std::nullopt;
  return std::move(document.text);
}

// While it lives, this thread's reads are in no ReadStats.
class Uncounted {
 public:
  Uncounted() { counters_.swap(ThisThread().inherited.counters); }
  Uncounted(const Uncounted&) = delete;
  ~Uncounted() { counters_.swap(ThisThread().inherited.counters); }

 private:
  std::shared_ptr<Counters> counters_;
};

}  // namespace

absl::StatusOr<ZarrPlace> ZarrPlace::At(std::shared_ptr<Store> store, std::string_view path) {
  if (!store) return InvalidArgument("the store is null");
  ZarrPlace place{std::move(store)};
  for (const std::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part != ".") absl::StrAppend(&place.folder, part, "/");
  }
  IXFORM_RETURN_IF_ERROR(CheckKey(place.folder));
  return place;
}

std::string ZarrPlace::Locate(std::string_view name) const {
  return internal::Locate(*store, Key(name));
}

std::string ZarrPlace::Identify(std::string_view name) const {
  return absl::StrCat(store->identity(), "/", folder, name);
}

absl::StatusOr<bool> ZarrPlace::Has(std::string_view name) const {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle,
                          internal::At(store->Open(Key(name), {0, 1}), Locate(name)));
  return handle != nullptr;
}

absl::StatusOr<std::vector<std::string>> ZarrPlace::List() const {
  return internal::At(store->List(folder), Locate());
}

absl::StatusOr<Document> ZarrPlace::Read(std::string_view name) const {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle,
                          internal::At(store->Open(Key(name), kUsualLargest), Locate(name)));
  return internal::At(ReadDocument(handle.get(), name), Locate(name));
}

absl::StatusOr<std::optional<Document>> ZarrPlace::ReadAgain(std::string_view name,
                                                             const DocumentVersion& known) const {
  // It takes no longer than one byte, and spares most changed documents a second request.
  constexpr ByteRange kUsualSize{0, Index{8} << 10};
  const std::string key = Key(name);
  const bool was_absent = known.is_known && known.name.empty();
  const bool has_stamp = !known.stamp.empty();
  std::optional<Uncounted> uncounted;
  if (store->traits().requests_in_flight == 0) {
    if (has_stamp || was_absent) {
      const absl::StatusOr<std::optional<std::string>> stamp = store->FindVersion(key);
      if (stamp.ok() && (was_absent ? !*stamp : *stamp == known.stamp)) return std::nullopt;
    }
    // Whether a file must be read depends on its age, and the counts should not.
    uncounted.emplace();
  }
  const absl::StatusOr<std::unique_ptr<Handle>> handle =
      store->Open(key, has_stamp ? kUsualSize : kUsualLargest);
  if (!handle.ok()) return internal::At(handle.status(), Locate(name));
  if (*handle ? has_stamp && (*handle)->version() == known.stamp : was_absent) return std::nullopt;
  if (*handle && !has_stamp && (*handle)->settled_version().empty()) {
    IXFORM_ASSIGN_OR_RETURN(const std::string text,
                            internal::At(ReadMetadata(**handle), Locate(name)));
    if (known.name == absl::StrCat(Fingerprint(text), ":", (*handle)->version()))
      return std::nullopt;
  }
  return internal::At(ReadDocument(handle->get(), name), Locate(name));
}

absl::Status ZarrPlace::Both(absl::FunctionRef<absl::Status(Index)> ask) const {
  // The threads of enclosing loops count too, and must not keep the second from getting one.
  constexpr int kAnyNumber = 1 << 20;
  if (store->traits().requests_in_flight == 0) {
    IXFORM_RETURN_IF_ERROR(ask(0));
    return ask(1);
  }
  return ParallelFor(2, {2, kAnyNumber}, [&](Index i) { return ask(i); });
}

absl::StatusOr<std::optional<Json>> ZarrPlace::ReadJson(std::string_view name) const {
  IXFORM_ASSIGN_OR_RETURN(Document document, Read(name));
  return std::move(document.value);
}

absl::StatusOr<std::optional<std::string>> ZarrPlace::ReadText(std::string_view name) const {
  IXFORM_ASSIGN_OR_RETURN(Document document, Read(name));
  return TextOf(std::move(document));
}

absl::Status ZarrPlace::Edit(std::string_view name, Editor edit) const {
  bool is_same = false;
  const auto update = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    is_same = false;
    IXFORM_ASSIGN_OR_RETURN(Document document, ReadDocument(current, name));
    const int generation = document.version.generation;
    const std::optional<std::string> before = TextOf(std::move(document));
    IXFORM_ASSIGN_OR_RETURN(std::string after, edit(before));
    if (!after.ends_with('\n')) after.append(generation, '\n');
    is_same = before == after;
    if (is_same) return absl::AlreadyExistsError("there is nothing to store");
    // Nothing is stored that could not be read again.
    IXFORM_RETURN_IF_ERROR(ParseJson(after).status());
    return std::vector{std::move(after)};
  };
  const absl::Status status = store->Update(Key(name), /*needs_current=*/true, update);
  return is_same && absl::IsAlreadyExists(status) ? absl::OkStatus()
                                                  : internal::At(status, Locate(name));
}

absl::Status ZarrPlace::Delete(std::string_view name) const {
  return Put(*store, Key(name), std::nullopt);
}

// FNV-1a.
std::string Fingerprint(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return absl::StrCat(absl::Hex(hash));
}

absl::StatusOr<std::string> ReadMetadata(const Handle& handle) {
  if (handle.size() > kMaxMetadataBytes) {
    return InvalidArgument(handle.size(), " bytes of metadata are past the limit of ",
                           kMaxMetadataBytes);
  }
  std::string text(handle.size(), '\0');
  if (!text.empty()) IXFORM_RETURN_IF_ERROR(handle.Read({{0, AsMutableBytes(text)}}));
  return text;
}

}  // namespace ixform::internal
