// RapidCheck generators. Their values are small enough for the model, and they shrink.
//
//   RC_GTEST_PROP(MyPlanner, AgreesWithTheModel, ()) {
//     const Point shape = *Shapes();
//     const IndexTransform transform = *TransformsInto(*IndexDomain::FromShape(shape));
//     const ChunkGrid grid = *Grids(shape);
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "ixform/testing/model.h"
#include "ixform/transform/selection.h"
#include "rapidcheck.h"
#include "rapidcheck/gtest.h"

namespace ixform::test {

// Of rank 0 to 4, and sometimes empty. One dimension may have up to `longest` indices, and the
// others have up to 6, or a fifteenth of `longest` if that is more.
rc::Gen<Point> Shapes(Index longest = 90);

// Finite and explicit, with labels, and with origins near zero or at the index limits.
rc::Gen<IndexDomain> Domains(Index longest = 90);

// With all three kinds of map, negative strides, diagonals and unused dimensions. Index arrays may
// be sorted, in runs or in no order. The outputs lie inside `target`, which must be finite. The
// domain is one of Domains(longest).
rc::Gen<IndexTransform> TransformsInto(const IndexDomain& target, Index longest = 90);
rc::Gen<IndexTransform> Transforms();

// Regular or rectilinear along each dimension, and clipped to `shape`.
rc::Gen<ChunkGrid> Grids(const Point& shape);

// A valid chain of [], oindex and vindex, and what it selects by NumPy's rules. Most keep several
// elements, and a few have one or none.
struct SelectionCase {
  Selection selection;
  std::string text;  // The same, for Selection::Parse.
  Point shape;
  std::vector<Index> offsets;  // Of each selected element in the source; both are in C order.

  friend std::ostream& operator<<(std::ostream& out, const SelectionCase& chosen) {
    return out << chosen.text;
  }
};
rc::Gen<SelectionCase> Selections(const Point& shape);

namespace internal {
// From `least` to `most`, both included. It shrinks towards `least`.
Index Pick(Index least, Index most);
// `count` indices from 0 to `size` - 1.
std::vector<Index> PickIndices(Index count, Index size);
}  // namespace internal

}  // namespace ixform::test

namespace ixform {
// How RapidCheck shows a grid.
void showValue(const ChunkGrid& grid, std::ostream& out);
}  // namespace ixform
