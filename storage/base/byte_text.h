// Text seen as bytes, and bytes seen as text.

#pragma once

#include <string>
#include <string_view>

#include "ixform/storage/bytes.h"

namespace ixform::internal {

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}
inline MutableBytes AsMutableBytes(std::string& text) {
  return {reinterpret_cast<std::byte*>(text.data()), text.size()};
}
inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ixform::internal
