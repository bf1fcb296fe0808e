#include <iostream>

#include "ixform/transform/selection.h"
#include "tiles.h"

int main() {
  const auto series =
      ixform::IndexTransform::Identity(ixform::IndexDomain::FromShape({1'000'000'000}).value());
  const ixform::Selection selection = ixform::Selection::Parse("[::1000][[7, -1, 2]]").value();
  for (const ixform::Index value : ReadTiles(selection.Apply(series).value())) {
    std::cout << value << " ";  // 7000 999999000 2000
  }
}
