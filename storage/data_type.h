// The type of an array's elements. In memory they are in the machine's byte order, except that each
// field of a record has a byte order of its own.

#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"

namespace ixform {

class DataType {
 public:
  enum class Kind : std::uint8_t {
    kBool,
    kInt,
    kUint,
    kFloat,
    kBfloat16,
    kComplex,
    kDatetime,      // An int64 count of unit() since 1970.
    kTimedelta,     // An int64 count of unit().
    kFixedBytes,    // Padded with zeros.
    kFixedUnicode,  // UTF-32, padded with zeros.
    kRecord,        // Bytes that fields() explains, if it is not empty.
    kString,        // UTF-8 of any length: each element is a std::string_view.
    kBytes,         // Bytes of any length: each element is a std::string_view.
  };

  struct Field;

  // uint8.
  DataType() = default;
  DataType(internal::Unchecked, Kind kind, Index item_size, std::string unit = "")
      : kind_(kind), item_size_(item_size), unit_(std::move(unit)) {}

  // The type of bool, an integer, float, double, or a std::complex.
  template <typename T>
  static DataType Of() {
    if constexpr (std::same_as<T, bool>) {
      return {{}, Kind::kBool, 1};
    } else if constexpr (std::integral<T>) {
      return {{}, std::is_signed_v<T> ? Kind::kInt : Kind::kUint, sizeof(T)};
    } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
      return {{}, Kind::kFloat, sizeof(T)};
    } else {
      static_assert(std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>,
                    "not an element type");
      return {{}, Kind::kComplex, sizeof(T)};
    }
  }

  // A record of `item_size` bytes. Its fields have distinct names, have fixed lengths, and lie
  // inside it without overlapping.
  static absl::StatusOr<DataType> Record(std::vector<Field> fields, Index item_size);

  // Reads what name() or full_name() gives, or a NumPy type string such as "<f4", ignoring its byte
  // order.
  static absl::StatusOr<DataType> Parse(std::string_view text);

  Kind kind() const { return kind_; }

  // The size of one element in memory.
  Index item_size() const { return item_size_; }

  // Such as "ns" or "10s", for times.
  const std::string& unit() const { return unit_; }

  // Empty unless it is a record whose fields are known.
  absl::Span<const Field> fields() const;

  bool is_variable_length() const { return kind_ == Kind::kString || kind_ == Kind::kBytes; }

  // "float32", "datetime64[ns]", "S6", "U20", "V80", "string" or "bytes", for example.
  std::string name() const;

  // The same, except that a record with fields is JSON text that has them all.
  std::string full_name() const;

  friend bool operator==(const DataType& a, const DataType& b) {
    return a.kind_ == b.kind_ && a.item_size_ == b.item_size_ && a.unit_ == b.unit_ &&
           (a.fields_ == b.fields_ || a.HasFieldsOf(b));
  }
  friend std::ostream& operator<<(std::ostream& out, const DataType& type) {
    return out << type.full_name();
  }

 private:
  bool HasFieldsOf(const DataType& other) const;

  Kind kind_ = Kind::kUint;
  Index item_size_ = 1;
  std::string unit_;
  std::shared_ptr<const std::vector<Field>> fields_;
};

struct DataType::Field {
  std::string name;
  DataType dtype;
  Index offset = 0;         // In bytes from the start of the record.
  RankVector<Index> shape;  // Not empty if the field is an array, in C order.
  bool big_endian = false;  // Ignored for types that have no byte order.

  friend bool operator==(const Field&, const Field&) = default;
};

}  // namespace ixform
