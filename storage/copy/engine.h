// Finds the chunked engine behind a source.

#pragma once

#include <memory>

#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/transform/status_macros.h"

namespace ixform::internal {

// Null if none serves the source, which must outlive the result. It may open a file.
inline absl::StatusOr<std::shared_ptr<const ChunkedSource>> EngineOf(const Source& source) {
  std::shared_ptr<const Source> owner;
  const Source* next = &source;
  while (next->internal_chunked() == nullptr) {
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Source> current, next->internal_current());
    if (!current) return nullptr;
    owner = std::move(current);
    next = owner.get();
  }
  return std::shared_ptr<const ChunkedSource>(owner, next->internal_chunked());
}

}  // namespace ixform::internal
