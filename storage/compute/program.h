// The instructions of an expression, which run on stretches that stay in the processor's cache.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "ixform/storage/element/cf_time.h"
#include "ixform/storage/element/ufuncs.h"

namespace ixform::internal {

struct Instruction {
  enum class Kind : std::uint8_t { kInput, kConstant, kCast, kCall, kRecount };

  Kind kind;
  absl::InlinedVector<int, 3> operands;  // Earlier instructions.
  int input = 0;
  Kernel kernel = nullptr;
  std::array<std::byte, 16> constant = {};
  DataType dtype;        // Of its result.
  TimeUnits from_times;  // kRecount gives the same times in other units.
  TimeUnits to_times;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

class Program {
 public:
  // The last instruction gives the result. It has operands.
  explicit Program(std::vector<Instruction> instructions);

  const std::vector<Instruction>& instructions() const { return instructions_; }

  // Each input, and `out`, has `count` aligned elements. They do not overlap `out`.
  absl::Status Run(absl::Span<const std::byte* const> inputs, std::byte* out, Index count) const;

 private:
  std::vector<Instruction> instructions_;
  std::vector<int> registers_;  // Where each instruction's stretch is held.
  int register_count_ = 0;
  Index widest_ = 1;
};

}  // namespace ixform::internal
