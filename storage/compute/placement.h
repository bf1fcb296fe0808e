// Where the results of an elementwise function lie: where its operands do.

#pragma once

#include "ixform/storage/view.h"

namespace ixform::internal {

// The attributes of spacing.h and the reference system, as far as the operands that have them
// agree. The operands have one domain.
Attributes SharedPlacement(absl::Span<const View> operands);

}  // namespace ixform::internal
