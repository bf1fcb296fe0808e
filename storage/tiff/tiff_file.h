// One version of a TIFF file, for the length of one opening or one read.

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/context.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/tiff/page.h"

namespace ixform::internal::tiff {

inline constexpr Index kMaxPages = Index{1} << 20;

// Enough for the header, and for the first directories of most files.
inline constexpr ByteRange kFirstBytes{0, Index{64} << 10};

// What has been learnt of one version, which lasts from one read to the next. It is thread-safe.
class Chain {
 public:
  Chain(const Header& header, const Handle& file);

  // Where a page's directory lies, or 0 past the last. It follows the chain only that far.
  absl::StatusOr<Index> FindPage(const Handle& file, Index page);
  absl::StatusOr<Index> CountPages(const Handle& file);

  bool IsOf(const Handle& file) const { return !version.empty() && file.version() == version; }

  const Header header;
  const Index size;
  const std::string version;    // Empty if nothing that was learnt may be used again.
  const std::string cache_key;  // No other chain has it.
  const bool is_in_memory;

 private:
  std::optional<Index> Known(Index page);
  absl::Status Extend(const Handle& file, Index page);

  IoLock extending_;
  ForkSafeMutex mutex_;
  std::vector<Index> offsets_;  // The last is 0 if the end has been reached.
  absl::flat_hash_set<Index> seen_;
};

class TiffFile {
 public:
  // `known` is used if it is of this version. It may be null.
  static absl::StatusOr<TiffFile> Of(const OpenedFile& file, const Context& context,
                                     std::shared_ptr<Chain> known = nullptr);

  // Takes a remote file to be as it was, with no request. Each later request checks that, and is
  // Aborted if it is not.
  static TiffFile Assume(const File& file, const Context& context, std::shared_ptr<Chain> known);

  // Checks the assumption, unless a request has done so.
  absl::Status Confirm() const;

  const File& file() const { return file_; }
  const Context& context() const { return context_; }
  const std::shared_ptr<Chain>& chain() const { return chain_; }
  bool is_remote() const { return metadata_ != pixels_; }

  // The same bytes. What is read through the first from a remote store is kept.
  const Handle& metadata() const { return *metadata_; }
  const Handle& pixels() const { return *pixels_; }

  absl::StatusOr<Page> ReadPageAt(Index offset) const;

  // Each is DataLoss if there is no such page.
  absl::StatusOr<Index> LocatePage(Index page) const;
  absl::StatusOr<Page> ReadPage(Index page) const;

  absl::StatusOr<bool> HasPage(Index page) const;
  absl::StatusOr<Index> CountPages() const { return chain_->CountPages(metadata()); }

  // Another file that this one names.
  absl::StatusOr<TiffFile> OpenBeside(const std::string& name,
                                      std::shared_ptr<Chain> known = nullptr) const;

 private:
  TiffFile(File file, Context context, std::shared_ptr<Chain> chain,
           std::shared_ptr<const Handle> handle);

  File file_;
  Context context_;
  std::shared_ptr<Chain> chain_;
  std::shared_ptr<const Handle> pixels_;
  std::shared_ptr<const Handle> metadata_;
  std::shared_ptr<std::atomic<bool>> is_confirmed_;  // Null unless it was assumed.
};

}  // namespace ixform::internal::tiff
