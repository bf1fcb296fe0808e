#include "ixform/storage/attributes.h"

#include <algorithm>

#include "ixform/storage/base/json_text.h"

namespace ixform {

Attributes::Attributes(const nlohmann::json& object) {
  if (!object.is_object()) return;
  for (const auto& [name, value] : object.items()) list_.push_back({name, value});
}

Attributes Attributes::Of(std::vector<Attribute> list) {
  Attributes attributes;
  attributes.list_ = std::move(list);
  return attributes;
}

const Attribute* Attributes::Find(std::string_view name) const {
  const auto found = std::ranges::find(list_, name, &Attribute::name);
  return found == list_.end() ? nullptr : &*found;
}

const nlohmann::json& Attributes::operator[](std::string_view name) const {
  static const auto* const null = new nlohmann::json();
  const Attribute* found = Find(name);
  return found == nullptr ? *null : found->value;
}

void Attributes::Set(Attribute attribute) {
  const auto found = std::ranges::find(list_, attribute.name, &Attribute::name);
  if (found == list_.end()) {
    list_.push_back(std::move(attribute));
  } else {
    *found = std::move(attribute);
  }
}

void Attributes::Erase(std::string_view name) {
  std::erase_if(list_, [&](const Attribute& attribute) { return attribute.name == name; });
}

void Attributes::KeepShared(const Attributes& other) {
  std::erase_if(list_, [&](const Attribute& attribute) {
    return !internal::SameJson(attribute.value, other[attribute.name]);
  });
}

nlohmann::json Attributes::ToJson() const {
  nlohmann::json object = nlohmann::json::object();
  for (const Attribute& attribute : list_) {
    if (!attribute.is_bookkeeping) object[attribute.name] = attribute.value;
  }
  return object;
}

nlohmann::json Attributes::AsStored() const {
  nlohmann::json object = nlohmann::json::object();
  for (const Attribute& attribute : list_) {
    if (attribute.stored && attribute.stored->is_null()) continue;
    object[attribute.name] = attribute.stored ? *attribute.stored : attribute.value;
  }
  return object;
}

}  // namespace ixform
