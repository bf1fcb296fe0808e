// Takes and releases the GIL, also while the interpreter ends.
//
// By then Python ends any other thread that asks for the GIL by unwinding its stack, which aborts
// the process in a C++ destructor. Here such a thread sleeps until the process ends instead.

#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>

namespace ixform::python {

// On any thread, whether or not it holds the GIL already.
class AcquireGil {
 public:
  AcquireGil();
  AcquireGil(const AcquireGil&) = delete;
  ~AcquireGil();

 private:
  PyGILState_STATE state_;
};

class ReleaseGil {
 public:
  ReleaseGil();
  ReleaseGil(const ReleaseGil&) = delete;
  ~ReleaseGil();

 private:
  PyThreadState* state_;
};

// Makes a T that holds Python objects, and that any thread may be the last to let go of.
template <class T, class... Arguments>
std::shared_ptr<T> ShareWithThreads(Arguments&&... arguments) {
  return {new T(std::forward<Arguments>(arguments)...), [](T* value) {
            const AcquireGil gil;
            delete value;
          }};
}

// Whether the interpreter is ending on another thread, so that this one's work is of no more use.
bool IsAbandoned();

// Makes the interpreter wait for the calls of daemon threads to end.
void RegisterExitHandlers();

// What the package's _exit module ends background work with.
void BindExit(nanobind::module_& module);

}  // namespace ixform::python
