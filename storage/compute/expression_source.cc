#include "ixform/storage/compute/expression_source.h"

#include <algorithm>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/compute/expression_blocks.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/storage/scatter/slabs.h"
#include "ixform/storage/view/computed_source.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Inputs = absl::InlinedVector<const std::byte*, 4>;

bool IsConstantArray(const View& view) { return view.info().memory && !view.info().writable; }

// The inputs are dense over the domain of `to`.
absl::Status RunInto(const Program& program, const Inputs& inputs, Placement to) {
  const Index item_size = program.instructions().back().dtype.item_size();
  const Index count = SaturatingProduct(to.transform.domain().shape());
  if (std::byte* direct = FindDense(to, item_size)) return program.Run(inputs, direct, count);
  const Buffer results(count * item_size);
  IXFORM_RETURN_IF_ERROR(program.Run(inputs, results.data(), count));
  Deliver(results.data(), item_size, std::move(to));
  return absl::OkStatus();
}

// Takes one member as it is decoded. The others are constant arrays. Its inputs are the points of a
// transfer, and `selection` takes them to the members' indices.
class ExpressionSink final : public Sink {
 public:
  ExpressionSink(const Transfer& transfer, const ComputedSource& source, size_t streamed)
      : Sink(transfer.memory), selection_(transfer.source), source_(source), streamed_(streamed) {}

 private:
  absl::Status Consume(const Transfer& part, const std::byte* stored, IndexSpan strides) override {
    return ForEachSlab(part, [&](const Transfer& slab) { return Compute(slab, stored, strides); });
  }

  absl::Status Compute(const Transfer& slab, const std::byte* stored, IndexSpan strides) const {
    const IndexTransform& points = slab.memory.transform;
    const Index count = SaturatingProduct(points.domain().shape());
    absl::InlinedVector<Buffer, 4> buffers;
    Inputs inputs;
    for (const View& member : source_.members()) {
      const Index item_size = member.dtype().item_size();
      std::byte* scratch = buffers.emplace_back(count * item_size).data();
      if (inputs.size() == streamed_) {
        inputs.push_back(Gather(slab.source, stored, strides, item_size, scratch));
        continue;
      }
      IXFORM_ASSIGN_OR_RETURN(IndexTransform picked,
                              Substitute(points.domain(), points.maps(), selection_));
      IXFORM_ASSIGN_OR_RETURN(picked,
                              Substitute(picked.domain(), picked.maps(), member.transform()));
      const ConstArrayRef array = member.info().memory.value_or(ConstArrayRef());
      inputs.push_back(Gather(picked, array.data, array.byte_strides, item_size, scratch));
    }
    Placement to = target();
    IXFORM_ASSIGN_OR_RETURN(to.transform, Substitute(points.domain(), points.maps(), to.transform));
    return RunInto(*source_.program(), inputs, std::move(to));
  }

  const IndexTransform selection_;
  const ComputedSource& source_;
  const size_t streamed_;
};

class ExpressionSource final : public ComputedSource {
 public:
  ExpressionSource(std::shared_ptr<const Program> program, std::vector<View> inputs,
                   SourceInfo info, Recipe recipe)
      : ComputedSource(std::move(info), std::move(inputs), std::move(recipe),
                       /*is_reduction=*/false),
        program_(std::move(program)) {
    const absl::Span<const View> all = members();
    if (std::ranges::count_if(all, IsConstantArray) + 1 < std::ssize(all)) return;
    streamed_ = (std::ranges::find_if_not(all, IsConstantArray) - all.begin()) % all.size();
  }

  const Program* program() const override { return program_.get(); }

  // With one member to read there is nothing to wait for, so its chunks pass through a sink.
  Forwarding forwarding() const override {
    return streamed_ ? Forwarding::kReads : Forwarding::kNone;
  }

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    if (!streamed_) return Source::Route(transfer);
    Placement points{
        .transform = IndexTransform::Identity(transfer.source.domain()),
        .internal_sink = std::make_shared<ExpressionSink>(transfer, *this, *streamed_)};
    return std::vector<MemberTransfer>{{*streamed_, {transfer.source, std::move(points)}}};
  }

  View WithMembers(std::vector<View> members) const override {
    SourceInfo changed = info();
    if (changed.domain != members[0].domain()) {
      changed.domain = members[0].domain();
      changed.dimensions.clear();
      changed.layout.reset();
    }
    return View(std::make_shared<ExpressionSource>(program_, std::move(members), std::move(changed),
                                                   Recipe()));
  }

  Index StagedBytes(const Transfer& transfer) const override {
    return SaturatingProduct(transfer.source.domain().shape(), SumItemSizes(members()));
  }

  absl::StatusOr<Staged> Stage(const Transfer& transfer) const override {
    const IndexDomain& domain = transfer.source.domain();
    const auto buffers = std::make_shared<std::vector<Buffer>>();
    Staged staged;
    Inputs inputs;
    for (const View& member : members()) {
      const Index item_size = member.dtype().item_size();
      std::byte* data = buffers->emplace_back(SaturatingProduct(domain.shape(), item_size)).data();
      staged.reads.push_back(
          {inputs.size(), {transfer.source, DensePlacement(domain, data, item_size)}});
      inputs.push_back(data);
    }
    staged.finish = [this, buffers, inputs, to = transfer.memory] {
      return RunInto(*program_, inputs, to);
    };
    return staged;
  }

  absl::Status ReadInBlocks(absl::Span<const Request> requests) const override {
    return ReadExpressionsInBlocks(requests);
  }

 private:
  const std::shared_ptr<const Program> program_;
  std::optional<size_t> streamed_;
};

}  // namespace

absl::StatusOr<View> MakeExpressionView(std::shared_ptr<const Program> program,
                                        std::vector<View> inputs, SourceInfo info, Recipe recipe) {
  return ComputedSource::Checked(std::make_shared<ExpressionSource>(
      std::move(program), std::move(inputs), std::move(info), std::move(recipe)));
}

}  // namespace ixform::internal
