// Finds the file in a location such as "run.h5/camera/frames", and hands it to its format.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ixform/storage/node.h"

namespace ixform::internal {

// `inner` is empty or starts with a slash, here and below.
absl::StatusOr<Node> OpenInLocalFile(const std::string& file, const std::string& inner,
                                     const Context& context, const OpenOptions& options);

// One way to cut a location into a file and a path inside it.
struct FileCandidate {
  std::function<absl::StatusOr<std::shared_ptr<Store>>()> open_store;
  std::string key;
  std::string inner;
};

// A file with a telling name, such as "run.h5", takes one round trip to find. Any other is looked
// for in one wave, once `open_zarr` has found nothing.
absl::StatusOr<Node> OpenZarrOrFile(absl::FunctionRef<absl::StatusOr<Node>()> open_zarr,
                                    absl::Span<const FileCandidate> candidates,
                                    const Context& context, const OpenOptions& options);

}  // namespace ixform::internal
