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
#include <optional>
#include <ostream>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/resolve/cost.h"
#include "ixform/resolve/split.h"
#include "ixform/storage/array.h"
#include "ixform/storage/computed.h"
#include "ixform/storage/context.h"
#include "ixform/storage/source.h"
#include "ixform/storage/typed_array.h"
#include "ixform/transform/dims.h"
#include "ixform/transform/selection.h"

namespace ixform {

// What the blocks of a split must not share: chunks, for readers, or shards, for writers.
enum class SplitUnit : std::uint8_t { kChunks, kShards };

class GroupedView;

class View {
 public:
  // The whole of a source, which must not be null.
  explicit View(std::shared_ptr<const Source> source);
  View(internal::Unchecked, std::shared_ptr<const Source> source, IndexTransform&& transform)
      : source_(std::move(source)), transform_(std::move(transform)) {}

  const std::shared_ptr<const Source>& source() const { return source_; }
  const SourceInfo& info() const { return source_->info(); }

  // From the view's domain to the source's.
  const IndexTransform& transform() const { return transform_; }

  const IndexDomain& domain() const { return transform_.domain(); }
  const DataType& dtype() const { return info().dtype; }
  int rank() const { return transform_.input_rank(); }
  RankVector<Index> shape() const { return domain().shape(); }

  // The source's attributes, with spacing, placement and bands restated for this selection.
  Attributes attributes() const;

  // The name of each dimension: its label, or the name that its format gives to several.
  std::vector<std::string> dimension_names() const;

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

  // A chain as typed in Python, such as "[2:8, ::4].T" or ".decode_cf().mean('time') - 273.15", or
  // an expression in which this view is v, such as "hypot(v[0], v[1])".
  absl::StatusOr<View> Select(std::string_view text) const;
  absl::StatusOr<View> Select(std::string_view text, const Selection::ArrayLoader& load) const;

  // Reverses the dimensions, or puts them in the order named.
  absl::StatusOr<View> Transpose() const { return Select(Selection().Transpose()); }
  absl::StatusOr<View> Transpose(std::vector<DimensionId> order) const {
    return Select(Selection().Transpose(std::move(order)));
  }

  // The literal dialect. The outputs of `transform` are indices of this view.
  absl::StatusOr<View> Apply(const Dims& operations) const;
  absl::StatusOr<View> Apply(const IndexTransform& transform) const;

  // Computed views. They are lazy, start at 0, and are read-only unless they only move indices.
  // One that would change what encoded numbers stand for is refused. See also arithmetic.h.

  // NumPy's astype, for numbers and times. Reading a float that no integer of the type can hold is
  // an error.
  absl::StatusOr<View> AsType(const DataType& dtype) const;

  // view * scale + offset, with NumPy's values. With a `dtype` it is computed in a type that holds
  // that one too, and then converted. The operands broadcast to the view's shape.
  absl::StatusOr<View> Rescale(const Operand& scale, const Operand& offset = 0,
                               const std::optional<DataType>& dtype = std::nullopt) const;

  // xarray's mask_and_scale, by the attributes _FillValue, missing_value, scale_factor, add_offset
  // and _Unsigned, which the result no longer has.
  absl::StatusOr<View> DecodeCf() const;

  // The stored numbers, with no packing and no missing value. It is writable if this view is.
  absl::StatusOr<View> Raw() const;

  // numpy.pad, with one width for each dimension or one for all. `constant_values` broadcasts to
  // (rank, 2). By default it is 0, or the missing value of an encoded array.
  absl::StatusOr<View> Pad(const std::vector<PadWidth>& widths, PadMode mode = PadMode::kConstant,
                           const std::optional<Operand>& constant_values = std::nullopt) const;

  // numpy.roll.
  absl::StatusOr<View> Roll(Whole<Index> shift, const DimensionId& axis) const;

  // NumPy's sliding_window_view. The positions within a window are a new last dimension.
  absl::StatusOr<View> Windows(Whole<Index> size, const DimensionId& axis) const;

