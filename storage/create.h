// Makes Zarr arrays and groups, empty or as copies.
//
//   absl::StatusOr<View> out = Create("out.zarr", {1000, 721, 1440}, DataType::Of<float>(),
//                                     {.chunks = {1, 721, 1440}, .shards = {50, 721, 1440}});

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/create_options.h"
#include "ixform/storage/node.h"
#include "ixform/storage/view.h"

namespace ixform {

// Returns a writable view.
absl::StatusOr<View> Create(const Location& location, IndexSpan shape, const DataType& dtype,
                            const CreateOptions& options = {}, const Context& context = Context());
absl::StatusOr<View> Create(std::shared_ptr<Store> store, std::string_view path, IndexSpan shape,
                            const DataType& dtype, const CreateOptions& options = {},
                            const Context& context = Context());

// Returns a writable group. Arrays that are already in the folder become its members.
absl::StatusOr<Group> CreateGroup(const Location& location, const GroupOptions& options = {},
                                  const Context& context = Context());
absl::StatusOr<Group> CreateGroup(std::shared_ptr<Store> store, std::string_view path,
                                  const GroupOptions& options = {},
                                  const Context& context = Context());

struct CopyOptions {
  // What is left unset here is taken from the source, where it has such a thing.
  CreateOptions target;

  // Bounds the memory for elements and chunks, of the source and of the target.
  Index memory = Index{512} << 20;

  // Called on the caller's thread as the copy goes, with the bytes done and the total.
  std::function<void(Index done, Index total)> progress;

  // Sizes for the dimensions that have these labels, in place of `target.chunks` and
  // `target.shards`. -1 is the whole dimension.
  std::map<std::string, Index> chunks_by_label;
  std::map<std::string, Index> shards_by_label;

  // Called on the caller's thread with a sentence, if a codec of the source cannot be kept.
  std::function<void(const std::string&)> warn;

  // Zarr v2 only: keys such as "3/0", as OME-Zarr needs.
  bool nested_keys = false;
};

// Stores a view as a new array. The metadata is written last, so that no reader takes an
// interrupted copy for a whole one; copying again replaces what it left. An array that is
// overwritten stays whole until the new one is, so the source may be that array.
absl::StatusOr<View> Copy(const View& source, const Location& location,
                          const CopyOptions& options = {}, const Context& context = Context());
absl::StatusOr<View> Copy(const View& source, std::shared_ptr<Store> store, std::string_view path,
                          const CopyOptions& options = {}, const Context& context = Context());

// Copies every array and group below `source`, and consolidates the result. `target.attributes` are
// the top group's. With `target.overwrite` the group may exist, and keeps its other members.
absl::StatusOr<Group> Copy(const Group& source, const Location& location,
                           const CopyOptions& options = {}, const Context& context = Context());
absl::StatusOr<Group> Copy(const Group& source, std::shared_ptr<Store> store, std::string_view path,
                           const CopyOptions& options = {}, const Context& context = Context());

}  // namespace ixform
