// A program that uses Abseil itself, and passes its types to and from ixform.

#include <iostream>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "ixform/storage/open.h"

int main() {
  absl::flat_hash_map<std::string, absl::StatusOr<ixform::View>> views;
  views["ramp"] = ixform::Open("docs/examples/ramp.zarr");
  views["missing"] = ixform::Open("docs/examples/missing.zarr");
  if (!views["ramp"].ok() || !absl::IsNotFound(views["missing"].status())) return 1;
  std::cout << absl::StrFormat("%d dimensions\n", views["ramp"]->rank());
}
