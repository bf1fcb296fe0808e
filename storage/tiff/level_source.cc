#include "ixform/storage/tiff/level_source.h"

#include <algorithm>
#include <mutex>

#include "ixform/storage/chunked/raw_array.h"
#include "ixform/storage/store/read_scope.h"
#include "ixform/storage/tiff/decoders.h"
#include "ixform/storage/tiff/level_reader.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// A smaller level covers the same ground with fewer pixels.
Attributes AttributesOfLevel(const Image& image, Index number) {
  const Level& level = image.levels[number];
  Attributes attributes = image.attributes;
  Spacings spacings = image.spacings;
  std::erase_if(spacings, [&](const auto& entry) {
    return std::ranges::count(level.axes, entry.first[0]) != 1;
  });
  if (!spacings.empty()) SetSpacings(spacings, attributes);
  for (const PageAxis axis : {kDepth, kRow, kColumn}) {
    const double factor = static_cast<double>(image.levels[0].key.layout.shape[axis]) /
                          static_cast<double>(level.key.layout.shape[axis]);
    Regrid({kPageLetters[axis]}, 0, factor, attributes);
  }
  return attributes;
}

struct Described {
  SourceInfo info;
  std::shared_ptr<const LevelReader> reader;
};

absl::StatusOr<Described> Describe(const TiffFile& file, const Image& image, Index number) {
  if (number >= std::ssize(image.levels)) {
    return absl::NotFoundError(
        absl::StrCat("there is no level ", number, ": the image has ", image.levels.size()));
  }
  const Level& level = image.levels[number];
  const Layout& layout = level.key.layout;
  IXFORM_RETURN_IF_ERROR(level.key.Check());
  SourceInfo info;
  IXFORM_ASSIGN_OR_RETURN(info.dtype, layout.ElementType());
  std::vector<std::string> labels;
  for (const char axis : level.axes)
    labels.emplace_back(std::ranges::count(level.axes, axis) == 1 ? 1 : 0, axis);
  IXFORM_ASSIGN_OR_RETURN(info.domain, IndexDomain::FromShape(level.shape, labels));
  info.format = kFormat;
  info.attributes = AttributesOfLevel(image, number);
  const std::string fill = ParseFillValue(info.attributes[Encoding::kFillName], info.dtype)
                               .value_or(std::string(info.dtype.item_size(), '\0'));
  info.fill_value = FillValueToJson(fill, info.dtype, 3);
  if (layout.compression != kUncompressed) {
    // No Zarr codec has this option, so a copy never takes a tile's bytes for a chunk's.
    const Json options = {{"predictor", layout.predictor}};
    info.codecs.push_back(
        {{"name", CompressionName(layout.compression)}, {"configuration", options}});
  }
  info.is_contiguous = !layout.is_tiled;
  info.notes = image.notes;
  info.read_only_reason = "TIFF cannot be written, but it can be copied to Zarr";
  info.version = file.pixels().version();
  IXFORM_ASSIGN_OR_RETURN(auto reader, LevelReader::Make(file, level, fill));
  info.layout = ChunkLayout{reader->chunks()};
  return Described{std::move(info), std::move(reader)};
}

// What keeps a view of `then` from reading `now`, or an empty text. A stack may have grown.
std::string_view FindChange(const SourceInfo& then, const SourceInfo& now) {
  RankVector<Index> shape = now.domain.shape();
  if (then.dtype != now.dtype) return "type";
  if (then.domain.rank() != now.domain.rank()) return "shape";
  if (shape.size() > 2) shape[0] = std::min(shape[0], then.domain.shape()[0]);
  if (shape != then.domain.shape()) return "shape";
  for (int d = 0; d < now.domain.rank(); ++d) {
    if (then.domain[d].label != now.domain[d].label) return "order of axes";
  }
  if (!FindOtherPlace(then.attributes, now.attributes).empty()) return "placement";
  return FindChangeOfMeaning(then.attributes, now.attributes, now.dtype);
}

class LevelSource final : public Source {
 public:
  LevelSource(const TiffFile& file, Index image, Index level, Described described)
      : file_(file.file()),
        context_(file.context()),
        image_(image),
        level_(level),
        info_(std::move(described.info)),
        reader_(std::move(described.reader)) {}

