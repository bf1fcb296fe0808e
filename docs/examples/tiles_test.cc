#include "tiles.h"

#include "ixform/testing/generators.h"

RC_GTEST_PROP(Tiles, GiveWhatNumPyWould, ()) {
  const ixform::test::SelectionCase chosen = *ixform::test::Selections({95});
  RC_PRE(chosen.shape.size() == 1);
  const auto series =
      ixform::IndexTransform::Identity(ixform::IndexDomain::FromShape({95}).value());
  RC_ASSERT(ReadTiles(chosen.selection.Apply(series).value()) == chosen.offsets);
}
