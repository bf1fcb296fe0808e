#include "ixform/storage/zarr/place.h"

#include "absl/strings/str_split.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/objects.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

struct Document {
  std::string text;
  Json value;
};

absl::StatusOr<std::optional<Document>> ReadDocument(const Handle* handle, std::string_view name) {
  // Some writers leave an empty .zattrs.
  if (handle == nullptr || (handle->size() == 0 && name == ".zattrs")) return std::nullopt;
  IXFORM_ASSIGN_OR_RETURN(std::string text, ReadMetadata(*handle));
  IXFORM_ASSIGN_OR_RETURN(Json value, ParseJson(text));
  // Some writers spell no attributes as [].
  if (!value.is_object() && !value.empty())
    return InvalidArgument("the metadata is ", Brief(value), ", not an object");
  return Document{std::move(text), std::move(value)};
}

absl::StatusOr<std::optional<Document>> FetchDocument(const ZarrPlace& place,
                                                      std::string_view name) {
  // Asking for no more than this lets a remote store refuse a huge file without fetching it.
  constexpr ByteRange kUsualLargest{0, Index{1} << 20};
  IXFORM_ASSIGN_OR_RETURN(
      const std::unique_ptr<Handle> handle,
      At(place.store->Open(place.Key(name), kUsualLargest), place.Locate(name)));
  return At(ReadDocument(handle.get(), name), place.Locate(name));
}

std::optional<std::string> TextOf(std::optional<Document>&& document) {
  if (!document) return std::nullopt;
  return std::move(document->text);
}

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

absl::StatusOr<std::optional<Json>> ZarrPlace::ReadJson(std::string_view name) const {
  IXFORM_ASSIGN_OR_RETURN(std::optional<Document> document, FetchDocument(*this, name));
  if (!document) return std::optional<Json>();
  return std::make_optional(std::move(document->value));
}

absl::StatusOr<std::optional<std::string>> ZarrPlace::ReadText(std::string_view name) const {
  IXFORM_ASSIGN_OR_RETURN(std::optional<Document> document, FetchDocument(*this, name));
  return TextOf(std::move(document));
}

absl::Status ZarrPlace::Edit(std::string_view name, Editor edit) const {
  const auto update = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    IXFORM_ASSIGN_OR_RETURN(std::optional<Document> before, ReadDocument(current, name));
    IXFORM_ASSIGN_OR_RETURN(std::string after, edit(TextOf(std::move(before))));
    // Nothing is stored that could not be read again.
    IXFORM_RETURN_IF_ERROR(ParseJson(after).status());
    return std::vector{std::move(after)};
  };
  return internal::At(store->Update(Key(name), /*needs_current=*/true, update), Locate(name));
}

absl::Status ZarrPlace::Delete(std::string_view name) const {
  return Put(*store, Key(name), std::nullopt);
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
