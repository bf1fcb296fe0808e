#include "ixform/storage/writer.h"

#include "ixform/storage/recipe.h"
#include "ixform/storage/stream/write_buffer.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

class BufferedSource final : public Source {
 public:
  BufferedSource(const SourceInfo& info, std::shared_ptr<internal::WriteBuffer> buffer)
      : info_(info), buffer_(std::move(buffer)) {}

  const SourceInfo& info() const override { return info_; }

  absl::Status Read(absl::Span<const Transfer> /*transfers*/) const override {
    return absl::FailedPreconditionError("a writer cannot be read; close it, and read its target");
  }
  absl::Status Write(absl::Span<const Transfer> transfers) const override {
    return buffer_->Add(transfers);
  }
  Recipe Describe(absl::Span<const size_t> /*needed*/) const override { return {}; }

 private:
  const SourceInfo& info_;  // The buffer keeps its source alive.
  const std::shared_ptr<internal::WriteBuffer> buffer_;
};

}  // namespace

absl::StatusOr<Writer> Writer::Create(const View& target, Index memory) {
  if (memory < 1) return internal::InvalidArgument("the memory is ", memory, " bytes");
  auto buffer = std::make_shared<internal::WriteBuffer>(target.source(), memory);
  const View whole(std::make_shared<BufferedSource>(target.info(), buffer));
  IXFORM_ASSIGN_OR_RETURN(View view, whole.Apply(target.transform()));
  return Writer(std::move(buffer), std::move(view));
}

Writer::Writer(std::shared_ptr<internal::WriteBuffer> buffer, View view)
    : buffer_(std::move(buffer)), view_(std::move(view)) {}

Writer::~Writer() {
  if (buffer_) buffer_->Abandon();
}

absl::Status Writer::Write(const Selection& selection, const ConstArrayRef& values) const {
  IXFORM_ASSIGN_OR_RETURN(const View part, view_.Select(selection));
  return part.Write(values);
}

absl::Status Writer::Close() {
  return internal::NoThrow([&] { return buffer_->Close(); });
}

void Writer::Abandon() { buffer_->Abandon(); }

}  // namespace ixform
