// Random chains of selections, expressions and reductions, with what they give by a per-element
// model.
//
//   const ComputedCase chain = *ComputedChains(shape);
//   RC_ASSERT(ValuesOf(*counting.Select(chain.text)) == chain.values);
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "ixform/testing/generators.h"

namespace ixform::test {

struct ComputedCase {
  std::string text;  // For View::Select.
  Point shape;
  std::vector<int32_t> values;  // In C order.

  friend std::ostream& operator<<(std::ostream& out, const ComputedCase& chosen) {
    return out << chosen.text;
  }
};

// For an int32 array of `shape` that holds 0, 1, 2, ... in C order.
rc::Gen<ComputedCase> ComputedChains(const Point& shape);

}  // namespace ixform::test
