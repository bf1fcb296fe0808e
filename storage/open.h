// Finds arrays and groups by path or URL.
//
//   absl::StatusOr<View> era5 = Open("era5.zarr/temperature");
//   absl::StatusOr<View> frames = Open("run.h5/camera/frames", FullContext());

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/view.h"

namespace ixform {

struct OpenOptions {
  bool writable = false;

  // Whether a write to local files is on the disk when it returns. It is atomic either way.
  bool sync = true;
};

struct Group {
  std::string format;
  std::string location;
  nlohmann::json attributes = nlohmann::json::object();

  // The names of the arrays and groups directly below, sorted.
  std::function<absl::StatusOr<std::vector<std::string>>()> list_members;

  // Opens a member, or something further below, as in "surface/temperature".
  std::function<absl::StatusOr<Node>(const std::string& path)> open_member;
};

struct Node {
  std::variant<View, Group> value;
};

// `location` is a path or a URL. Opening reads metadata, and no chunk.
absl::StatusOr<View> Open(std::string_view location, const Context& context = Context(),
                          const OpenOptions& options = {});
absl::StatusOr<Node> OpenNode(std::string_view location, const Context& context = Context(),
                              const OpenOptions& options = {});

// Opens Zarr at `path` in a store. An empty path is the store's root.
absl::StatusOr<View> Open(std::shared_ptr<Store> store, std::string_view path = "",
                          const Context& context = Context(), const OpenOptions& options = {});
absl::StatusOr<Node> OpenNode(std::shared_ptr<Store> store, std::string_view path = "",
                              const Context& context = Context(), const OpenOptions& options = {});

}  // namespace ixform
