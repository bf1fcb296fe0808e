// One process describes a view, and another reads it:  hand_over send | hand_over

#include <iostream>
#include <iterator>
#include <string>

#include "ixform/storage/open.h"
#include "ixform/storage/saved.h"
#include "ixform/transform/status_macros.h"

namespace {

absl::Status Send(std::ostream& out) {
  IXFORM_ASSIGN_OR_RETURN(const ixform::View ramp, ixform::Open("docs/examples/ramp.zarr"));
  IXFORM_ASSIGN_OR_RETURN(const ixform::View job, ramp.Select("[0:40:16, [7, 2]].sum(1)"));
  IXFORM_ASSIGN_OR_RETURN(const std::string text, ixform::ToJson({job}, "docs/examples"));
  out << text;
  return absl::OkStatus();
}

absl::Status Receive(std::istream& in) {
  const std::string text(std::istreambuf_iterator<char>(in), {});
  IXFORM_ASSIGN_OR_RETURN(const ixform::Node node, ixform::FromJson(text, "docs/examples"));
  IXFORM_ASSIGN_OR_RETURN(const ixform::View job, node.ToArray());
  IXFORM_ASSIGN_OR_RETURN(const ixform::Array sums, job.Read());
  std::cout << sums << "\n";  // [   9 3209 6409]
  return absl::OkStatus();
}

}  // namespace

int main(int count, char** /*arguments*/) {
  const absl::Status status = count > 1 ? Send(std::cout) : Receive(std::cin);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
