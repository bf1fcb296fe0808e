// Composes a strided and a sorted selection, and reads it from a small sharded array.

#include <iomanip>
#include <iostream>

#include "ixform/storage/open.h"

namespace {

absl::Status Run() {
  const absl::StatusOr<ixform::View> ramp = ixform::Open("docs/examples/ramp.zarr");
  if (!ramp.ok()) return ramp.status();
  const absl::StatusOr<ixform::View> rows = ramp->Select(ixform::Slice(0, 40, 16));
  if (!rows.ok()) return rows.status();
  const absl::StatusOr<ixform::View> picked =
      rows->Select(ixform::Slice(), ixform::Indices({3, 4, 5, 31, 58}));
  if (!picked.ok()) return picked.status();
  std::cout << "array      " << ramp->domain() << ", where each element is 100 * row + column\n"
            << "selection  [0:40:16][:, [3, 4, 5, 31, 58]]\n"
            << "transform  " << picked->transform() << "\n";

  const absl::StatusOr<ixform::Cost> cost = picked->Explain();
  const absl::StatusOr<ixform::Cost> whole = ramp->Explain();
  const absl::StatusOr<ixform::Plan> plan =
      ixform::Plan::Create(picked->transform(), ramp->info().layout->chunks);
  if (!cost.ok() || !whole.ok() || !plan.ok()) return absl::InternalError("cannot plan the read");
  std::cout << "touched    " << cost->chunks_touched << " of " << whole->chunks_touched
            << " chunks, in " << cost->shards_touched << " shards:";
  for (const ixform::Piece& piece : *plan)
    std::cout << " (" << piece.chunk()[0] << "," << piece.chunk()[1] << ")";

  const absl::StatusOr<ixform::Array> array = picked->Read();
  if (!array.ok()) return array.status();
  const absl::StatusOr<absl::Span<int32_t>> values = array->Values<int32_t>();
  if (!values.ok()) return values.status();
  for (size_t i = 0; i < values->size(); ++i) {
    if (i % array->shape()[1] == 0) std::cout << (i == 0 ? "\nvalues    " : "\n          ");
    std::cout << std::setw(5) << (*values)[i];
  }
  std::cout << "\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