  const SourceInfo& info() const override { return info_; }
  bool internal_feeds_sinks() const override { return true; }

  int concurrency() const override {
    return std::max(context_.threads(), file_.store()->traits().requests_in_flight);
  }

  std::string identity() const override {
    return absl::StrCat(file_.identity(), "/", image_, "/", level_);
  }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    const ReadScope scope;
    return At(ReadAnyVersion(transfers), info_.location);
  }

  absl::StatusOr<std::shared_ptr<const Source>> internal_current() const override {
    std::shared_ptr<const LevelReader> reader = Latest();
    IXFORM_ASSIGN_OR_RETURN(const TiffFile file, At(OpenCurrent(reader), info_.location));
    return DescribeEngine(reader->MakeEngine(file), info_, reader);
  }

 private:
  absl::Status ReadAnyVersion(absl::Span<const Transfer> transfers) const {
    const std::shared_ptr<const LevelReader> reader = Latest();
    const Chain& chain = *reader->chain();
    if (file_.store()->traits().requests_in_flight == 0 || chain.version.empty() ||
        chain.is_in_memory) {
      return OpenAndRead(reader, transfers);
    }
    const TiffFile file = TiffFile::Assume(file_, context_, reader->chain());
    absl::Status status = reader->Read(file, transfers);
    if (status.ok()) status = file.Confirm();
    if (!absl::IsAborted(status)) return status;
    // A sink may have been given elements that were kept from the old version.
    const auto feeds_sink = [](const Transfer& each) { return !!each.memory.internal_sink; };
    if (std::ranges::none_of(transfers, feeds_sink)) return OpenAndRead(reader, transfers);
    return absl::FailedPreconditionError("the file has changed since it was opened; open it again");
  }

  absl::Status OpenAndRead(std::shared_ptr<const LevelReader> reader,
                           absl::Span<const Transfer> transfers) const {
    IXFORM_ASSIGN_OR_RETURN(const TiffFile file, OpenCurrent(reader));
    return reader->Read(file, transfers);
  }

  // Replaces `reader` if it is for another version.
  absl::StatusOr<TiffFile> OpenCurrent(std::shared_ptr<const LevelReader>& reader) const {
    IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened, file_.Open(kFirstBytes));
    IXFORM_ASSIGN_OR_RETURN(TiffFile file, TiffFile::Of(opened, context_, reader->chain()));
    if (file.chain() != reader->chain()) {
      IXFORM_ASSIGN_OR_RETURN(reader, Reopen(file));
    }
    return file;
  }

  absl::StatusOr<std::shared_ptr<const LevelReader>> Reopen(const TiffFile& file) const {
    IXFORM_ASSIGN_OR_RETURN(const Image image, FindImage(file, image_, level_ > 0));
    IXFORM_ASSIGN_OR_RETURN(const Described now, tiff::Describe(file, image, level_));
    if (const std::string_view change = FindChange(info_, now.info); !change.empty()) {
      return absl::FailedPreconditionError(
          absl::StrCat("its ", change, " has changed since it was opened; open it again"));
    }
    std::shared_ptr<const LevelReader> replaced = now.reader;
    const std::scoped_lock lock(mutex_);
    reader_.swap(replaced);
    return now.reader;
  }

  std::shared_ptr<const LevelReader> Latest() const {
    const std::scoped_lock lock(mutex_);
    return reader_;
  }

  const File file_;
  const Context context_;
  const Index image_;
  const Index level_;
  const SourceInfo info_;
  mutable ForkSafeMutex mutex_;
  mutable std::shared_ptr<const LevelReader> reader_;
};

}  // namespace

absl::StatusOr<View> OpenLevel(const TiffFile& file, const Image& image, Index number, Index level,
                               const std::string& path, std::shared_ptr<const Access> access) {
  IXFORM_ASSIGN_OR_RETURN(Described described, Describe(file, image, level));
  described.info.location = file.file().location() + path;
  described.info.access = std::move(access);
  return View(std::make_shared<LevelSource>(file, number, level, std::move(described)));
}

}  // namespace ixform::internal::tiff
