// A whole .npy file in memory.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/npy/header.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/arithmetic.h"

namespace ixform {
namespace internal {
namespace {

struct FileBytes {
  Bytes bytes;
  std::shared_ptr<const void> owner;
};

absl::StatusOr<FileBytes> ReadStream(int descriptor) {
  auto text = std::make_shared<std::string>();
  char block[1 << 16];
  ssize_t got = 0;
  while ((got = read(descriptor, block, sizeof block)) > 0) text->append(block, got);
  if (got < 0) return SystemError("read");
  return FileBytes{AsBytes(*text), text};
}

absl::StatusOr<FileBytes> MapOrRead(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat status;
  if (fstat(descriptor, &status) != 0) return SystemError("stat");
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return ReadStream(descriptor);
  const size_t size = status.st_size;
  void* map = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (map == MAP_FAILED) return SystemError("map");
  return FileBytes{Bytes(static_cast<const std::byte*>(map), size),
                   std::shared_ptr<void>(map, [size](void* start) { munmap(start, size); })};
}

absl::StatusOr<View> LoadView(const std::string& path) {
  IXFORM_ASSIGN_OR_RETURN(const FileBytes file, MapOrRead(path));
  IXFORM_ASSIGN_OR_RETURN(const RawLayout header, ReadNpyHeader(MemoryHandle(file.bytes)));
  const Bytes elements =
      file.bytes.subspan(header.offset, SaturatingProduct(header.shape, header.dtype.item_size()));
  ConstArrayRef array{header.dtype, elements.data(), header.shape, header.ByteStrides()};
  if (header.swap_unit == 1) return FromArray(array, file.owner);
  const auto swapped = std::make_shared<std::string>(AsText(elements));
  SwapBytes(header.swap_unit, AsMutableBytes(*swapped).data(), std::ssize(elements));
  array.data = AsBytes(*swapped).data();
  return FromArray(array, swapped);
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> LoadNpy(const std::string& path) {
  return internal::At(internal::NoThrow([&] { return internal::LoadView(path); }), path);
}

}  // namespace ixform
