// The tutorial's C++. Its argument is where to store the copy.

#include <iostream>
#include <string>

#include "ixform/storage/chain.h"
#include "ixform/storage/create.h"
#include "ixform/transform/status_macros.h"

namespace {

absl::Status Tour(const std::string& path) {
  const ixform::Chain ramp(ixform::Open("docs/examples/ramp.zarr"));
  const auto corner = ramp.Select("[::16, [7, 2]]").Read<int>();
  if (!corner.ok()) return corner.status();
  std::cout << (*corner)(1, 0) << "\n";  // 1607

  const auto means = ramp.Mean("y").Select("[:3]").Read<double>();  // 1950, 1951, 1952
  if (!means.ok()) return means.status();
  std::cout << (*means)(2) << "\n";

  IXFORM_ASSIGN_OR_RETURN(const ixform::View thinned, ramp.Select("[::2]").view());
  IXFORM_ASSIGN_OR_RETURN(const ixform::View stored,
                          ixform::Copy(thinned, path, {.target = {.chunks = {20, 10}}}));
  IXFORM_RETURN_IF_ERROR(ixform::Chain(stored).Select("[0, :2]").Write(-1));
  IXFORM_ASSIGN_OR_RETURN(const auto start, ixform::Chain(stored).Select("[0, :3]").Read<int>());
  std::cout << start << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int count, char** words) {
  const absl::Status status = Tour(count > 1 ? words[1] : "thinned.zarr");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
