// Makes Zarr arrays, empty or from a view.
//
//   absl::StatusOr<View> out = Create("out.zarr", {1000, 721, 1440}, DataType::Of<float>(),
//                                     {.chunks = {1, 721, 1440}, .shards = {50, 721, 1440}});

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/create_options.h"
#include "ixform/storage/view.h"

namespace ixform {

// Returns a writable view.
absl::StatusOr<View> Create(std::string_view location, IndexSpan shape, const DataType& dtype,
                            const CreateOptions& options = {}, const Context& context = Context());
absl::StatusOr<View> Create(std::shared_ptr<Store> store, std::string_view path, IndexSpan shape,
                            const DataType& dtype, const CreateOptions& options = {},
                            const Context& context = Context());

struct CopyOptions {
  // What is left unset here is taken from the source, where it has such a thing.
  CreateOptions target;

  // Bounds the memory for elements and chunks.
  Index memory = Index{512} << 20;

  // Called on the caller's thread after each block, with the bytes done and the total.
  std::function<void(Index done, Index total)> progress;
};

// Stores a view as a new array. The metadata is written last, so that no reader takes an
// interrupted copy for a whole one; copying again replaces what it left.
absl::StatusOr<View> Copy(const View& source, std::string_view location,
                          const CopyOptions& options = {}, const Context& context = Context());

}  // namespace ixform
