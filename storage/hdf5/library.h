// Safe access to libhdf5, which gives the metadata and the raw chunks.

#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/data_type.h"

namespace ixform::internal::hdf5 {

// Held around every call into the library, and so around the life of every Id. It also keeps the
// library from printing errors.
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

// The path of another file that `file` names. It must exist, since the library would otherwise look
// elsewhere, and it must lie in or below the same folder.
absl::StatusOr<std::string> FindBeside(const std::string& file, const std::string& name);

// Opens a group or dataset. The file stays open as long as it does.
absl::StatusOr<Id> OpenObject(const std::string& file, const std::string& path);

// Calls get(buffer, size) as the library's functions for names expect.
std::string GetName(auto&& get) {
  const ssize_t length = get(nullptr, 0);
  std::string name(length > 0 ? length : 0, '\0');
  get(name.data(), name.size() + 1);
  return name;
}

struct ElementType {
  DataType dtype;
  bool big_endian = false;

  // The type to ask the library for, in order to get `dtype` in that byte order.
  Id memory_type;

  // Whether that is what the file holds, so that raw bytes can be used.
  bool is_as_stored = true;
};

absl::StatusOr<ElementType> DescribeType(hid_t type);

// Numbers and strings, and lists of them. Attributes of other types are left out.
Json ReadAttributes(hid_t object);

// From dimension labels, or else from the names of dimension scales, as netCDF-4 has them.
std::vector<std::string> ReadLabels(hid_t dataset, const Json& attributes, int rank);

}  // namespace ixform::internal::hdf5
