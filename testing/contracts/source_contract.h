// Tests what ixform expects of any Source. Writing is tested if the source is writable.
//
//   IXFORM_TEST_SOURCE(Mine, [](const ixform::Array& values) { return MakeMine(values); });

#pragma once

#include <functional>
#include <memory>

#include "gtest/gtest.h"
#include "ixform/storage/source.h"

namespace ixform::test {

// Returns a new source that holds these values, which are int32 of rank 3. It may keep the array.
using SourceMaker = std::function<std::shared_ptr<const Source>(const Array& values)>;

class SourceContract : public testing::TestWithParam<SourceMaker> {};

}  // namespace ixform::test

// Use it outside any namespace.
#define IXFORM_TEST_SOURCE(name, ...)                                                        \
  namespace ixform::test {                                                                   \
  INSTANTIATE_TEST_SUITE_P(name, SourceContract, testing::Values(SourceMaker(__VA_ARGS__))); \
  }                                                                                          \
  static_assert(true)
