// Zarr and files of any other format inside zip files, on a disk or in any store, read-only.
//
//   AddZip(context);
//   absl::StatusOr<View> cells = Open("atlas.zarr.zip/X/data", context);

#pragma once

#include "ixform/storage/context.h"

namespace ixform {

// An archive that holds nothing but one folder is opened at that folder.
void AddZip(Context& context);

// `file` is a path or a URL.
absl::StatusOr<std::shared_ptr<Store>> OpenZipStore(const std::string& file,
                                                    const Context& context = Context());

}  // namespace ixform
