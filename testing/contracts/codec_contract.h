// Tests what ixform expects of a Codec that can encode, and that loses nothing of whole numbers
// from 0 to 99.
//
//   IXFORM_TEST_CODEC(Mine, {.context = ContextWithMine(), .name = "mine"});

#pragma once

#include <ostream>
#include <string>

#include "gtest/gtest.h"
#include "ixform/storage/context.h"
#include "nlohmann/json.hpp"

namespace ixform::test {

struct CodecCase {
  Context context;  // It knows the codec.
  std::string name;
  nlohmann::json options = nlohmann::json::object();
  DataType dtype = DataType::Of<int32_t>();  // An integer or floating-point type.

  friend std::ostream& operator<<(std::ostream& out, const CodecCase& each) {
    return out << each.name << " " << each.options;
  }
};

class CodecContract : public testing::TestWithParam<CodecCase> {};

}  // namespace ixform::test

// Use it outside any namespace.
#define IXFORM_TEST_CODEC(name, ...)                                                     \
  namespace ixform::test {                                                               \
  INSTANTIATE_TEST_SUITE_P(name, CodecContract, testing::Values(CodecCase __VA_ARGS__)); \
  }                                                                                      \
  static_assert(true)
