#include <iostream>

#include "ixform/storage/chain.h"
#include "ixform/storage/eigen.h"

int main() {
  const auto block =
      ixform::Chain(ixform::Open("docs/examples/ramp.zarr")).Select("[8:16, :7]").Read<double>();
  if (!block.ok()) {
    std::cerr << block.status() << "\n";
    return 1;
  }
  std::cout << "mean " << ixform::AsEigen(*block).mean() << "\n";  // mean 1153
}
