#include "ixform/storage/hdf5/driver.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <new>

#include "ixform/storage/base/system_error.h"
#include "ixform/storage/read_stats.h"

namespace ixform::internal::hdf5 {
namespace {

struct DriverFile : H5FD_t {
  std::shared_ptr<Image> image;
  haddr_t end_of_addresses = 0;
};

Image& ImageOf(const H5FD_t* file) { return *static_cast<const DriverFile*>(file)->image; }

// The image that OpenImage is opening on this thread.
thread_local const std::shared_ptr<Image>* opening = nullptr;

H5FD_t* Open(const char* /*name*/, unsigned /*flags*/, hid_t /*access*/, haddr_t /*limit*/) {
  if (opening == nullptr) return nullptr;
  return new (std::nothrow) DriverFile{{}, *opening};
}

herr_t Close(H5FD_t* file) {
  delete static_cast<DriverFile*>(file);
  return 0;
}

herr_t Query(const H5FD_t* /*file*/, unsigned long* features) {  // NOLINT(google-runtime-int)
  *features = H5FD_FEAT_SUPPORTS_SWMR_IO;
  return 0;
}

haddr_t GetEndOfAddresses(const H5FD_t* file, H5FD_mem_t /*type*/) {
  return static_cast<const DriverFile*>(file)->end_of_addresses;
}

herr_t SetEndOfAddresses(H5FD_t* file, H5FD_mem_t /*type*/, haddr_t end) {
  static_cast<DriverFile*>(file)->end_of_addresses = end;
  return 0;
}

haddr_t GetEndOfFile(const H5FD_t* file, H5FD_mem_t /*type*/) { return ImageOf(file).size; }

// Returns how many bytes there were. It asks the file, which a SWMR writer may have extended.
absl::StatusOr<Index> ReadLocal(int descriptor, Index offset, MutableBytes into) {
  Index done = 0;
  while (done < std::ssize(into)) {
    const ssize_t got = pread(descriptor, &into[done], into.size() - done, offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return SystemError("read");
    CountRequest(std::max<ssize_t>(got, 0));
    done += std::max<ssize_t>(got, 0);
  }
  return done;
}

absl::Status ReadImage(Image& image, H5FD_mem_t type, Index offset, MutableBytes into) {
  if (type == H5FD_MEM_DRAW && image.located != nullptr) {
    *image.located = {offset, std::ssize(into)};
    return absl::OkStatus();
  }
  Index size = std::clamp<Index>(image.size - offset, 0, std::ssize(into));
  if (!image.blocks) {
    IXFORM_ASSIGN_OR_RETURN(size, ReadLocal(image.descriptor, offset, into));
  } else if (size > 0 && !image.blocks->Read(offset, into.first(size))) {
    return absl::UnavailableError("the bytes have yet to be fetched");
  }
  // The library guesses the length of metadata, and so may ask for more than there is.
  if (size < std::ssize(into) && (type == H5FD_MEM_DRAW || size == 0))
    return DataLoss("the file is truncated: it ends before byte ", offset + std::ssize(into));
  std::ranges::fill(into.subspan(size), std::byte{0});
  return absl::OkStatus();
}

herr_t Read(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/, haddr_t address, size_t size,
            void* into) {
  if (address > kMaxFiniteIndex || size > kMaxFiniteIndex) return -1;
  const absl::Status status = NoThrow([&] {
    return ReadImage(ImageOf(file), type, static_cast<Index>(address),
                     {static_cast<std::byte*>(into), size});
  });
  ImageOf(file).error.Update(status);
  return status.ok() ? 0 : -1;
}

herr_t Write(H5FD_t* /*file*/, H5FD_mem_t /*type*/, hid_t /*transfer*/, haddr_t /*address*/,
             size_t /*size*/, const void* /*from*/) {
  return -1;
}

// What a writer holds is half written, and would read as fill values.
herr_t CheckForWriter(H5FD_t* file, bool /*for_writing*/) {
  Image& image = ImageOf(file);
  if (image.descriptor < 0) return 0;
  if (flock(image.descriptor, LOCK_SH | LOCK_NB) == 0) return flock(image.descriptor, LOCK_UN);
  if (errno != EWOULDBLOCK) return 0;
  image.error = absl::UnavailableError(
      "the file is locked by a program that is writing it, and not in SWMR mode");
  return -1;
}

hid_t Driver() {
  static const hid_t id = [] {
    H5FD_class_t driver{};
    driver.version = H5FD_CLASS_VERSION;
    driver.value = H5_VFD_RESERVED + 105;  // Among the numbers that are left for private use.
    driver.name = "ixform";
    driver.maxaddr = std::numeric_limits<Index>::max();
    driver.fc_degree = H5F_CLOSE_WEAK;
    driver.open = Open;
    driver.close = Close;
    driver.query = Query;
    driver.get_eoa = GetEndOfAddresses;
    driver.set_eoa = SetEndOfAddresses;
    driver.get_eof = GetEndOfFile;
    driver.read = Read;
    driver.write = Write;
    driver.lock = CheckForWriter;
    return H5FDregister(&driver);
  }();
  return id;
}

}  // namespace

absl::StatusOr<Id> OpenImage(const std::shared_ptr<Image>& image, bool has_swmr_writer) {
  static const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  // Under a SWMR writer the library reads damaged metadata again, with pauses that double from a
  // nanosecond. Its own hundred attempts would never end, and these take a tenth of a second.
  constexpr unsigned kReadAttempts = 27;
  static const bool has_driver = H5Pset_driver(access, Driver(), nullptr) >= 0 &&
                                 H5Pset_metadata_read_attempts(access, kReadAttempts) >= 0;
  if (!has_driver) return LastError("set the file driver");
  opening = &image;
  Id file(H5Fopen("/image", H5F_ACC_RDONLY | (has_swmr_writer ? H5F_ACC_SWMR_READ : 0U), access));
  opening = nullptr;
  if (!file.ok()) return LastError("open the file");
  return file;
}

}  // namespace ixform::internal::hdf5
