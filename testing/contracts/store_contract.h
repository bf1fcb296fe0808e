// Tests what ixform expects of any Store. Listing and updating are tested if the store has them.
//
//   IXFORM_TEST_STORE(Mine, [](const ixform::test::Objects& objects) { return MakeMine(objects);
//   });

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "ixform/storage/store.h"

namespace ixform::test {

// Contents by key.
using Objects = std::map<std::string, std::string>;

// Returns a new store that holds these objects and no others.
using StoreMaker = std::function<std::shared_ptr<Store>(const Objects&)>;

class StoreContract : public testing::TestWithParam<StoreMaker> {};

}  // namespace ixform::test

// Use it outside any namespace.
#define IXFORM_TEST_STORE(name, ...)                                                       \
  namespace ixform::test {                                                                 \
  INSTANTIATE_TEST_SUITE_P(name, StoreContract, testing::Values(StoreMaker(__VA_ARGS__))); \
  }                                                                                        \
  static_assert(true)
