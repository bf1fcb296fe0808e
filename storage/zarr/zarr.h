// Zarr v2 and v3 arrays and groups in a store.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create_options.h"
#include "ixform/storage/node.h"

namespace ixform::internal {

// Marks a folder whose copy has not finished.
inline constexpr std::string_view kUnfinishedKey = ".unfinished-copy";

// A folder in a store.
struct ZarrPlace {
  static absl::StatusOr<ZarrPlace> At(std::shared_ptr<Store> store, std::string_view path);

  std::string Key(std::string_view name) const { return folder + std::string(name); }
  std::string Locate(std::string_view name = "") const;

  // Empty if the key is absent.
  absl::StatusOr<std::optional<Json>> ReadJson(std::string_view name) const;
  absl::StatusOr<bool> Has(std::string_view name) const;

  std::shared_ptr<Store> store;
  std::string folder;  // Empty, or with a slash at its end.
};

absl::StatusOr<Json> ReadJson(const Handle& handle);

// An array's metadata as it is stored. In v3 the attributes are inside `array`.
struct ZarrDocuments {
  int version = 3;
  Json array;
  Json attributes;

  std::string_view key() const { return version == 3 ? "zarr.json" : ".zarray"; }
};

absl::StatusOr<Node> OpenZarr(const ZarrPlace& place, const Context& context, bool writable);
absl::StatusOr<Node> OpenZarr(const ZarrPlace& place, const Context& context,
                              const OpenOptions& options);

enum class ZarrAccess : std::uint8_t {
  kRead,
  kWrite,
  kWriteUnpublished,  // The documents are not in the store yet.
};

absl::StatusOr<View> OpenZarrArray(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, ZarrAccess access);

// Opens an array that is not stored yet, and checks that its chunks can be encoded.
absl::StatusOr<View> CheckNewZarr(const ZarrPlace& place, const ZarrDocuments& documents,
                                  const Context& context, ZarrAccess access);

// Checks that an array may be made here, and erases the one that it replaces.
absl::Status ClearZarrPlace(const ZarrPlace& place, const Context& context, bool overwrite);

// Fails if the array's key exists by now.
absl::Status PublishZarr(const ZarrPlace& place, const ZarrDocuments& documents);

}  // namespace ixform::internal
