// The JSON options of the C API.

#pragma once

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/create_options.h"
#include "ixform/storage/open_options.h"

namespace ixform::c {

template <typename Options>
struct Settings {
  Options options;
  Context context;
};

// `text` may be null.
absl::StatusOr<Settings<OpenOptions>> ParseOpenSettings(const char* text);
absl::StatusOr<Settings<CreateOptions>> ParseCreateSettings(const char* text);

}  // namespace ixform::c
