// Scratch memory that each thread reuses, so that a chunk costs no page faults.

#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "absl/types/span.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

// Like malloc, with huge pages where they pay. Null on failure.
std::byte* AllocateBytes(Index size);

class Buffer {
 public:
  Buffer() = default;

  // Not initialised. Throws std::bad_alloc, which the task that runs this turns into a status.
  explicit Buffer(Index size);
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  std::byte* data() const { return block_.data.get(); }
  absl::Span<std::byte> span() const { return {data(), static_cast<size_t>(size_)}; }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };
  struct Block {
    std::unique_ptr<std::byte, Free> data;
    Index capacity = 0;
  };
  struct Spares;

  Block block_;
  Index size_ = 0;
};

}  // namespace ixform::internal
