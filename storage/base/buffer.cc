#include "ixform/storage/base/buffer.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "ixform/transform/internal/sequence.h"

namespace ixform::internal {
namespace {

constexpr Index kMaxSpareBytes = Index{64} << 20;  // For all threads together.
constexpr size_t kMaxSparesEachThread = 6;
std::atomic<Index> spare_bytes = 0;

}  // namespace

std::byte* AllocateBytes(Index size) {
  constexpr Index kAddressSpace = Index{1} << 47;

  if (size >= kAddressSpace) return nullptr;
  auto* data = static_cast<std::byte*>(std::malloc(std::max<Index>(size, 1)));
  if (data != nullptr) PreferHugePages(data, size);
  return data;
}

struct Buffer::Spares {
  static Spares& OfThisThread() {
    thread_local Spares spares;
    return spares;
  }
  Spares() { blocks.reserve(kMaxSparesEachThread + 1); }
  ~Spares() {
    while (!blocks.empty()) Take(blocks.begin());
  }
  Block Take(std::vector<Block>::iterator place) {
    Block block = std::move(*place);
    blocks.erase(place);
    spare_bytes -= block.capacity;
    return block;
  }

  std::vector<Block> blocks;  // From small to large.
};

Buffer::Buffer(Index size) : size_(size) {
  Spares& spares = Spares::OfThisThread();
  const auto fit = std::ranges::lower_bound(spares.blocks, size, {}, &Block::capacity);
  if (fit != spares.blocks.end()) {
    block_ = spares.Take(fit);
    return;
  }
  // With some room, since the next compressed chunk may be a little longer.
  block_.capacity = size + size / 8;
  block_.data.reset(AllocateBytes(block_.capacity));
  if (!block_.data) throw std::bad_alloc();
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(block_, other.block_);
  std::swap(size_, other.size_);
  return *this;
}

Buffer::~Buffer() {
  if (!block_.data || block_.capacity > kMaxSpareBytes / 2) return;
  Spares& spares = Spares::OfThisThread();
  spare_bytes += block_.capacity;
  const auto place = std::ranges::lower_bound(spares.blocks, block_.capacity, {}, &Block::capacity);
  spares.blocks.insert(place, std::move(block_));
  while (!spares.blocks.empty() &&
         (spares.blocks.size() > kMaxSparesEachThread || spare_bytes > kMaxSpareBytes)) {
    spares.Take(spares.blocks.begin());
  }
}

}  // namespace ixform::internal
