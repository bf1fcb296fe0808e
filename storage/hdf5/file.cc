// Recognises HDF5 files, and opens what is in them.

#include <algorithm>

#include "absl/strings/str_split.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/hdf5.h"
#include "ixform/storage/hdf5/dataset.h"
#include "ixform/storage/hdf5/library.h"
#include "ixform/storage/node.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal::hdf5 {
namespace {

// The signature is at the start, or after a user block of 512 bytes or a power of two more.
bool HasSignature(const Handle& file) {
  std::string seen(8, '\0');
  for (Index offset = 0; offset + 8 <= file.size(); offset = std::max<Index>(512, 2 * offset)) {
    if (file.Read({{offset, AsMutableBytes(seen)}}).ok() && seen == "\x89HDF\r\n\x1a\n")
      return true;
  }
  return false;
}

absl::StatusOr<std::vector<std::string>> ListMembers(const std::string& file,
                                                     const std::string& path) {
  const Lock lock;
  IXFORM_ASSIGN_OR_RETURN(const Id group, OpenObject(file, path));
  std::vector<std::string> names;
  const auto collect = [](hid_t parent, const char* name, const H5L_info2_t* link,
                          void* out) -> herr_t {
    H5O_info2_t object;
    const bool is_named_type =
        link->type == H5L_TYPE_HARD &&
        H5Oget_info_by_name3(parent, name, &object, H5O_INFO_BASIC, H5P_DEFAULT) >= 0 &&
        object.type == H5O_TYPE_NAMED_DATATYPE;
    if (!is_named_type) static_cast<decltype(names)*>(out)->emplace_back(name);
    return 0;
  };
  if (H5Literate2(*group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names) < 0)
    return LastError("list the group");
  return names;
}

absl::StatusOr<Node> OpenPath(const std::string& file, std::string_view inner,
                              const Context& context);

absl::StatusOr<Node> OpenTidyPath(const std::string& file, const std::string& path,
                                  const Context& context) {
  {
    const Lock lock;
    IXFORM_ASSIGN_OR_RETURN(const Id object, OpenObject(file, path));
    if (H5Iget_type(*object) == H5I_GROUP) {
      return Node{Group{
          .format = "hdf5",
          .location = file + path,
          .attributes = ReadAttributes(*object),
          .list_members = [=] { return At(ListMembers(file, path), file, path); },
          .open_member =
              [=](const std::string& name) { return OpenPath(file, path + "/" + name, context); }}};
    }
    if (H5Iget_type(*object) != H5I_DATASET)
      return InvalidArgument("it is neither a group nor a dataset");
  }
  IXFORM_ASSIGN_OR_RETURN(View view, OpenDataset(file, path, context));
  return Node{std::move(view)};
}

absl::StatusOr<Node> OpenPath(const std::string& file, std::string_view inner,
                              const Context& context) {
  std::string path;
  for (const std::string_view part : absl::StrSplit(inner, '/', absl::SkipEmpty()))
    absl::StrAppend(&path, "/", part);
  return At(NoThrow([&] { return OpenTidyPath(file, path, context); }), file, path);
}

}  // namespace
}  // namespace internal::hdf5

void AddHdf5(Context& context) {
  const auto open = [](const std::string& file, const std::string& inner, const Context& context,
                       const OpenOptions& options) -> absl::StatusOr<Node> {
    if (!options.writable) return internal::hdf5::OpenPath(file, inner, context);
    return absl::FailedPreconditionError(
        absl::StrCat(file, " is read-only: HDF5 cannot be written, but it can be copied to Zarr"));
  };
  context.AddFormat("HDF5", {internal::hdf5::HasSignature, open});
}

}  // namespace ixform
