#include "ixform/storage/hdf5/lzf.h"

#include <algorithm>
#include <cerrno>
#include <climits>

#include "ixform/storage/codec/builtin.h"

extern "C" {
#include <liblzf/lzf.h>
}

namespace ixform::internal::hdf5 {
namespace {

class Lzf : public Codec {
 public:
  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.empty() || encoded.size() > UINT_MAX) return DataLoss("the data is damaged");
    const unsigned size = lzf_decompress(encoded.data(), encoded.size(), decoded.data(),
                                         std::min<size_t>(decoded.size(), UINT_MAX));
    if (size == 0) return errno == E2BIG ? DoesNotFit(decoded) : DataLoss("the data is damaged");
    return size;
  }
};

CodecResult MakeLzf(const Json& /*options*/, CodecInput& input) {
  // Zarr codecs of this name may frame the data in other ways.
  if (input.zarr_format != 0) return Unsupported("it is known only as a filter of HDF5");
  return std::make_shared<Lzf>();
}

}  // namespace

void AddLzf(Context& context) {
  context.AddCodec("lzf", CodecDefinition{.factory = MakeLzf, .hdf5_filter = 32000});
}

}  // namespace ixform::internal::hdf5
