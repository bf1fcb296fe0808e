#include "ixform/storage/hdf5/text_source.h"

#include <algorithm>
#include <cstring>

#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/direct_source.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/storage/view.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

// A string of an absent chunk has this for its address, and a length of 0.
constexpr char kMarkOfAbsence = '\xff';

// The elements as the file has them.
absl::StatusOr<std::shared_ptr<const Source>> MakeReferenceSource(StoredDataset dataset) {
  auto layout = std::make_shared<Layout>(*dataset.layout);
  const bool is_string = layout->dtype.is_variable_length();
  layout->dtype = DataType({}, Kind::kRecord, layout->stored_size);
  layout->fill.assign(layout->stored_size, '\0');
  if (is_string) std::fill(layout->fill.begin() + 4, layout->fill.end(), kMarkOfAbsence);
  dataset.layout = std::move(layout);
  return MakeDirectSource(dataset);
}

class TextSource final : public Source {
 public:
  TextSource(StoredDataset dataset, std::shared_ptr<const Source> references)
      : dataset_(std::move(dataset)),
        layout_(*dataset_.layout),
        references_(std::move(references)),
        info_{.domain = references_->info().domain, .dtype = layout_.dtype} {}

  const SourceInfo& info() const override { return info_; }
  int concurrency() const override { return references_->concurrency(); }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    std::vector<Index> starts = {0};
    for (const Transfer& transfer : transfers) {
      const Wide end = Wide{starts.back()} + SaturatingProduct(transfer.source.domain().shape());
      if (!IsFinite(end * (layout_.stored_size + info_.dtype.item_size()))) {
        return TooLarge("too many strings are selected");
      }
      starts.push_back(static_cast<Index>(end));
    }
    const Index count = starts.back();
    const Buffer stored(count * layout_.stored_size);
    Transfers dense;
    for (size_t i = 0; i < transfers.size(); ++i) {
      dense.push_back(
          {transfers[i].source,
           DensePlacement(transfers[i].source.domain(),
                          stored.data() + starts[i] * layout_.stored_size, layout_.stored_size)});
    }
    IXFORM_RETURN_IF_ERROR(references_->Read(dense));

    const Index size = info_.dtype.item_size();
    const auto deliver = [&](const std::byte* elements) {
      for (size_t i = 0; i < transfers.size(); ++i) {
        Deliver(elements + starts[i] * size, size, transfers[i].memory);
      }
      return absl::OkStatus();
    };
    if (!info_.dtype.is_variable_length()) {
      IXFORM_ASSIGN_OR_RETURN(const Buffer records, MakeRecords(stored.data(), count));
      return deliver(records.data());
    }
    std::vector<std::string_view> strings(count);
    IXFORM_ASSIGN_OR_RETURN(const Buffer text, LookUp(stored.data(), strings));
    for (Index i = 0; i < (layout_.fill.empty() ? 0 : count); ++i) {
      // No collection has so many objects.
      const std::byte last = stored.data()[(i + 1) * layout_.stored_size - 1];
      if (last == static_cast<std::byte>(kMarkOfAbsence)) strings[i] = layout_.fill;
    }
    return deliver(reinterpret_cast<const std::byte*>(strings.data()));
  }

 private:
  absl::StatusOr<Buffer> LookUp(const std::byte* references,
                                std::vector<std::string_view>& strings) const {
    const std::shared_ptr<Snapshot> file = dataset_.snapshot.lock();
    return ReadHeapStrings(file->bytes(), file->addressing(), references, layout_.stored_size,
                           absl::MakeSpan(strings));
  }

  absl::StatusOr<Buffer> MakeRecords(const std::byte* stored, Index count) const {
    const Index size = info_.dtype.item_size();
    Buffer records(count * size);
    std::ranges::fill(records.span(), std::byte{0});
    for (size_t f = 0; f < layout_.stored_fields.size(); ++f) {
      const DataType::Field& field = info_.dtype.fields()[f];
      const std::byte* from = stored + layout_.stored_fields[f].offset;
      std::byte* to = records.data() + field.offset;
      const size_t width = SaturatingProduct(field.shape, field.dtype.item_size());
      if (!layout_.stored_fields[f].is_text) {
        for (Index i = 0; i < count; ++i)
          std::memcpy(to + i * size, from + i * layout_.stored_size, width);
        continue;
      }
      std::vector<std::string_view> strings(count);
      IXFORM_ASSIGN_OR_RETURN(const Buffer text, LookUp(from, strings));
      for (Index i = 0; i < count; ++i) {
        const std::u32string wide = DecodeUtf8(strings[i]);
        if (wide.size() * sizeof(char32_t) > width)
          return DataLoss("a string has grown since it was opened");
        std::memcpy(to + i * size, wide.data(), wide.size() * sizeof(char32_t));
      }
    }
    return records;
  }

  const StoredDataset dataset_;
  const Layout& layout_;
  const std::shared_ptr<const Source> references_;
  const SourceInfo info_;
};

}  // namespace

absl::StatusOr<DataType> MeasureTextFields(const StoredDataset& dataset) {
  constexpr Index kMostBytes = Index{256} << 20;
  const Layout& layout = *dataset.layout;
  if (SaturatingProduct(layout.shape, layout.stored_size) > kMostBytes) {
    return Unsupported("records with fields of text are past the limit of ", kMostBytes, " bytes");
  }
  const Index count = SaturatingProduct(layout.shape);
  const Buffer stored(count * layout.stored_size);
  if (count > 0) {
    if (!layout.is_direct)
      return Unsupported("records with fields of text are not supported in its layout or filters");
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Source> references,
                            MakeReferenceSource(dataset));
    const IndexDomain& domain = references->info().domain;
    IXFORM_RETURN_IF_ERROR(
        references->Read({{IndexTransform::Identity(domain),
                           DensePlacement(domain, stored.data(), layout.stored_size)}}));
  }
  std::vector<DataType::Field> fields(layout.dtype.fields().begin(), layout.dtype.fields().end());
  Index size = 0;
  for (size_t f = 0; f < fields.size(); ++f) {
    if (const auto [offset, is_text] = layout.stored_fields[f]; is_text) {
      Index longest = 1;
      for (Index i = 0; i < count; ++i) {
        longest =
            std::max(longest, LengthOfString(stored.data() + i * layout.stored_size + offset));
      }
      IXFORM_ASSIGN_OR_RETURN(fields[f].dtype, DataType::Parse(absl::StrCat("U", longest)));
    }
    fields[f].offset = size;
    size += SaturatingProduct(fields[f].shape, fields[f].dtype.item_size());
  }
  return DataType::Record(std::move(fields), size);
}

absl::StatusOr<std::shared_ptr<const Source>> MakeTextSource(const StoredDataset& dataset) {
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Source> references, MakeReferenceSource(dataset));
  return std::make_shared<TextSource>(dataset, std::move(references));
}

}  // namespace ixform::internal::hdf5
