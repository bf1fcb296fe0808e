// Arrays to test with, and a store that counts and fails.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "ixform/storage/create.h"
#include "ixform/storage/open.h"

namespace ixform::test {

// Failures in these throw.
std::vector<int32_t> ValuesOf(const View& view);
View At(const View& view, std::string_view selection);
// int32 0, 1, 2, ... in C order.
View Counting(IndexSpan shape, const CreateOptions& options,
              const std::shared_ptr<Store>& store = MakeMemoryStore(),
              const Context& context = Context());

absl::Status Fill(const View& view, int32_t value);

// Counts what happens to chunks and shards, but not to metadata.
class WatchedStore : public Store {
 public:
  explicit WatchedStore(std::shared_ptr<Store> base = MakeMemoryStore()) : base_(std::move(base)) {}

  std::string location() const override { return base_->location(); }
  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override;
  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    return base_->List(folder);
  }
  absl::Status Update(std::string_view key, bool needs_current, Updater update) override;

  void Reset() { opens = bytes_read = updates = updates_that_read = steps = 0; }

  mutable std::atomic<Index> opens = 0;
  mutable std::atomic<Index> bytes_read = 0;
  std::atomic<Index> updates = 0;
  std::atomic<Index> updates_that_read = 0;
  // Every open, read and commit, of metadata too, is a step.
  mutable std::atomic<Index> steps = 0;
  Index failing_step = -1;

 private:
  class WatchedHandle;
  absl::Status Step() const;

  std::shared_ptr<Store> base_;
};

// Knows the codec "watched", which changes nothing and counts the chunks that it decodes.
Context WatchDecoding(std::atomic<Index>& decoded);

}  // namespace ixform::test
