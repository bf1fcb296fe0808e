// Safe access to libhdf5, which gives the metadata and the raw chunks.

#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"

namespace ixform::internal::hdf5 {

// Held around every call into the library, and so around the life of every Id. It also keeps the
// library from printing errors. Its holder must not call a store or a codec, or wait for a server.
class Lock {
 public:
  Lock();
  ~Lock();

 private:
  std::scoped_lock<std::mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

// Owns an identifier of any kind. A negative one is a failure.
class Id {
 public:
  Id() = default;
  explicit Id(hid_t id) : id_(id) {}
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Id& operator=(Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Id() {
    if (ok()) H5Idec_ref(id_);
  }

  bool ok() const { return id_ >= 0; }
  hid_t operator*() const { return id_; }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

// The error of the call that just failed.
absl::Status LastError(std::string_view action);

using Sizes = RankVector<hsize_t>;

inline Sizes ToSizes(IndexSpan values) { return {values.begin(), values.end()}; }

// Calls get(buffer, size) as the library's functions for names expect.
std::string GetName(auto&& get) {
  const ssize_t length = get(nullptr, 0);
  std::string name(length > 0 ? length : 0, '\0');
  get(name.data(), name.size() + 1);
  return name;
}

}  // namespace ixform::internal::hdf5
