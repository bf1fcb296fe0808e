// Copies a view to a new array, one block of whole target objects at a time.

#pragma once

#include "absl/functional/function_ref.h"
#include "ixform/storage/copy/copy_route.h"
#include "ixform/storage/create.h"
#include "ixform/storage/zarr/create.h"

namespace ixform::internal {

struct CopyTarget {
  static absl::StatusOr<CopyTarget> At(std::string_view location, const Context& context,
                                       bool sync);
  static absl::StatusOr<CopyTarget> In(std::shared_ptr<Store> store, std::string_view path);

  CopyTarget Below(const std::string& name) const {
    return {place.Below(name), unsynced.Below(name)};
  }

  ZarrPlace place;
  ZarrPlace unsynced;  // The same folder, for what need not survive a crash.
};

class ArrayCopy {
 public:
  // Checks all that can be checked without the target's store.
  static absl::StatusOr<ArrayCopy> Plan(const View& source, const CopyTarget& target,
                                        const CopyOptions& options, const Context& context);

  // `progress` is told the bytes done.
  absl::Status Run(bool overwrite, absl::FunctionRef<void(Index)> progress) const;

  // Leaves the consolidated metadata of the groups above to the caller.
  void DeferConsolidation() { target_.place.defers_consolidation = true; }

  // The writable view of the new array, once Run has succeeded.
  absl::StatusOr<View> Open(bool sync) const;

  Index total_bytes() const;

  // Whether it takes no more than `memory`, whatever it was given.
  bool FitsIn(Index memory) const;

  // The new array, which can be read once Run has succeeded.
  const View& result() const { return result_; }

 private:
  ArrayCopy(View source, View result, CopyTarget target, ZarrDocuments documents, Index memory,
            Context context);

  absl::Status Fill(ArrayDraft& draft, absl::FunctionRef<void(Index)> progress) const;
  absl::Status FillByIntermediate(ArrayDraft& draft, const View& from, const View& to,
                                  const CopyRoute& route,
                                  absl::FunctionRef<void(Index)> progress) const;
  Index ObjectBytes(Index item_size) const;
  Index WorkingBytes(Index item_size) const;

  View source_;  // It starts at 0.
  View result_;
  CopyTarget target_;
  ZarrDocuments documents_;
  Index memory_;
  Context context_;
};

// Refuses a label in the options that none of the views has.
absl::Status CheckLabelsInUse(absl::Span<const View> views, const CopyOptions& options);

}  // namespace ixform::internal
