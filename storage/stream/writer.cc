#include "ixform/storage/writer.h"

#include "ixform/storage/recipe.h"
#include "ixform/storage/stream/write_buffer.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

class BufferedSource final : public Source {
 public:
  BufferedSource(View target, std::shared_ptr<internal::WriteBuffer> buffer)
      : target_(std::move(target)), buffer_(std::move(buffer)) {
    buffer_->set_front(this);
  }
  ~BufferedSource() override { buffer_->set_front(nullptr); }

  const SourceInfo& info() const override { return target_.info(); }
  absl::Span<const View> members() const override { return {&target_, 1}; }

  absl::Status Read(absl::Span<const Transfer> /*transfers*/) const override {
    return absl::FailedPreconditionError("a writer cannot be read; close it, and read its target");
  }
  absl::Status Write(absl::Span<const Transfer> transfers) const override {
    internal::AddWriteHolder(buffer_);
    return buffer_->Add(transfers);
  }
  Recipe Describe(absl::Span<const size_t> /*needed*/) const override { return {}; }

 private:
  const View target_;
  const std::shared_ptr<internal::WriteBuffer> buffer_;
};

}  // namespace

absl::StatusOr<Writer> Writer::Create(const View& target, Index memory) {
  if (memory < 1) return internal::InvalidArgument("the memory is ", memory, " bytes");
  auto buffer = internal::WriteBuffer::Make(target.source(), memory);
  const View whole(std::make_shared<BufferedSource>(View(target.source()), buffer));
  IXFORM_ASSIGN_OR_RETURN(View view, whole.Apply(target.transform()));
  return Writer(std::move(buffer), std::move(view));
}

Writer::Writer(std::shared_ptr<internal::WriteBuffer> buffer, View view)
    : buffer_(std::move(buffer)), view_(std::move(view)) {}

Writer::~Writer() {
  if (buffer_) buffer_->CloseUnasked();
}

absl::Status Writer::Flush() { return buffer_->Flush(); }
absl::Status Writer::Close() { return buffer_->Close(); }
void Writer::Abandon() { buffer_->Abandon(); }

}  // namespace ixform
