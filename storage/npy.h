// NumPy's .npy files, versions 1 to 3.
//
//   AddNpy(context);
//   absl::StatusOr<View> mask = Open("mask.npy", context);

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/view.h"

namespace ixform {

// Lets Open read them by byte range, from a disk or from any store. They are read-only.
void AddNpy(Context& context);

// A read-only view of a local file, with no context. Unlike Open, it also takes a pipe, which it
// reads to its end.
absl::StatusOr<View> LoadNpy(const std::string& path);

// Gives `append` the bytes of a file that holds the view, block by block. Text gets the width of
// the longest, and bfloat16 becomes float32. `progress` is told the bytes done and the total.
absl::Status WriteNpy(const View& view, absl::FunctionRef<absl::Status(std::string_view)> append,
                      const std::function<void(Index done, Index total)>& progress = {});

}  // namespace ixform
