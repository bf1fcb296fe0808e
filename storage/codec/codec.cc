#include "ixform/storage/codec.h"

#include "ixform/transform/internal/status.h"

namespace ixform {

absl::StatusOr<std::string> Codec::Encode(Bytes /*decoded*/) const {
  return internal::Unsupported("it can only decode");
}

}  // namespace ixform
