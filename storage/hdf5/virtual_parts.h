// The parts of a virtual dataset, and the datasets that they come from.

#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/hdf5/dataset.h"
#include "ixform/storage/hdf5/layout.h"

namespace ixform::internal::hdf5 {

// A mapping with plain names and of a known size.
struct Part {
  std::string file;
  std::string path;
  Hyperslab place;
  StoredSelection source;
  Index source_limit = 0;  // Where an unlimited selection of the source ends.
};

// It opens a source when it is first asked for, and is thread-safe.
class VirtualParts {
 public:
  VirtualParts(std::shared_ptr<File> file, DatasetOptions options)
      : file_(std::move(file)), options_(std::move(options)) {}

  // The sources of unlimited mappings are opened now, since they decide the shape.
  absl::Status Initialize(const Layout& layout);

  IndexSpan shape() const { return shape_; }

  // Where they overlap, the last one counts.
  const std::vector<Part>& parts() const { return parts_; }

  absl::StatusOr<View> Open(const std::string& file, const std::string& path) const;

  // Has the next call of Open start afresh.
  void Forget(const Part& part) const;

 private:
  absl::StatusOr<Index> FindLength(const Mapping& mapping, int dimension) const;
  absl::Status Add(const Mapping& mapping);

  const std::shared_ptr<File> file_;
  const DatasetOptions options_;
  RankVector<Index> shape_;
  std::vector<Part> parts_;

  mutable LruCache<const View> sources_{4096};
};

}  // namespace ixform::internal::hdf5
