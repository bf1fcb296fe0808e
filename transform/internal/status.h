// Short ways to make, annotate and pass on an absl::Status.

#pragma once

#include <cxxabi.h>

#include <exception>
#include <new>
#include <stdexcept>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ixform/transform/index.h"
#include "ixform/transform/status_macros.h"

namespace ixform::internal {

template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Error(absl::StatusCode code, const Parts&... parts) {
  return absl::Status(code, absl::StrCat(parts...));
}
absl::Status InvalidArgument(const auto&... parts) {
  return Error(absl::StatusCode::kInvalidArgument, parts...);
}
absl::Status OutOfRange(const auto&... parts) {
  return Error(absl::StatusCode::kOutOfRange, parts...);
}
absl::Status DataLoss(const auto&... parts) { return Error(absl::StatusCode::kDataLoss, parts...); }
absl::Status Unsupported(const auto&... parts) {
  return Error(absl::StatusCode::kUnimplemented, parts...);
}
absl::Status TooLarge(const auto&... parts) {
  return Error(absl::StatusCode::kResourceExhausted, parts...);
}

absl::Status WithPlace(const absl::Status& error, std::string_view place);

// Puts "<where>: " before the message of an error.
absl::Status At(const absl::Status& status, const auto&... where) {
  return status.ok() ? status : WithPlace(status, absl::StrCat(where...));
}
template <typename T>
absl::StatusOr<T> At(absl::StatusOr<T>&& result, const auto&... where) {
  if (!result.ok()) return At(result.status(), where...);
  return std::move(result);
}

// Keeps the exceptions of allocators, nlohmann_json and users' extensions out of the API.
template <typename Body>
auto NoThrow(Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return TooLarge("out of memory");
  } catch (const std::length_error&) {
    return TooLarge("out of memory");
  } catch (const std::exception& error) {
    return InvalidArgument(error.what());
  } catch (const abi::__forced_unwind&) {
    // This is how a thread exits, and it must go on.
    throw;
  } catch (...) {
    return Error(absl::StatusCode::kUnknown, "an exception of an unknown type was thrown");
  }
}

// Writes a shape or a point as Python does.
inline std::string Tuple(IndexSpan values) {
  return absl::StrCat("(", absl::StrJoin(values, ", "), values.size() == 1 ? ",)" : ")");
}

}  // namespace ixform::internal
