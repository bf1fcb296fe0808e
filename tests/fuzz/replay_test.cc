// Replays the fuzzers' seeds, and the inputs with which they have found faults.

#include <filesystem>
#include <fstream>

#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"

namespace ixform::test {
namespace {

TEST(Fuzzers, AcceptTheGoodInputsAndRefuseTheOthers) {
  for (const auto& [name, target] : FuzzTargets()) {
    for (const auto& entry :
         std::filesystem::directory_iterator("tests/fuzz/inputs/" + std::string(name))) {
      std::ifstream file(entry.path(), std::ios::binary);
      const std::string input(std::istreambuf_iterator<char>(file), {});
      EXPECT_EQ(target(input), entry.path().filename().string().starts_with("good")) << entry;
    }
  }
}

}  // namespace
}  // namespace ixform::test
