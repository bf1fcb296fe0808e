// An uncompressed array in a file as a source, which follows the file from one version to the next.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ixform/storage/chunked/raw_reader.h"
#include "ixform/storage/file.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// What is kept of an opened file.
struct SeenFile : File {
  explicit SeenFile(const OpenedFile& opened);

  std::string version;
  std::string settled_version;
  bool is_fetched_by_range;  // From a server that gives versions.
};

// What one version of a file says about an array.
struct RawArray {
  SourceInfo info;  // Its domain, type, attributes and what else the format knows.
  RawLayout layout;
};

// Finds the array in another version.
using FindRawArray = std::function<absl::StatusOr<RawArray>(const OpenedFile&)>;

// `inner_path` is empty or starts with a slash.
absl::StatusOr<View> OpenRawArray(const SeenFile& file, const std::string& inner_path,
                                  RawArray array, FindRawArray find,
                                  std::shared_ptr<const Access> access);

// What a source that follows a file gives as its `internal_current`: the engine of one version,
// under the source's own description. It holds `version`, which has all that the engine needs.
std::shared_ptr<const Source> DescribeEngine(std::shared_ptr<const ChunkedSource> engine,
                                             SourceInfo info, std::shared_ptr<const void> version);

// Whether a view that was opened as `then` can go on with the array that its file holds `now`: the
// numbers mean the same, and nothing has moved. Unless `may_grow`, the shape is the same too.
absl::Status CheckStillTheSame(const SourceInfo& then, const SourceInfo& now, bool may_grow);

}  // namespace ixform::internal
