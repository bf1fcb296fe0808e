#include "ixform/storage/hdf5/contiguous_source.h"

#include <algorithm>
#include <map>
#include <vector>

#include "ixform/storage/chunked/raw_reader.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

// The parts of other files that hold a dataset, end to end. Each is opened when it is needed.
class ExternalHandle final : public Handle {
 public:
  explicit ExternalHandle(absl::Span<const ExternalPart> parts) : parts_(parts) {}

  Index size() const override { return parts_.back().start + parts_.back().range.size; }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    std::map<const ExternalPart*, std::vector<ReadRequest>> by_part;
    for (auto [offset, into] : requests) {
      for (const ExternalPart* part =
               std::ranges::upper_bound(parts_, offset, {}, &ExternalPart::start) - 1;
           !into.empty(); ++part) {
        const Index within = offset - part->start;
        const Index size = std::min<Index>(std::ssize(into), part->range.size - within);
        if (size > 0) by_part[part].push_back({part->range.offset + within, into.first(size)});
        into.remove_prefix(size);
        offset += size;
      }
    }
    for (const auto& [part, ranges] : by_part)
      IXFORM_RETURN_IF_ERROR(ReadPart(*part->file, ranges));
    return absl::OkStatus();
  }

 private:
  static absl::Status ReadPart(const ixform::File& file, absl::Span<const ReadRequest> ranges) {
    const absl::StatusOr<OpenedFile> opened =
        file.Open({ranges[0].offset, std::ssize(ranges[0].into)});
    if (absl::IsNotFound(opened.status())) return DataLoss(opened.status().message());
    IXFORM_RETURN_IF_ERROR(opened.status());
    for (const auto& [offset, into] : ranges) {
      if (offset + std::ssize(into) <= opened->handle->size()) continue;
      return DataLoss(file.location(), " is cut short: it has only ", opened->handle->size(),
                      " bytes");
    }
    return opened->handle->Read(ranges);
  }

  const absl::Span<const ExternalPart> parts_;
};

class ContiguousSource final : public Source {
 public:
  ContiguousSource(StoredDataset dataset, SourceInfo info, std::unique_ptr<RawReader> reader)
      : dataset_(std::move(dataset)), info_(std::move(info)), reader_(std::move(reader)) {}

  const SourceInfo& info() const override { return info_; }
  int concurrency() const override { return reader_->concurrency(); }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    const std::vector<ExternalPart>& parts = dataset_.layout->external_parts;
    if (!parts.empty()) return reader_->Read(ExternalHandle(parts), transfers);
    return reader_->Read(dataset_.snapshot.lock()->bytes(), transfers);
  }

  absl::StatusOr<std::shared_ptr<const Source>> internal_current() const override {
    const std::vector<ExternalPart>& parts = dataset_.layout->external_parts;
    const std::shared_ptr<Snapshot> snapshot = dataset_.snapshot.lock();
    std::shared_ptr<const Handle> file(snapshot, &snapshot->bytes());
    if (!parts.empty()) file = std::make_shared<ExternalHandle>(parts);
    return reader_->MakeEngine([file](ByteRange /*first_read*/) { return file; });
  }

 private:
  const StoredDataset dataset_;
  const SourceInfo info_;
  const std::unique_ptr<RawReader> reader_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> MakeContiguousSource(const StoredDataset& dataset) {
  const Layout& layout = *dataset.layout;
  SourceInfo info{.dtype = layout.dtype};
  IXFORM_ASSIGN_OR_RETURN(info.domain, IndexDomain::FromShape(layout.shape));
  IXFORM_ASSIGN_OR_RETURN(
      std::unique_ptr<RawReader> reader,
      RawReader::Create({.dtype = layout.dtype,
                         .shape = layout.shape,
                         .offset = static_cast<Index>(layout.address),
                         .swap_unit = layout.big_endian ? SwapUnit(layout.dtype) : 1},
                        dataset.snapshot.lock()->traits(), dataset.context));
  return std::make_shared<ContiguousSource>(dataset, std::move(info), std::move(reader));
}

}  // namespace ixform::internal::hdf5
