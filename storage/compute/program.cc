#include "ixform/storage/compute/program.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A few registers of this many doubles fit the first cache.
constexpr Index kProgramStretch = 512;

void FillWith(const Instruction& constant, std::byte* to, Index count) {
  const Index size = constant.dtype.item_size();
  std::memcpy(to, constant.constant.data(), size);
  for (Index filled = 1; filled < count; filled *= 2)
    std::memcpy(to + filled * size, to, std::min(filled, count - filled) * size);
}

absl::Status RecountTime(const Instruction& recount, const DataType& from, const std::byte* in,
                         std::byte* out) {
  constexpr int64_t kMissingCount = std::numeric_limits<int64_t>::min();
  const DataType& to = recount.dtype;
  const TimeUnits& units = recount.to_times;
  std::optional<Instant> instant = recount.from_times.Load(from, in);
  if (!instant) {
    const bool is_missing =
        IsReal(from) ? std::isnan(LoadReal(from, in)) : LoadInteger(from, in) == kMissingCount;
    if (!is_missing || IsInteger(to)) return InvalidArgument(LoadReal(from, in), " is not a time");
    if (IsReal(to)) {
      StoreReal(to, std::nan(""), out);
    } else {
      StoreInteger(to, kMissingCount, out);
    }
    return absl::OkStatus();
  }
  if (!HaveSameDate(recount.from_times.calendar, units.calendar, *instant))
    return InvalidArgument("before 1582-10-15 the standard calendar and datetime64 differ");
  if (IsTime(to)) instant = FloorDiv(*instant, units.step) * units.step;
  // A real number may round.
  if (units.Store(*instant, to, out) || IsReal(to)) return absl::OkStatus();
  return InvalidArgument(to.name(), " cannot hold ", FormatInstant(*instant, units.calendar),
                         " as ", units.ToText());
}

absl::Status RecountTimes(const Instruction& recount, const DataType& from, const std::byte* in,
                          std::byte* out, Index count) {
  for (Index i = 0; i < count; ++i) {
    IXFORM_RETURN_IF_ERROR(
        RecountTime(recount, from, in + i * from.item_size(), out + i * recount.dtype.item_size()));
  }
  return absl::OkStatus();
}

}  // namespace

Program::Program(std::vector<Instruction> instructions) : instructions_(std::move(instructions)) {
  std::vector<size_t> last_uses(instructions_.size());
  for (size_t i = 0; i < instructions_.size(); ++i) {
    for (const int operand : instructions_[i].operands) last_uses[operand] = i;
  }
  std::vector<int> spare;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    const Instruction& instruction = instructions_[i];
    widest_ = std::max(widest_, instruction.dtype.item_size());
    if (instruction.kind == Instruction::Kind::kInput) {
      registers_.push_back(0);
    } else if (instruction.kind == Instruction::Kind::kConstant || spare.empty()) {
      registers_.push_back(register_count_++);
    } else {
      registers_.push_back(spare.back());
      spare.pop_back();
    }
    for (const int operand : instruction.operands) {
      const bool is_temporary = !instructions_[operand].operands.empty();
      if (!is_temporary || last_uses[operand] != i) continue;
      spare.push_back(registers_[operand]);
      last_uses[operand] = 0;
    }
  }
}

absl::Status Program::Run(absl::Span<const std::byte* const> inputs, std::byte* out,
                          Index count) const {
  constexpr Index kCacheLine = 64;
  const Index stretch = std::min(count, kProgramStretch);
  const Index register_bytes = CeilDiv(stretch * widest_, kCacheLine) * kCacheLine;
  const Buffer scratch(register_count_ * register_bytes);
  absl::InlinedVector<const std::byte*, 32> values(instructions_.size());
  for (Index done = 0; done < count; done += stretch) {
    const Index length = std::min(stretch, count - done);
    for (size_t i = 0; i < instructions_.size(); ++i) {
      const Instruction& instruction = instructions_[i];
      const Index offset = done * instruction.dtype.item_size();
      std::byte* const to = i + 1 == instructions_.size()
                                ? out + offset
                                : scratch.data() + registers_[i] * register_bytes;
      values[i] = to;
      const std::byte* operands[3] = {};
      for (size_t k = 0; k < instruction.operands.size(); ++k)
        operands[k] = values[instruction.operands[k]];
      switch (instruction.kind) {
        case Instruction::Kind::kInput:
          values[i] = inputs[instruction.input] + offset;
          break;
        case Instruction::Kind::kConstant:
          if (done == 0) FillWith(instruction, to, length);
          break;
        case Instruction::Kind::kCast:
          IXFORM_RETURN_IF_ERROR(Cast(instructions_[instruction.operands[0]].dtype, operands[0],
                                      instruction.dtype, to, length));
          break;
        case Instruction::Kind::kRecount:
          IXFORM_RETURN_IF_ERROR(RecountTimes(
              instruction, instructions_[instruction.operands[0]].dtype, operands[0], to, length));
          break;
        case Instruction::Kind::kCall:
          if (!instruction.kernel(operands, to, length))
            return InvalidArgument("an integer cannot be raised to a negative integer power");
          break;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace ixform::internal
