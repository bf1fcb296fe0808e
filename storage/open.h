// Finds arrays and groups by path or URL.
//
//   absl::StatusOr<View> era5 = Open("era5.zarr/temperature");
//   absl::StatusOr<View> frames = Open("run.h5/camera/frames", FullContext());

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/node.h"
#include "ixform/storage/view.h"

namespace ixform {

// `location` is a path or a URL. Opening reads metadata, and no chunk.
absl::StatusOr<View> Open(std::string_view location, const Context& context = Context(),
                          const OpenOptions& options = {});
absl::StatusOr<Group> OpenGroup(std::string_view location, const Context& context = Context(),
                                const OpenOptions& options = {});
absl::StatusOr<Node> OpenNode(std::string_view location, const Context& context = Context(),
                              const OpenOptions& options = {});

// Opens Zarr at `path` in a store, or what is inside a file there, as in "run.h5/frames". An empty
// path is the store's root.
absl::StatusOr<View> Open(std::shared_ptr<Store> store, std::string_view path = "",
                          const Context& context = Context(), const OpenOptions& options = {});
absl::StatusOr<Node> OpenNode(std::shared_ptr<Store> store, std::string_view path = "",
                              const Context& context = Context(), const OpenOptions& options = {});

// The same with the default context, as in Open("out.zarr", {.writable = true}). They are templates
// so that Open(location, {}) still means a context.
template <typename = void>
absl::StatusOr<View> Open(std::string_view location, const OpenOptions& options) {
  return Open(location, Context(), options);
}
template <typename = void>
absl::StatusOr<Node> OpenNode(std::string_view location, const OpenOptions& options) {
  return OpenNode(location, Context(), options);
}
template <typename = void>
absl::StatusOr<View> Open(std::shared_ptr<Store> store, std::string_view path,
                          const OpenOptions& options) {
  return Open(std::move(store), path, Context(), options);
}
template <typename = void>
absl::StatusOr<Node> OpenNode(std::shared_ptr<Store> store, std::string_view path,
                              const OpenOptions& options) {
  return OpenNode(std::move(store), path, Context(), options);
}

}  // namespace ixform
