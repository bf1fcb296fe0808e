// What the C++ tests share.
#pragma once

#include <stdexcept>

#include "absl/functional/function_ref.h"
#include "ixform/testing/generators.h"
#include "ixform/testing/matchers.h"

namespace ixform::test {

using enum absl::StatusCode;
using internal::Pick;
using testing::ElementsAre;
using testing::IsEmpty;

// An exception fails a test and a property alike, and shows the message.
inline void Ok(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Ok(absl::StatusOr<T> result) {
  Ok(result.status());
  return *std::move(result);
}

inline IndexTransform Whole(IndexSpan shape, absl::Span<const std::string> labels = {}) {
  return IndexTransform::Identity(Ok(IndexDomain::FromShape(shape, labels)));
}

inline absl::StatusOr<IndexTransform> Select(const IndexTransform& from, std::string_view text) {
  const absl::StatusOr<Selection> selection = Selection::Parse(text);
  return selection.ok() ? selection->Apply(from) : selection.status();
}

struct Allocations {
  size_t count = 0;
  size_t bytes = 0;
};
// What `work` takes from operator new on this thread.
Allocations CountAllocations(absl::FunctionRef<void()> work);

}  // namespace ixform::test
