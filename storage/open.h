// Finds arrays and groups by path or URL.
//
//   absl::StatusOr<View> era5 = Open("era5.zarr/temperature");
//   absl::StatusOr<View> frames = Open("run.h5/camera/frames", FullContext());

#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/node.h"
#include "ixform/storage/view.h"

namespace ixform {

// Opening reads metadata, and no chunk.
absl::StatusOr<Node> OpenNode(const Location& location, const OpenOptions& options,
                              const Context& context = Context());
absl::StatusOr<View> Open(const Location& location, const OpenOptions& options,
                          const Context& context = Context());
absl::StatusOr<Group> OpenGroup(const Location& location, const OpenOptions& options,
                                const Context& context = Context());

// These open Zarr at `path` in a store, or what is inside a file there, as in "run.h5/frames". An
// empty path is the store's root.
absl::StatusOr<Node> OpenNode(const std::shared_ptr<Store>& store, std::string_view path,
                              const OpenOptions& options, const Context& context = Context());
absl::StatusOr<View> Open(const std::shared_ptr<Store>& store, std::string_view path,
                          const OpenOptions& options, const Context& context = Context());
absl::StatusOr<Group> OpenGroup(const std::shared_ptr<Store>& store, std::string_view path,
                                const OpenOptions& options, const Context& context = Context());

// The same with the default options.
inline absl::StatusOr<Node> OpenNode(const Location& location, const Context& context = Context()) {
  return OpenNode(location, {}, context);
}
inline absl::StatusOr<View> Open(const Location& location, const Context& context = Context()) {
  return Open(location, {}, context);
}
inline absl::StatusOr<Group> OpenGroup(const Location& location,
                                       const Context& context = Context()) {
  return OpenGroup(location, {}, context);
}
inline absl::StatusOr<Node> OpenNode(const std::shared_ptr<Store>& store,
                                     std::string_view path = "",
                                     const Context& context = Context()) {
  return OpenNode(store, path, {}, context);
}
inline absl::StatusOr<View> Open(const std::shared_ptr<Store>& store, std::string_view path = "",
                                 const Context& context = Context()) {
  return Open(store, path, {}, context);
}
inline absl::StatusOr<Group> OpenGroup(const std::shared_ptr<Store>& store,
                                       std::string_view path = "",
                                       const Context& context = Context()) {
  return OpenGroup(store, path, {}, context);
}

}  // namespace ixform
