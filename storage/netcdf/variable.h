// A variable of a netCDF-3 file as a source.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ixform/storage/context.h"
#include "ixform/storage/netcdf/header.h"
#include "ixform/storage/view.h"

namespace ixform::internal::netcdf {

inline constexpr std::string_view kFormat = "netcdf3";

// It holds nothing open, so any number of them may live at once.
struct File {
  std::string location;
  std::string identity;

  // Gives the file as it is now, or null if it is gone.
  std::function<absl::StatusOr<std::unique_ptr<Handle>>(ByteRange first_read)> open;
  Store::Traits traits;

  Header header;
  std::string version;  // That `header` was read from.
};

// `variable` is in the file's header.
absl::StatusOr<View> OpenVariable(std::shared_ptr<const File> file, const Variable& variable,
                                  const Context& context);

Attributes ToAttributes(const std::vector<StoredAttribute>& stored);

}  // namespace ixform::internal::netcdf
