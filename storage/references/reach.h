// Where the references in one file may lead.

#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "ixform/storage/context.h"

namespace ixform::internal {

// A file that a reference names: a key in a store or, with no store, a local path.
struct Target {
  // It is an error if the file is not there: that must not pass for an absent chunk.
  absl::StatusOr<std::unique_ptr<Handle>> Open(ByteRange first_read) const;

  // For messages, so with no credentials.
  std::string Name() const;

  std::shared_ptr<const Store> store;
  std::string key;
};

class Reach {
 public:
  // `folder` holds the file of references. It is a folder of `home` or, if that is null, a
  // canonical path.
  Reach(std::shared_ptr<const Store> home, std::filesystem::path folder, Context context)
      : home_(std::move(home)), folder_(std::move(folder)), context_(std::move(context)) {}

  // PermissionDenied for a place out of reach, which is then not touched.
  absl::StatusOr<Target> Find(const std::string& path_or_url) const;

 private:
  absl::StatusOr<Target> FindPath(const std::filesystem::path& path) const;
  absl::StatusOr<Target> FindUrl(const std::string& url) const;

  const std::shared_ptr<const Store> home_;
  const std::filesystem::path folder_;
  const Context context_;
};

}  // namespace ixform::internal
