// GoogleTest matchers.
//
//   EXPECT_THAT(*Plan::Create(transform, grid), Partitions(transform, grid));
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "ixform/testing/model.h"

namespace ixform::test {

// For a Status or a StatusOr.
MATCHER_P2(FailsWith, code, part_of_message, "") {
  absl::Status status;
  if constexpr (requires { arg.status(); }) {
    status = arg.status();
  } else {
    status = arg;
  }
  *result_listener << "whose status is " << status;
  return status.code() == code && status.message().find(part_of_message) != std::string::npos;
}

// The same shape, and the same outputs in C order, whatever the origins, labels and kinds of map.
testing::Matcher<const IndexTransform&> SelectsTheSameAs(const IndexTransform& expected);

// One piece for each touched chunk, which together place each selected element exactly once.
testing::Matcher<const Plan&> Partitions(const IndexTransform& transform, const ChunkGrid& grid);

}  // namespace ixform::test
