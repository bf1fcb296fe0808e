// A lazy selection from an array: a source and a transform. Only Read and Write do I/O.
//
//   absl::StatusOr<View> era5 = Open("era5.zarr");
//   absl::StatusOr<View> batch = era5->Select(Slice(0, 800, 4), Indices({7, 2, 30}), 0);
//   absl::StatusOr<Array> values = batch->Read();
//
// Views are immutable, cheap to copy and safe to share between threads.

#pragma once

#include <concepts>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/resolve/cost.h"
#include "ixform/resolve/split.h"
#include "ixform/storage/array.h"
#include "ixform/storage/source.h"
#include "ixform/transform/dims.h"
#include "ixform/transform/selection.h"

namespace ixform {

// What the blocks of a split must not share: chunks, for readers, or shards, for writers.
enum class SplitUnit : std::uint8_t { kChunks, kShards };

class View {
 public:
  // The whole of a source, which must not be null.
  explicit View(std::shared_ptr<const Source> source);

  const std::shared_ptr<const Source>& source() const { return source_; }
  const SourceInfo& info() const { return source_->info(); }

  // From the view's domain to the source's.
  const IndexTransform& transform() const { return transform_; }

  const IndexDomain& domain() const { return transform_.domain(); }
  const DataType& dtype() const { return info().dtype; }
  int rank() const { return transform_.input_rank(); }
  RankVector<Index> shape() const { return domain().shape(); }

  // NumPy's dialect: [], oindex and vindex. See selection.h.
  template <std::convertible_to<Term>... Terms>
  absl::StatusOr<View> Select(Terms&&... terms) const {
    return Select(Selection().Select(std::forward<Terms>(terms)...));
  }
  template <std::convertible_to<Term>... Terms>
  absl::StatusOr<View> Oindex(Terms&&... terms) const {
    return Select(Selection().Oindex(std::forward<Terms>(terms)...));
  }
  template <std::convertible_to<Term>... Terms>
  absl::StatusOr<View> Vindex(Terms&&... terms) const {
    return Select(Selection().Vindex(std::forward<Terms>(terms)...));
  }
  absl::StatusOr<View> Select(const Selection& selection) const;

  // Reverses the dimensions, or puts them in the order named.
  absl::StatusOr<View> Transpose() const { return Select(Selection().Transpose()); }
  absl::StatusOr<View> Transpose(std::vector<DimensionId> order) const {
    return Select(Selection().Transpose(std::move(order)));
  }

  // The literal dialect. The outputs of `transform` are indices of this view.
  absl::StatusOr<View> Apply(const Dims& operations) const;
  absl::StatusOr<View> Apply(const IndexTransform& transform) const;

  absl::StatusOr<Array> Read() const;

  // `target` has the view's type and shape. After an error its contents are unspecified.
  absl::Status ReadInto(const ArrayRef& target) const;

  // `values` has the view's type, and broadcasts to its shape. Of several values for one element,
  // the last in C order wins. Each chunk or shard is replaced atomically; the whole write is not.
  absl::Status Write(const ConstArrayRef& values) const;

  // Changes the shape of the stored array, which this view must show whole, and returns a view of
  // the result. Elements that fall outside are erased.
  absl::StatusOr<View> Resize(IndexSpan shape) const;

  // What a read would cost. It does no I/O.
  absl::StatusOr<Cost> Explain() const;

  // Cuts the view into about `count` blocks that share no chunk or shard.
  absl::StatusOr<BlockSizes> Split(Index count, SplitUnit unit = SplitUnit::kChunks) const;

 private:
  absl::StatusOr<View> With(absl::StatusOr<IndexTransform> transform) const;

  View(std::shared_ptr<const Source> source, IndexTransform transform)
      : source_(std::move(source)), transform_(std::move(transform)) {}

  std::shared_ptr<const Source> source_;
  IndexTransform transform_;
};

// Reads several views at once, decoding only once a chunk that views of one source share.
absl::StatusOr<std::vector<Array>> ReadBatch(absl::Span<const View> views);

// A view of an array in memory, which is not copied. It keeps `owner` alive, and can be written
// through unless the reference is const.
absl::StatusOr<View> FromArray(const ArrayRef& array, std::shared_ptr<const void> owner = nullptr);
absl::StatusOr<View> FromArray(const ConstArrayRef& array,
                               std::shared_ptr<const void> owner = nullptr);
absl::StatusOr<View> FromArray(const Array& array);

// Joins views of one type along an existing dimension, or along a new one at `axis`. A selection
// reaches only the members that it touches.
absl::StatusOr<View> Concat(std::vector<View> views, const DimensionId& axis = 0);
absl::StatusOr<View> Stack(std::vector<View> views, int axis = 0);

}  // namespace ixform
