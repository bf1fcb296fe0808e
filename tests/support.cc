#include "tests/support.h"

#include <cstdlib>
#include <new>

namespace {
thread_local ixform::test::Allocations allocated;
}

// A sanitizer's own operator new is kept, since it checks that each delete matches.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
extern "C"
    [[gnu::visibility("default")]] void __sanitizer_malloc_hook(const volatile void* /*memory*/,
                                                                size_t size) {
  allocated = {allocated.count + 1, allocated.bytes + size};
}
#else
void* operator new(size_t size) {
  allocated = {allocated.count + 1, allocated.bytes + size};
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace ixform::test {

Allocations CountAllocations(absl::FunctionRef<void()> work) {
  allocated = {};
  work();
  return allocated;
}

}  // namespace ixform::test
