// Finds the file in a location such as "run.h5/camera/frames", and hands it to its format.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ixform/storage/node.h"

namespace ixform::internal {

// One way to cut a location into a file and a path inside it.
struct FileCandidate {
  std::function<absl::StatusOr<File>()> file;
  std::string name;
  std::string inner;  // Empty, or starts with a slash.
};

// Hands a file to its format.
absl::StatusOr<Node> OpenInFile(const File& file, const std::string& inner, const Context& context,
                                const OpenOptions& options);

// Zarr at `path`, or what is inside a file on the way there.
absl::StatusOr<Node> OpenInStore(const std::shared_ptr<Store>& store, std::string_view path,
                                 const Context& context, const OpenOptions& options);

// A file with a telling name, such as "run.h5", takes one round trip to find. Any other is looked
// for in one wave, once `open_zarr` has found nothing.
absl::StatusOr<Node> OpenZarrOrFile(absl::FunctionRef<absl::StatusOr<Node>()> open_zarr,
                                    absl::Span<const FileCandidate> candidates,
                                    const Context& context, const OpenOptions& options);

}  // namespace ixform::internal
