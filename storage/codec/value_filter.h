// What the filters that change values have in common. Each rounds where NumPy does, to give the
// same bits as numcodecs and zarr-python.

#pragma once

#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"

namespace ixform::internal {

// Among a filter's options, it makes the byte orders of its types count in Zarr v3 as in v2.
inline constexpr std::string_view kTypesSetByteOrder = "ixform_types_set_byte_order";

// Turns each plain element into one coded element.
class ValueFilter : public Codec {
 public:
  // By default, reads the types from the options "dtype" and "astype".
  virtual absl::Status Configure(const Json& options, CodecInput& input);

  std::optional<Index> EncodedSize(Index decoded_size) const final;
  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const final;
  absl::StatusOr<std::string> Encode(Bytes decoded) const final;

 protected:
  // A number type with its byte order.
  struct Stored {
    DataType type;
    bool big_endian = false;

    Index size() const { return type.item_size(); }

    // To the nearest that the type has, if it is a real one.
    double Round(double value) const;
    void Round(absl::Span<double> values) const;
  };

  // A null `plain` means the input's type, and a null `coded` the plain one.
  absl::Status ReadTypes(const Json& plain, const Json& coded, CodecInput& input);

  // Both see the machine's byte order, and return false for a value that does not fit.
  virtual bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const = 0;
  virtual bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const = 0;

  // Whether what was encoded decodes again, with each finite value still finite. A chunk that does
  // not would lose its other elements too.
  bool ComesBack(Index count, const std::byte* plain, const std::byte* coded, bool exactly) const;

  // Changes the elements as doubles, a stretch at a time. A fraction is then cut off an integer.
  static bool ChangeAsReals(Index count, const Stored& from, const std::byte* in, const Stored& to,
                            std::byte* out, absl::FunctionRef<void(absl::Span<double>)> change);

  Stored plain_;
  Stored coded_;

 private:
  bool Convert(Bytes in, std::byte* out, bool decode) const;
};

template <typename Filter>
CodecResult MakeValueFilter(const Json& options, CodecInput& input) {
  std::shared_ptr<ValueFilter> filter = std::make_shared<Filter>();
  IXFORM_RETURN_IF_ERROR(filter->Configure(options, input));
  return filter;
}

// Stores a number that is spelt as a fill value is. False if the type has no such value.
bool ParseOperand(const Json& value, const DataType& type, std::byte* out);

// Spells the two types of a new filter as NumPy does. The plain one must be the input's.
absl::Status CompleteTypes(const char* plain_key, const char* coded_key, const CodecInput& input,
                           Json& options);

}  // namespace ixform::internal
