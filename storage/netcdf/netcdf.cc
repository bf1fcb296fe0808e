#include "ixform/storage/netcdf.h"

#include "absl/strings/str_split.h"
#include "ixform/storage/netcdf/variable.h"
#include "ixform/storage/node.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/store/shared_by_version.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal::netcdf {
namespace {

using Names = std::vector<std::string>;
using SharedHeader = std::shared_ptr<const Header>;

// After a change, each variable that is read asks for the new header.
absl::StatusOr<SharedHeader> LoadHeader(const OpenedFile& file) {
  constexpr Index kMostKeptBytes = Index{4} << 20;
  static auto* const headers =
      new SharedByVersion<Header>(kMostKeptBytes, [](const Header& header) { return header.size; });
  return headers->Get(file.identity(), *file.handle, [&]() -> absl::StatusOr<SharedHeader> {
    IXFORM_ASSIGN_OR_RETURN(Header header, ReadHeader(*file.handle));
    return std::make_shared<const Header>(std::move(header));
  });
}

// It holds nothing open, so any number of them may live at once.
class RootGroup final : public GroupSource, public std::enable_shared_from_this<RootGroup> {
 public:
  RootGroup(const OpenedFile& file, SharedHeader header, std::shared_ptr<const Access> access)
      : info_{std::string(kFormat), file.location(), ToAttributes(header->attributes)},
        file_(file),
        header_(std::move(header)) {
    info_.access = std::move(access);
    info_.identity = file.identity();
    info_.version = file_.version;
    info_.is_netcdf = true;
  }

  const GroupInfo& info() const override { return info_; }

  absl::StatusOr<Names> ListMembers() const override {
    Names names;
    for (const size_t i : header_->by_name) names.push_back(header_->variables[i].name);
    return names;
  }

  absl::StatusOr<Names> ListVariables() const override {
    Names names;
    for (const Variable& variable : header_->variables) names.push_back(variable.name);
    return names;
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    const std::string name = absl::StrJoin(absl::StrSplit(path, '/', absl::SkipEmpty()), "/");
    if (name.empty()) return Node{Group(shared_from_this())};
    const Variable* variable = header_->Find(name);
    if (variable == nullptr) {
      return absl::NotFoundError(absl::StrCat(info_.location, " has no variable \"", name, "\""));
    }
    return At(OpenVariable(*variable), info_.location, "/", name);
  }

 private:
  absl::StatusOr<Node> OpenVariable(const Variable& variable) const {
    // A writer may add records, or move the data to make room for a longer header.
    const auto find = [name = variable.name](const OpenedFile& file) -> absl::StatusOr<RawArray> {
      IXFORM_ASSIGN_OR_RETURN(const SharedHeader header, LoadHeader(file));
      const Variable* now = header->Find(name);
      if (now == nullptr) return DataLoss("the file has been replaced by one that lacks it");
      return DescribeVariable(*header, *now);
    };
    IXFORM_ASSIGN_OR_RETURN(RawArray array, DescribeVariable(*header_, variable));
    IXFORM_ASSIGN_OR_RETURN(
        View view, OpenRawArray(file_, "/" + variable.name, std::move(array), find, info_.access));
    return Node{std::move(view)};
  }

  GroupInfo info_;
  const SeenFile file_;
  const SharedHeader header_;
};

absl::StatusOr<Node> Open(const OpenedFile& file, const std::string& path, const Context& context,
                          const OpenOptions& options) {
  if (options.writable) {
    return absl::FailedPreconditionError(
        absl::StrCat(file.location(), " is read-only: ", kReadOnlyReason));
  }
  IXFORM_ASSIGN_OR_RETURN(SharedHeader header, At(LoadHeader(file), file.location()));
  return std::make_shared<RootGroup>(file, std::move(header),
                                     std::make_shared<Access>(context, options))
      ->Open(path);
}

}  // namespace
}  // namespace internal::netcdf

void AddNetcdf(Context& context) {
  context.AddFormat(
      "netCDF-3",
      {internal::netcdf::HasSignature, internal::netcdf::Open, {".nc", ".nc3", ".cdf"}});
}

}  // namespace ixform
