// A context that knows every format and store, at the price of linking libhdf5 and libcurl.

#pragma once

#include "ixform/storage/context.h"
#include "ixform/storage/hdf5.h"
#include "ixform/storage/netcdf.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/references.h"
#include "ixform/storage/remote.h"
#include "ixform/storage/zip.h"

namespace ixform {

inline Context FullContext(const RemoteOptions& remote = {}) {
  Context context;
  AddHdf5(context);
  AddNetcdf(context);
  AddNpy(context);
  AddRemoteStores(context, remote);
  AddReferences(context);
  AddZip(context);
  return context;
}

}  // namespace ixform
