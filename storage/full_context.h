// A context that knows every format and store, at the price of linking libhdf5, libtiff and
// libcurl. CMake defines IXFORM_WITHOUT_<PART> for each part that a build leaves out.

#pragma once

#include "ixform/storage/context.h"
#include "ixform/storage/hdf5.h"
#include "ixform/storage/netcdf.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/references.h"
#include "ixform/storage/remote.h"
#include "ixform/storage/sparse.h"
#include "ixform/storage/tiff.h"
#include "ixform/storage/zip.h"

namespace ixform {

inline Context FullContext([[maybe_unused]] const RemoteOptions& remote = {}) {
  Context context;
#ifndef IXFORM_WITHOUT_HDF5
  AddHdf5(context);
#endif
  AddNetcdf(context);
  AddNpy(context);
#ifndef IXFORM_WITHOUT_REMOTE
  AddRemoteStores(context, remote);
#endif
  AddReferences(context);
  AddSparseKinds(context);
#ifndef IXFORM_WITHOUT_TIFF
  AddTiff(context);
#endif
#ifndef IXFORM_WITHOUT_ZIP
  AddZip(context);
#endif
  return context;
}

}  // namespace ixform
