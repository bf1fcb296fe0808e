// The compression that h5py brings with it.

#pragma once

#include "ixform/storage/context.h"

namespace ixform::internal::hdf5 {

void AddLzf(Context& context);

}  // namespace ixform::internal::hdf5
