// Recognises HDF5 files, and opens what is in them.

#include "ixform/storage/hdf5.h"

#include <algorithm>

#include "ixform/storage/hdf5/conventions.h"
#include "ixform/storage/hdf5/dataset.h"
#include "ixform/storage/hdf5/links.h"
#include "ixform/storage/hdf5/lzf.h"
#include "ixform/storage/node.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal::hdf5 {
namespace {

using Names = std::vector<std::string>;

// Calls `visit` on the object at `path`, with the library's lock held, in whichever file it lies.
absl::Status Visit(const std::shared_ptr<File>& file, const std::string& path,
                   const DatasetOptions& options,
                   absl::FunctionRef<absl::Status(const Snapshot&, hid_t)> visit) {
  Target target;
  IXFORM_RETURN_IF_ERROR(file->Browse([&](const std::shared_ptr<Snapshot>& snapshot) {
    return snapshot->Run([&]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(target, FollowPath(snapshot->id(), path));
      if (!target.file.empty()) return absl::OkStatus();
      IXFORM_ASSIGN_OR_RETURN(const hid_t object, snapshot->Object(target.path));
      return visit(*snapshot, object);
    });
  }));
  if (target.file.empty()) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const Neighbour next, FindNeighbour(file, target.file, options));
  return At(Visit(next.file, target.path, next.options, visit), next.file->location(), target.path);
}

absl::StatusOr<Names> ListStoredMembers(hid_t group) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Link> links, ListLinks(group));
  Names names;
  for (const Link& link : links) {
    if (!IsNamedType(group, link)) names.push_back(link.name);
  }
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<Node> OpenPath(const std::shared_ptr<File>& file, std::string_view inner,
                              const DatasetOptions& options);

class Hdf5Group final : public GroupSource {
 public:
  Hdf5Group(std::shared_ptr<File> file, std::string path, DatasetOptions options,
            Attributes attributes, std::string version)
      : info_{"hdf5", LocateInside(file->location(), path), std::move(attributes)},
        file_(std::move(file)),
        path_(std::move(path)),
        options_(std::move(options)) {
    info_.access = options_.access;
    info_.identity = file_->identity() + path_;
    info_.version = std::move(version);
    info_.is_netcdf = true;
  }

  const GroupInfo& info() const override { return info_; }
  absl::StatusOr<Names> ListMembers() const override { return List(ListStoredMembers); }
  absl::StatusOr<Names> ListVariables() const override { return List(ListNetcdfMembers); }
  absl::StatusOr<Node> Open(const std::string& path) const override {
    return OpenPath(file_, path_ + "/" + path, options_);
  }
  void Close() const override { file_->Close(); }

 private:
  absl::StatusOr<Names> List(absl::StatusOr<Names> (*list)(hid_t)) const {
    Names names;
    const auto visit = [&](const Snapshot&, hid_t group) -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(names, list(group));
      return absl::OkStatus();
    };
    IXFORM_RETURN_IF_ERROR(At(Visit(file_, path_, options_, visit), info_.location));
    return names;
  }

  GroupInfo info_;
  const std::shared_ptr<File> file_;
  const std::string path_;
  const DatasetOptions options_;
};

absl::StatusOr<Node> OpenTidyPath(const std::shared_ptr<File>& file, const std::string& path,
                                  const DatasetOptions& options) {
  std::optional<Attributes> of_group;
  std::string version;
  IXFORM_RETURN_IF_ERROR(
      Visit(file, path, options, [&](const Snapshot& snapshot, hid_t object) -> absl::Status {
        version = snapshot.bytes().version();
        of_group.reset();
        if (H5Iget_type(object) == H5I_DATASET) return absl::OkStatus();
        if (H5Iget_type(object) != H5I_GROUP)
          return InvalidArgument("it is neither a group nor a dataset");
        IXFORM_ASSIGN_OR_RETURN(of_group, ReadAttributes(object));
        return absl::OkStatus();
      }));
  if (of_group)
    return Node{Group(std::make_shared<Hdf5Group>(file, path, options, *of_group, version))};
  IXFORM_ASSIGN_OR_RETURN(View view, OpenDataset(file, path, options));
  return Node{std::move(view)};
}

absl::StatusOr<Node> OpenPath(const std::shared_ptr<File>& file, std::string_view inner,
                              const DatasetOptions& options) {
  const std::string path = TidyPath(inner);
  return At(NoThrow([&] { return OpenTidyPath(file, path, options); }), file->location(), path);
}

absl::StatusOr<Node> OpenFile(const OpenedFile& opened, const std::string& inner,
                              const Context& context, const OpenOptions& options) {
  if (options.writable) {
    return absl::FailedPreconditionError(
        absl::StrCat(opened.location(), " is read-only: ", kReadOnlyReason));
  }
  const auto file = std::make_shared<File>(opened);
  IXFORM_RETURN_IF_ERROR(At(file->Adopt(opened.handle), file->location()));
  return OpenPath(file, inner, {std::make_shared<Access>(context, options)});
}

bool IsHdf5(const Handle& file) { return FindSuperblock(file).has_value(); }

}  // namespace
}  // namespace internal::hdf5

void AddHdf5(Context& context) {
  namespace hdf5 = internal::hdf5;
  hdf5::AddLzf(context);
  context.AddFormat("HDF5", {hdf5::IsHdf5,
                             hdf5::OpenFile,
                             {".h5", ".hdf5", ".hdf", ".he5", ".h5ad", ".nxs", ".nc", ".nc4"}});
}

}  // namespace ixform
