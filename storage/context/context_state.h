// The contents of a Context.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/context.h"

namespace ixform::internal {

class ChunkCache;
class Executor;

struct ContextState {
  CodecTable codecs;
  CodecFinder codec_finder;
  std::map<std::string, StoreOpener> stores;
  std::map<std::string, FileFormat> formats;
  std::map<std::string, Remaker> kinds;
  int threads = 1;
  Index bytes_in_flight = Index{1} << 30;
  std::shared_ptr<Executor> executor;
  std::shared_ptr<ChunkCache> cache;  // Null unless the user turns it on.

  // These are always on, since what they hold is checked against its object's version.
  std::shared_ptr<ChunkCache> partly_used_chunks;
  std::shared_ptr<ChunkCache> indices;

  std::vector<std::string> trusted;
};

}  // namespace ixform::internal
