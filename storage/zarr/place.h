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

// Which state of a metadata document was read.
struct DocumentVersion {
  bool is_known = false;  // False for what came from consolidated metadata, or is not stored yet.
  std::string name;       // Differs for every text, and for every stamp. Empty if it was absent.
  std::string stamp;      // The store's version, if a change would show in it.

  // Tells an array from the one that it replaced, even if their metadata is the same. It is the
  // number of line breaks at the end of the text, which no other reader minds, and edits keep.
  int generation = 0;
};

struct Document {
  std::optional<Json> value;  // Nothing if it is absent.
  std::string text;
  DocumentVersion version;
};

struct ZarrPlace {
  // Drops empty parts and "." from `path`, so that one folder has one name.
  static absl::StatusOr<ZarrPlace> At(std::shared_ptr<Store> store, std::string_view path);

  // `name` ends with a slash.
  ZarrPlace Below(std::string_view name) const { return {store, Key(name), defers_consolidation}; }

  std::string Key(std::string_view name) const { return folder + std::string(name); }
  std::string Locate(std::string_view name = "") const;

  // As Locate, but for caches and never for messages.
  std::string Identify(std::string_view name = "") const;

  absl::StatusOr<bool> Has(std::string_view name) const;
  absl::StatusOr<std::vector<std::string>> List() const;

  absl::StatusOr<Document> Read(std::string_view name) const;

  // Nothing if it is still as it was. A local file that is takes one stat, and any other object one
  // request.
  absl::StatusOr<std::optional<Document>> ReadAgain(std::string_view name,
                                                    const DocumentVersion& known) const;

  // Calls `ask` with 0 and with 1, side by side if the store is far away.
  absl::Status Both(absl::FunctionRef<absl::Status(Index)> ask) const;

  // A metadata document, or nothing if it is absent. The text is checked to be JSON.
  absl::StatusOr<std::optional<Json>> ReadJson(std::string_view name) const;
  absl::StatusOr<std::optional<std::string>> ReadText(std::string_view name) const;

  // Changes a document atomically, unless it would stay the same. `edit` may be called more than
  // once.
  using Editor = absl::FunctionRef<absl::StatusOr<std::string>(const std::optional<std::string>&)>;
  absl::Status Edit(std::string_view name, Editor edit) const;

  absl::Status Delete(std::string_view name) const;

  std::shared_ptr<Store> store;
  std::string folder;  // Empty, or with a slash at its end.

  // Whether new nodes and attributes here and below leave consolidated metadata to the caller.
  bool defers_consolidation = false;
};

// A name for a text, the same in every process.
std::string Fingerprint(std::string_view text);

// All of an object, within the limit on metadata.
absl::StatusOr<std::string> ReadMetadata(const Handle& handle);

}  // namespace ixform::internal
