#include "ixform/storage/array.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory_resource>
#include <mutex>

#include "ixform/storage/base/buffer.h"
#include "ixform/transform/index_domain.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

RankVector<Index> internal::COrderStrides(IndexSpan shape, Index item_size) {
  return ContiguousStrides(shape, item_size);
}

struct StringPool::State {
  std::mutex mutex;
  std::pmr::monotonic_buffer_resource memory;
};

StringPool::StringPool() : state_(std::make_unique<State>()) {}
StringPool::~StringPool() = default;

std::string_view StringPool::Keep(std::string_view text) {
  KeepAll({&text, 1});
  return text;
}

void StringPool::KeepAll(absl::Span<std::string_view> texts) {
  size_t bytes = 0;
  for (const std::string_view text : texts) bytes += text.size();
  char* copy = nullptr;
  if (bytes > 0) {
    const std::scoped_lock lock(state_->mutex);
    copy = static_cast<char*>(state_->memory.allocate(bytes, 1));
  }
  for (std::string_view& text : texts) {
    std::ranges::copy(text, copy);
    text = {copy, text.size()};
    copy += text.size();
  }
}

absl::StatusOr<Array> Array::Allocate(DataType dtype, IndexSpan shape) {
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape).status());
  const Index bytes = internal::SaturatingProduct(shape, dtype.item_size());
  // JAX copies an array that is less aligned. This pads, since glibc's aligned_alloc cannot reuse
  // a freed block for the next of the same size, and so grows the heap in a loop of reads.
  constexpr Index kLeastAligned = 4096;
  Index alignment = bytes < kLeastAligned ? 1 : 64;
  // The small pages at the ragged ends of huge ones would cost more faults than all the rest.
  if (bytes >= internal::kWorthHugePages) alignment = internal::kHugePage;
  const Index rounded = internal::CeilDiv(std::min(bytes, kMaxFiniteIndex), alignment) * alignment;
  std::byte* data = internal::AllocateBytes(rounded + alignment - 1);
  if (data == nullptr) {
    return internal::TooLarge("there is not enough memory for ", dtype.name(), " of shape ",
                              internal::Tuple(shape));
  }
  Array array;
  array.memory_.reset(data, std::free);
  data += -reinterpret_cast<uintptr_t>(data) & (alignment - 1);
  if (dtype.is_variable_length()) {
    array.strings_ = std::make_shared<StringPool>();
    std::uninitialized_default_construct_n(reinterpret_cast<std::string_view*>(data),
                                           bytes / dtype.item_size());
  }
  RankVector<Index> strides = internal::ContiguousStrides(shape, dtype.item_size());
  array.ref_ = {std::move(dtype), data, {shape.begin(), shape.end()}, std::move(strides)};
  return array;
}

Index Array::num_elements() const { return internal::SaturatingProduct(shape()); }

absl::Status Array::WrongType(std::string_view wanted) const {
  return internal::InvalidArgument("the elements are ", dtype().name(), ", not ", wanted);
}

}  // namespace ixform
