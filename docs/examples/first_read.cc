#include <iostream>

#include "ixform/storage/open.h"

using ixform::Indices;
using ixform::Slice;

int main() {
  absl::StatusOr<ixform::View> view = ixform::Open("docs/examples/ramp.zarr");
  if (view.ok()) view = view->Select(Slice(0, 40, 16), Indices({7, 2}));  // No I/O.
  absl::StatusOr<ixform::Array> array = view.ok() ? view->Read() : view.status();
  if (!array.ok()) {
    std::cerr << array.status() << "\n";
    return 1;
  }
  absl::StatusOr<absl::Span<int32_t>> values = array->Values<int32_t>();
  if (!values.ok()) return 1;
  for (const int32_t value : *values) std::cout << value << " ";  // 7 2 1607 1602 3207 3202
}
