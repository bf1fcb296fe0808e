// Passes on the first error, in a function that returns a Status or a StatusOr.
//
//   IXFORM_ASSIGN_OR_RETURN(const View view, Open("era5.zarr/temperature"));
//   IXFORM_RETURN_IF_ERROR(view.ReadInto(values));

#pragma once

#include <utility>

#include "absl/status/status.h"

#define IXFORM_RETURN_IF_ERROR(...)                                        \
  do {                                                                     \
    if (absl::Status ixform_status = (__VA_ARGS__); !ixform_status.ok()) { \
      return ixform_status;                                                \
    }                                                                      \
  } while (false)

#define IXFORM_PASTE_TOKENS(a, b) a##b
#define IXFORM_PASTE(a, b) IXFORM_PASTE_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define IXFORM_ASSIGN_OR_RETURN(target, ...)                           \
  auto IXFORM_PASTE(ixform_result_, __LINE__) = (__VA_ARGS__);         \
  if (!IXFORM_PASTE(ixform_result_, __LINE__).ok()) {                  \
    return std::move(IXFORM_PASTE(ixform_result_, __LINE__)).status(); \
  }                                                                    \
  target = *std::move(IXFORM_PASTE(ixform_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
