// A .npy file as a source.

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/chunked/raw_array.h"
#include "ixform/storage/node.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/npy/header.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/store/objects.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr std::string_view kWhyNpyIsReadOnly = "a .npy file cannot be written in place";

absl::StatusOr<RawArray> FindInNpy(const OpenedFile& file) {
  RawArray array{.info = {.format = "npy", .read_only_reason = std::string(kWhyNpyIsReadOnly)}};
  IXFORM_ASSIGN_OR_RETURN(array.layout, ReadNpyHeader(*file.handle));
  IXFORM_ASSIGN_OR_RETURN(array.info.domain, IndexDomain::FromShape(array.layout.shape));
  array.info.dtype = array.layout.dtype;
  return array;
}

absl::StatusOr<Node> OpenNpy(const OpenedFile& file, const std::string& inner_path,
                             const Context& context, const OpenOptions& options) {
  if (!inner_path.empty()) {
    return absl::NotFoundError(
        absl::StrCat(file.location(), " is an array, and has no member ", inner_path));
  }
  if (options.writable) {
    return absl::FailedPreconditionError(
        absl::StrCat(file.location(), " is read-only: ", kWhyNpyIsReadOnly));
  }
  IXFORM_ASSIGN_OR_RETURN(RawArray array, At(FindInNpy(file), file.location()));
  IXFORM_ASSIGN_OR_RETURN(View view, OpenRawArray(SeenFile(file), "", std::move(array), FindInNpy,
                                                  std::make_shared<Access>(context, options)));
  return Node{std::move(view)};
}

absl::StatusOr<std::string> ReadStream(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  std::string bytes;
  char block[1 << 16];
  ssize_t got = 0;
  while ((got = read(descriptor, block, sizeof block)) > 0) bytes.append(block, got);
  if (got < 0) return SystemError("read");
  return bytes;
}

// What can be read only once is kept in memory.
absl::StatusOr<File> FileOrStream(const std::string& path, const Context& context) {
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
    return File::At(std::filesystem::absolute(path).native(), context);
  }
  IXFORM_ASSIGN_OR_RETURN(std::string bytes, At(ReadStream(path), path));
  File file(MakeMemoryStore(), "input.npy");
  IXFORM_RETURN_IF_ERROR(Put(*file.store(), file.key(), std::move(bytes)));
  return file;
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> LoadNpy(const std::string& path) {
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    const Context context;
    IXFORM_ASSIGN_OR_RETURN(const File file, internal::FileOrStream(path, context));
    IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened, file.Open({}));
    IXFORM_ASSIGN_OR_RETURN(const Node node, internal::OpenNpy(opened, "", context, {}));
    return node.ToArray();
  });
}

void AddNpy(Context& context) {
  context.AddFormat(".npy", {internal::IsNpy, internal::OpenNpy, {".npy"}});
}

}  // namespace ixform
