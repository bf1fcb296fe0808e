#include "ixform/storage/tiff.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/node.h"
#include "ixform/storage/tiff/level_source.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal::tiff {
namespace {

using SharedAccess = std::shared_ptr<const Access>;

absl::StatusOr<Node> OpenPath(const TiffFile& file, std::string_view path,
                              const SharedAccess& access);

// The levels of one image.
class LevelGroup final : public GroupSource {
 public:
  LevelGroup(const TiffFile& file, const Image& image, Index number, SharedAccess access)
      : file_(file.file()),
        chain_(file.chain()),
        number_(number),
        count_(std::ssize(image.levels)) {
    info_.format = kFormat;
    info_.location = absl::StrCat(file_.location(), "/", number);
    info_.access = std::move(access);
  }

  const GroupInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    IXFORM_ASSIGN_OR_RETURN(std::vector<std::string> names, ListVariables());
    std::ranges::sort(names);
    return names;
  }

  absl::StatusOr<std::vector<std::string>> ListVariables() const override {
    std::vector<std::string> names(count_);
    for (Index level = 0; level < count_; ++level) names[level] = absl::StrCat(level);
    return names;
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened, file_.Open(kFirstBytes));
    IXFORM_ASSIGN_OR_RETURN(
        const TiffFile file,
        At(TiffFile::Of(opened, info_.access->context, chain_), file_.location()));
    return At(OpenPath(file, absl::StrCat(number_, "/", path), info_.access), file_.location());
  }

 private:
  GroupInfo info_;
  const File file_;
  const std::shared_ptr<Chain> chain_;
  const Index number_;
  const Index count_;
};

absl::StatusOr<Node> OpenPath(const TiffFile& file, std::string_view path,
                              const SharedAccess& access) {
  std::vector<Index> numbers;
  std::string plain_path;
  for (const std::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    uint32_t number = 0;
    if (!absl::SimpleAtoi(part, &number) || absl::StrCat(number) != part || numbers.size() == 2) {
      return absl::NotFoundError(absl::StrCat(
          "there is no \"", part, "\": images and their levels have numbers, as in \"0/2\""));
    }
    numbers.push_back(number);
    absl::StrAppend(&plain_path, "/", part);
  }
  const bool is_group = numbers.size() == 1;
  numbers.resize(2);
  IXFORM_ASSIGN_OR_RETURN(const Image image,
                          FindImage(file, numbers[0], is_group || numbers[1] > 0));
  if (is_group) return Node{Group(std::make_shared<LevelGroup>(file, image, numbers[0], access))};
  IXFORM_ASSIGN_OR_RETURN(View view,
                          OpenLevel(file, image, numbers[0], numbers[1], plain_path, access));
  return Node{std::move(view)};
}

absl::StatusOr<Node> Open(const OpenedFile& opened, const std::string& path, const Context& context,
                          const OpenOptions& options) {
  if (options.writable) {
    return absl::FailedPreconditionError(absl::StrCat(
        opened.location(), " is read-only: TIFF cannot be written, but it can be copied to Zarr"));
  }
  IXFORM_ASSIGN_OR_RETURN(const TiffFile file,
                          At(TiffFile::Of(opened, context), opened.location()));
  return At(OpenPath(file, path, std::make_shared<Access>(Access{context, options})),
            opened.location());
}

}  // namespace
}  // namespace internal::tiff

void AddTiff(Context& context) {
  context.AddFormat("TIFF", {.recognizes = internal::tiff::HasSignature,
                             .open = internal::tiff::Open,
                             .endings = {".tif", ".tiff", ".svs", ".btf", ".tf8", ".qptiff"}});
}

}  // namespace ixform
