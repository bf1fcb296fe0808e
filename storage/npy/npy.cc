#include "ixform/storage/npy/npy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {
namespace {

// The header is a Python literal, which differs from JSON in little but spelling.
absl::StatusOr<Json> ParseHeader(std::string_view literal) {
  std::string text = absl::StrReplaceAll(
      literal,
      {{"'", "\""}, {"(", "["}, {")", "]"}, {"True", "true"}, {"False", "false"}, {" ", ""}});
  // Python 2 wrote long integers with an L.
  absl::StrReplaceAll({{"L,", ","}, {"L]", "]"}}, &text);
  absl::StrReplaceAll({{",]", "]"}, {",}", "}"}}, &text);
  return ParseJson(text);
}

absl::StatusOr<std::shared_ptr<std::string>> ReadStream(int descriptor) {
  auto bytes = std::make_shared<std::string>();
  char block[1 << 16];
  ssize_t got = 0;
  while ((got = read(descriptor, block, sizeof block)) > 0) bytes->append(block, got);
  if (got < 0) return SystemError("read");
  return bytes;
}

absl::StatusOr<NpyFile> Load(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat status;
  if (fstat(descriptor, &status) != 0) return SystemError("stat");
  std::shared_ptr<const void> owner;
  std::string_view bytes;
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    void* map = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (map == MAP_FAILED) return SystemError("map");
    owner.reset(map, [size = status.st_size](void* start) { munmap(start, size); });
    bytes = {static_cast<const char*>(map), static_cast<size_t>(status.st_size)};
  } else {
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<std::string> piped, ReadStream(descriptor));
    owner = piped;
    bytes = *piped;
  }
  IXFORM_ASSIGN_OR_RETURN(NpyFile file, ParseNpy(bytes));
  if (!file.owner) file.owner = std::move(owner);
  return file;
}

}  // namespace

absl::StatusOr<NpyFile> ParseNpy(std::string_view bytes) {
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < 12)
    return InvalidArgument("it is not a .npy file");
  const int version = Load<uint8_t>(&bytes[6]);
  if (version < 1 || version > 3)
    return Unsupported("version ", version, " of .npy is not supported");
  const size_t start = version == 1 ? 10 : 12;
  const size_t length = version == 1 ? Load<uint16_t>(&bytes[8]) : Load<uint32_t>(&bytes[8]);
  if (length > bytes.size() - start) return InvalidArgument("the .npy header is cut short");
  IXFORM_ASSIGN_OR_RETURN(const Json header,
                          At(ParseHeader(bytes.substr(start, length)), "the .npy header"));
  ConstArrayRef array;
  IXFORM_ASSIGN_OR_RETURN(array.shape, ParseSizes(Member(header, "shape"), "shape"));
  IXFORM_ASSIGN_OR_RETURN(array.dtype, ParseZarrType(Member(header, "descr")));
  const Json& fortran_order = Member(header, "fortran_order");
  if (!fortran_order.is_boolean() || array.dtype.is_variable_length())
    return InvalidArgument("the .npy header is malformed");
  bytes.remove_prefix(start + length);
  const Index size = SaturatingProduct(array.shape, array.dtype.item_size());
  if (size > std::ssize(bytes))
    return InvalidArgument("it has ", bytes.size(), " bytes of data, but its shape needs ", size);
  array.data = AsBytes(bytes).data();
  RankVector<Index> slow_to_fast = array.shape;
  if (fortran_order == true) std::ranges::reverse(slow_to_fast);
  array.byte_strides = ContiguousStrides(slow_to_fast, array.dtype.item_size());
  if (fortran_order == true) std::ranges::reverse(array.byte_strides);
  if (!ToText(header["descr"]).starts_with('>')) return NpyFile{array};
  const auto swapped = std::make_shared<std::string>(bytes.substr(0, size));
  SwapBytes(SwapUnit(array.dtype), AsMutableBytes(*swapped).data(), size);
  array.data = AsBytes(*swapped).data();
  return NpyFile{array, swapped};
}

absl::StatusOr<NpyFile> LoadNpy(const std::string& path) { return At(Load(path), path); }

std::string NpyHeader(const DataType& dtype, IndexSpan shape) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kFixedPart = 10;
  std::string text = absl::StrCat("{'descr': '", TypeString(dtype),
                                  "', 'fortran_order': False, 'shape': ", Tuple(shape), ", }");
  text.resize(CeilDiv(kFixedPart + text.size() + 1, kAlignment) * kAlignment - kFixedPart, ' ');
  text.back() = '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size() & 0xff),
                                     static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kNpyMagic, std::string_view(version_and_length, 4), text);
}

}  // namespace ixform::internal