  // One element for each block of `factors`, as in TensorStore. Partial blocks at the end count.
  absl::StatusOr<View> Downsample(IndexSpan factors,
                                  DownsampleMethod method = DownsampleMethod::kMean) const;

  // Reductions, with NumPy's types: Mean("time"), or Std({0, 2}, {.skipna = true, .ddof = 1}).
  absl::StatusOr<View> Reduce(Statistic statistic, const Axes& axes = {},
                              const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Sum(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Mean(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Var(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Std(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Min(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Max(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Count(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Any(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> All(const Axes& axes = {}, const ReduceOptions& options = {}) const;

  // Groups the positions along `axis` by `keys`, which has a number, time or text for each. A view
  // of keys is read at once.
  absl::StatusOr<GroupedView> GroupBy(const Operand& keys, const DimensionId& axis = 0) const;

  absl::StatusOr<Array> Read() const;

  // `target` has the view's type and shape. After an error its contents are unspecified.
  absl::Status ReadInto(const ArrayRef& target) const;

  // `values` broadcasts to the view's shape. Numbers may round to a floating-point type. Any other
  // loss is an error, and nothing is written. Of several values for one element, the last in C
  // order wins. Each chunk or shard is replaced atomically; the whole write is not.
  absl::Status Write(const ConstArrayRef& values) const;
  absl::Status Write(const Array& values) const { return Write(ConstArrayRef(values.ref())); }

  // Writes another view's values, matched by labels and converted to this view's type and encoding.
  absl::Status Write(const View& values) const;

  // Reads numbers as T. A stored value that T cannot hold exactly is an error.
  template <typename T>
  ReadResult<T> Read() const {
    absl::StatusOr<Array> array = Array::Allocate(DataType::Of<T>(), shape());
    absl::Status status = array.ok() ? ReadExactly(array->ref()) : array.status();
    if (!status.ok()) return status;
    return TypedArray<T>(internal::Unchecked(), *std::move(array));
  }

  // The same, into a span or vector that has as many elements as the view. They come in C order.
  template <internal::Numbers Range>
  absl::Status ReadInto(Range&& target) const {  // NOLINT(*-missing-std-forward)
    if (absl::Status status = CheckCount(std::ranges::size(target)); !status.ok()) return status;
    return ReadExactly(MakeArrayRef(std::ranges::data(target), shape()));
  }

  // Writes a span or vector of all the view's elements in C order, or one number to each element.
  template <internal::Numbers Range>
  absl::Status Write(const Range& values) const {
    if (absl::Status status = CheckCount(std::ranges::size(values)); !status.ok()) return status;
    return WriteConverted(MakeArrayRef(std::ranges::data(values), shape()));
  }
  template <internal::Number T>
  absl::Status Write(T value) const {
    return WriteConverted(MakeArrayRef(&value, {}));
  }
  template <typename T>
  absl::Status Write(const TypedArray<T>& values) const {
    return WriteConverted(values.array().ref());
  }

  // Changes the shape of the stored array, which this view must show whole, and returns a view of
  // the result. Elements that fall outside are erased.
  absl::StatusOr<View> Resize(IndexSpan shape) const;

  // Adds `values` to the end of the stored array, which this view must show whole, and returns a
  // view of the result.
  absl::StatusOr<View> Append(const ConstArrayRef& values, const DimensionId& axis = 0) const;
  absl::StatusOr<View> Append(const View& values, const DimensionId& axis = 0) const;
  absl::StatusOr<View> Append(const Array& values, const DimensionId& axis = 0) const {
    return Append(ConstArrayRef(values.ref()), axis);
  }
  template <typename T>
  absl::StatusOr<View> Append(const TypedArray<T>& values, const DimensionId& axis = 0) const {
    return Append(values.array(), axis);
  }

  // The same, from whole slices along `axis` in C order.
  template <internal::Numbers Range>
  absl::StatusOr<View> Append(const Range& values, const DimensionId& axis = 0) const {
    return AppendFlat(MakeArrayRef(std::ranges::data(values), {std::ranges::ssize(values)}), axis);
  }

  // Stores how to make this view, and none of its stored values, as JSON that Open reads.
  absl::Status Save(const Location& location, const Context& context = Context()) const;

  // Sets the stored attributes that `changes` names, and returns this selection with them.
  absl::StatusOr<View> UpdateAttributes(const nlohmann::json& changes) const;

  // What a read would cost. It does no I/O.
  absl::StatusOr<Cost> Explain() const;

  // Cuts the view into about `count` blocks that share no chunk or shard.
  absl::StatusOr<BlockSizes> Split(Whole<Index> count, SplitUnit unit = SplitUnit::kChunks) const;

 private:
  absl::Status CheckCount(size_t count) const;
  absl::Status ReadExactly(const ArrayRef& target) const;
  absl::Status WriteConverted(const ConstArrayRef& values) const;
  absl::StatusOr<View> AppendFlat(const ConstArrayRef& values, const DimensionId& axis) const;

  absl::StatusOr<View> With(absl::StatusOr<IndexTransform>&& transform) const;

  std::shared_ptr<const Source> source_;
  IndexTransform transform_;
};

// What View::GroupBy gives. A reduction has one position along the axis for each of keys().
class GroupedView {
 public:
  // The distinct keys in rising order, as numpy.unique gives them.
  const Array& keys() const { return keys_; }

  // For each position along the axis, the position of its key in keys().
  const std::vector<Index>& groups() const { return *groups_; }

  absl::StatusOr<View> Reduce(Statistic statistic, const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Sum(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Mean(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Var(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Std(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Min(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Max(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Count(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> Any(const ReduceOptions& options = {}) const;
  absl::StatusOr<View> All(const ReduceOptions& options = {}) const;

 private:
  friend class View;
  GroupedView(View view, int axis, Array keys, std::shared_ptr<const std::vector<Index>> groups)
      : view_(std::move(view)), axis_(axis), keys_(std::move(keys)), groups_(std::move(groups)) {}

  View view_;
  int axis_;
  Array keys_;
  std::shared_ptr<const std::vector<Index>> groups_;
};

// A view prints where it looks, its shape and its type, with no I/O. An array prints its values as
// NumPy does.
std::ostream& operator<<(std::ostream& out, const View& view);
std::ostream& operator<<(std::ostream& out, const Array& array);
template <typename T>
std::ostream& operator<<(std::ostream& out, const TypedArray<T>& array) {
  return out << array.array();
}

// A view's values as NumPy prints them. Past 1,000 elements it shows, and reads, only the first and
// last three along each dimension.
absl::StatusOr<std::string> FormatValues(const View& view);

// Reads several views at once, decoding only once a chunk that views of one source share.
absl::StatusOr<std::vector<Array>> ReadBatch(absl::Span<const View> views);

// A view of an array in memory, which is not copied. It keeps `owner` alive, and can be written
// through unless the reference is const.
absl::StatusOr<View> FromArray(const ArrayRef& array, std::shared_ptr<const void> owner = nullptr);
absl::StatusOr<View> FromArray(const ConstArrayRef& array,
                               std::shared_ptr<const void> owner = nullptr);
absl::StatusOr<View> FromArray(const Array& array);

// A read-only view that has one value everywhere, and takes no memory for it.
absl::StatusOr<View> Full(IndexSpan shape, const Operand& value, const DataType& dtype);

// Joins views of one type along an existing dimension, or along a new one at `axis`. A selection
// reaches only the members that it touches. The result has the attributes on which all agree.
// Views that are encoded differently are refused, and so are other epochs, and other units along a
// stored dimension.
absl::StatusOr<View> Concat(std::vector<View> views, const DimensionId& axis = 0);
absl::StatusOr<View> Stack(std::vector<View> views, Whole<int> axis = 0);

}  // namespace ixform
