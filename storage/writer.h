// Gathers small writes, so that each chunk or shard is stored once.
//
//   absl::StatusOr<Writer> writer = Writer::Create(volume, /*memory=*/64 << 20);
//   absl::Status status = writer->Write(Selection().Select(z), plane);  // For each z.
//   status.Update(writer->Close());
//
// A chunk or shard is stored in the background as soon as all of it has been written, or when the
// same thread writes to it in another way.

#pragma once

#include <memory>

#include "ixform/storage/view.h"

namespace ixform {

namespace internal {
class WriteBuffer;
}

// Its methods may be called from several threads at once. After the first failure to store
// something, each returns that error.
class Writer {
 public:
  // Past `memory` bytes, writes wait, and chunks or shards are stored before they are complete.
  static absl::StatusOr<Writer> Create(const View& target, Index memory = Index{256} << 20);

  Writer(Writer&&) = default;
  Writer& operator=(Writer&&) = delete;

  // Closes it. A failure that no call has returned is then printed, and the program exits with 1.
  ~Writer();

  // The target as a view whose writes go through this writer. It cannot be read.
  const View& view() const { return view_; }

  // As View::Write. The values are copied before it returns.
  template <typename Values = ConstArrayRef>
  absl::Status Write(const Selection& selection, const Values& values) const {
    const absl::StatusOr<View> part = view_.Select(selection);
    return part.ok() ? part->Write(values) : part.status();
  }

  // Stores all that it holds, and waits for that. So does the program's exit.
  absl::Status Flush();

  // The same, and later writes fail.
  absl::Status Close();

  // Waits for what is being stored, and drops the rest. No chunk or shard is left torn.
  void Abandon();

 private:
  Writer(std::shared_ptr<internal::WriteBuffer> buffer, View view);

  std::shared_ptr<internal::WriteBuffer> buffer_;
  View view_;
};

}  // namespace ixform
