// Runs the examples in the checkout, as a reader would, and not among Bazel's links to it.

#include <filesystem>

#include "gtest/gtest.h"

namespace ixform {
namespace {

class InCheckout : public testing::Environment {
  void SetUp() override {
    const auto ramp = std::filesystem::canonical("docs/examples/ramp.zarr/zarr.json").parent_path();
    std::filesystem::current_path(ramp / "../../..");
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest registers in this way.
[[maybe_unused]] const auto* const in_checkout = testing::AddGlobalTestEnvironment(new InCheckout);

}  // namespace
}  // namespace ixform
