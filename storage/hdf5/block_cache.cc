#include "ixform/storage/hdf5/block_cache.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ixform/transform/internal/arithmetic.h"

namespace ixform::internal::hdf5 {
namespace {

constexpr Index kBlockBytes = Index{16} << 10;
constexpr Index kMostBlocksAhead = 64;
constexpr size_t kMostBlocks = 512;

}  // namespace

bool BlockCache::Read(Index offset, MutableBytes into) {
  const Index end = offset + std::ssize(into);
  bool is_whole = true;
  for (Index block = offset / kBlockBytes; block * kBlockBytes < end; ++block) {
    const auto found = blocks_.find(block);
    if (found == blocks_.end()) {
      Want(block);
      is_whole = false;
      continue;
    }
    const Index start = block * kBlockBytes;
    const Index from = std::max(offset, start);
    std::memcpy(&into[from - offset], found->second->data() + (from - start),
                std::min(end, start + kBlockBytes) - from);
  }
  if (!is_whole) ++misses_;
  return is_whole;
}

// A long stretch of metadata takes few round trips, since each doubles what is known of it.
void BlockCache::Want(Index block) {
  Index count = block == 0 ? kFirstBytes / kBlockBytes : 1;
  while (count < kMostBlocksAhead && blocks_.contains(block - 1) &&
         blocks_.contains(block - count - 1)) {
    ++count;
  }
  const Index end = std::min(block + count, CeilDiv(file_size_, kBlockBytes));
  for (; block < end && !blocks_.contains(block); ++block) wanted_.push_back(block);
}

std::vector<BlockCache::Stretch> BlockCache::TakeWanted() {
  std::vector<Index> wanted = std::exchange(wanted_, {});
  std::ranges::sort(wanted);
  std::vector<Stretch> stretches;
  Index end = -1;
  for (const Index block : wanted) {
    if (block * kBlockBytes > end) stretches.push_back({block * kBlockBytes, ""});
    end = std::min((block + 1) * kBlockBytes, file_size_);
    stretches.back().bytes.resize(end - stretches.back().offset);
  }
  return stretches;
}

void BlockCache::Insert(const Stretch& stretch, Pins& pins) {
  for (Index at = 0; at < std::ssize(stretch.bytes); at += kBlockBytes) {
    auto& block = blocks_[(stretch.offset + at) / kBlockBytes];
    if (!block) block = std::make_shared<const std::string>(stretch.bytes.substr(at, kBlockBytes));
    pins.push_back(block);
  }
}

void BlockCache::Trim() {
  if (blocks_.size() <= kMostBlocks) return;
  std::erase_if(blocks_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace ixform::internal::hdf5
