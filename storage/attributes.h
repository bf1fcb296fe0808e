// The attributes of an array or a group, with their types and shapes.
//
//   std::string units = view.info().attributes["units"];

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/data_type.h"
#include "nlohmann/json.hpp"

namespace ixform {

struct Attribute {
  std::string name;

  // One number or text, or lists of them in the attribute's shape. NaN is a number.
  nlohmann::json value;

  // Of numbers, since JSON cannot tell float32 from float64. What came from JSON has none.
  std::optional<DataType> dtype;

  // The format's own spelling, where that is not `value`: a list of one, say, or base64. It is null
  // for an attribute that the format keeps elsewhere, as Zarr v2 does _FillValue.
  std::optional<nlohmann::json> stored;

  // Whether the format keeps it for its own use, as it does _ARRAY_DIMENSIONS. No copy has it.
  bool is_bookkeeping = false;
};

// They keep the order in which they were added.
class Attributes {
 public:
  Attributes() = default;

  // From a JSON object. Any other value gives none.
  Attributes(const nlohmann::json& object);  // NOLINT(google-explicit-constructor)

  // The names must differ.
  static Attributes Of(std::vector<Attribute> list);

  // Each is null if there is no such attribute.
  const Attribute* Find(std::string_view name) const;
  const nlohmann::json& operator[](std::string_view name) const;

  void Set(Attribute attribute);
  void Erase(std::string_view name);

  // Keeps only those that have the same value in `other`.
  void KeepShared(const Attributes& other);

  // An object of the values, without the bookkeeping.
  nlohmann::json ToJson() const;

  // An object of all that is stored, as it is spelt there.
  nlohmann::json AsStored() const;

  size_t size() const { return list_.size(); }
  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

 private:
  std::vector<Attribute> list_;
};

}  // namespace ixform
