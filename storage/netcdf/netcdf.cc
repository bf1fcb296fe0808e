#include "ixform/storage/netcdf.h"

#include "absl/strings/str_split.h"
#include "ixform/storage/netcdf/variable.h"
#include "ixform/storage/node.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal::netcdf {
namespace {

using SharedFile = std::shared_ptr<const File>;
using Names = std::vector<std::string>;

absl::StatusOr<Node> OpenPath(const SharedFile& file, std::string_view path,
                              const Context& context);

class RootGroup final : public GroupSource {
 public:
  RootGroup(SharedFile file, Context context)
      : info_{std::string(kFormat), file->location, ToAttributes(file->header.attributes)},
        file_(std::move(file)),
        context_(std::move(context)) {}

  const GroupInfo& info() const override { return info_; }

  absl::StatusOr<Names> ListMembers() const override {
    Names names;
    for (const size_t i : file_->header.by_name) names.push_back(file_->header.variables[i].name);
    return names;
  }

  absl::StatusOr<Names> ListVariables() const override {
    Names names;
    for (const Variable& variable : file_->header.variables) names.push_back(variable.name);
    return names;
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    return OpenPath(file_, path, context_);
  }

 private:
  const GroupInfo info_;
  const SharedFile file_;
  const Context context_;
};

absl::StatusOr<Node> OpenPath(const SharedFile& file, std::string_view path,
                              const Context& context) {
  const std::string name = absl::StrJoin(absl::StrSplit(path, '/', absl::SkipEmpty()), "/");
  if (name.empty()) return Node{Group(std::make_shared<RootGroup>(file, context))};
  const Variable* variable = file->header.Find(name);
  if (variable == nullptr)
    return absl::NotFoundError(absl::StrCat(file->location, " has no variable \"", name, "\""));
  IXFORM_ASSIGN_OR_RETURN(View view,
                          At(OpenVariable(file, *variable, context), file->location, "/", name));
  return Node{std::move(view)};
}

absl::StatusOr<Node> Open(File file, const Handle& handle, std::string_view path,
                          const Context& context, const OpenOptions& options) {
  if (options.writable) {
    return absl::FailedPreconditionError(absl::StrCat(
        file.location, " is read-only: netCDF cannot be written, but it can be copied to Zarr"));
  }
  file.version = handle.version();
  IXFORM_ASSIGN_OR_RETURN(file.header, At(ReadHeader(handle), file.location));
  return OpenPath(std::make_shared<const File>(std::move(file)), path, context);
}

absl::StatusOr<Node> OpenFile(const OpenedFile& file, const std::string& path,
                              const Context& context, const OpenOptions& options) {
  return Open({.location = file.location(),
               .identity = file.identity(),
               .open = [store = file.store(), key = file.key()](
                           ByteRange first_read) { return store->Open(key, first_read); },
               .traits = file.store()->traits()},
              *file.handle, path, context, options);
}

}  // namespace
}  // namespace internal::netcdf

void AddNetcdf(Context& context) {
  context.AddFormat("netCDF-3", {.recognizes = internal::netcdf::HasSignature,
                                 .open = internal::netcdf::OpenFile,
                                 .endings = {".nc", ".nc3", ".cdf"}});
}

}  // namespace ixform
