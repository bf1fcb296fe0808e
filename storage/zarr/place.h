// The folder of one array or group in a store.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

struct ZarrPlace {
  // Drops empty parts and "." from `path`, so that one folder has one name.
  static absl::StatusOr<ZarrPlace> At(std::shared_ptr<Store> store, std::string_view path);

  // `name` ends with a slash.
  ZarrPlace Below(std::string_view name) const { return {store, Key(name)}; }

  std::string Key(std::string_view name) const { return folder + std::string(name); }
  std::string Locate(std::string_view name = "") const;

  // As Locate, but for caches and never for messages.
  std::string Identify(std::string_view name = "") const;

  absl::StatusOr<bool> Has(std::string_view name) const;
  absl::StatusOr<std::vector<std::string>> List() const;

  // A metadata document, or nothing if it is absent. The text is checked to be JSON.
  absl::StatusOr<std::optional<Json>> ReadJson(std::string_view name) const;
  absl::StatusOr<std::optional<std::string>> ReadText(std::string_view name) const;

  // Changes a document atomically. `edit` may be called more than once.
  using Editor = absl::FunctionRef<absl::StatusOr<std::string>(const std::optional<std::string>&)>;
  absl::Status Edit(std::string_view name, Editor edit) const;

  absl::Status Delete(std::string_view name) const;

  std::shared_ptr<Store> store;
  std::string folder;  // Empty, or with a slash at its end.
};

// All of an object, within the limit on metadata.
absl::StatusOr<std::string> ReadMetadata(const Handle& handle);

}  // namespace ixform::internal
