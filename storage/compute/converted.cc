#include "ixform/storage/compute/converted.h"

#include <algorithm>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/storage/scatter/slabs.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/info_json.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Step = Conversion::Step;

// By the values of Operation. Stored pickles depend on them.
constexpr std::string_view kOperationNames[] = {"multiply", "add", "mask"};

// Its inputs are the points of a transfer, and `selection` takes them to the members' indices.
class ConvertingSink final : public Sink {
 public:
  ConvertingSink(const Transfer& transfer, absl::Span<const View> members,
                 absl::Span<const Step> steps)
      : Sink(transfer.memory), selection_(transfer.source), members_(members), steps_(steps) {
    for (const Step& step : steps) widest_ = std::max(widest_, step.dtype.item_size());
  }

 private:
  absl::Status Consume(const Transfer& part, const std::byte* stored, IndexSpan strides) override {
    return ForEachSlab(part, [&](const Transfer& slab) { return Convert(slab, stored, strides); });
  }

  absl::Status Convert(const Transfer& slab, const std::byte* stored, IndexSpan strides) const {
    const IndexTransform& points = slab.memory.transform;
    const Index count = SaturatingProduct(points.domain().shape());
    Placement to = target();
    IXFORM_ASSIGN_OR_RETURN(to.transform, Substitute(points.domain(), points.maps(), to.transform));
    const Index result_size = steps_.back().dtype.item_size();
    std::byte* const direct = FindDense(to, result_size);
    // Steps write to the first two parts in turn. The third is for operands.
    const Index part_bytes = count * widest_;
    const Buffer scratch(3 * part_bytes);
    const DataType* dtype = &members_[0].dtype();
    const std::byte* in =
        Gather(slab.source, stored, strides, dtype->item_size(), scratch.data() + part_bytes);
    const View* operand = &members_[0];
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      const bool is_last = i + 1 == steps_.size();
      std::byte* out = is_last && direct != nullptr ? direct : scratch.data() + i % 2 * part_bytes;
      if (step.operation) {
        ++operand;
        IXFORM_ASSIGN_OR_RETURN(const std::byte* operands,
                                OperandsAt(*operand, points, scratch.data() + 2 * part_bytes));
        Combine(*step.operation, *dtype, in, operands, operand->info().domain.rank() == 0, out,
                count);
      } else {
        IXFORM_RETURN_IF_ERROR(Cast(*dtype, in, step.dtype, out, count));
      }
      in = out;
      dtype = &step.dtype;
    }
    if (direct == nullptr) Deliver(in, result_size, std::move(to));
    return absl::OkStatus();
  }

  absl::StatusOr<const std::byte*> OperandsAt(const View& operand, const IndexTransform& points,
                                              std::byte* scratch) const {
    const ConstArrayRef array = operand.info().memory.value_or(ConstArrayRef());
    if (array.shape.empty()) return array.data;
    IXFORM_ASSIGN_OR_RETURN(IndexTransform picked,
                            Substitute(points.domain(), points.maps(), selection_));
    IXFORM_ASSIGN_OR_RETURN(picked,
                            Substitute(picked.domain(), picked.maps(), operand.transform()));
    return Gather(picked, array.data, array.byte_strides, array.dtype.item_size(), scratch);
  }

  const IndexTransform selection_;
  const absl::Span<const View> members_;
  const absl::Span<const Step> steps_;
  Index widest_ = members_[0].dtype().item_size();
};

class ConvertedSource final : public DerivedSource {
 public:
  ConvertedSource(SourceInfo info, std::vector<View> members, std::vector<Step> steps)
      : DerivedSource(std::move(info), std::move(members)), steps_(std::move(steps)) {}

  const std::vector<Step>& steps() const { return steps_; }

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    Placement points{
        .transform = IndexTransform::Identity(transfer.source.domain()),
        .internal_sink = std::make_shared<ConvertingSink>(transfer, members(), steps_)};
    return std::vector<MemberTransfer>{{0, {transfer.source, std::move(points)}}};
  }

  Recipe Describe(absl::Span<const size_t> /*needed*/) const override {
    Json steps = Json::array();
    for (const auto& [operation, dtype] : steps_)
      steps.push_back(operation ? kOperationNames[static_cast<int>(*operation)] : dtype.name());
    return {"converted",
            {{"info", InfoToJson(info())}, {"steps", steps}},
            {members().begin(), members().end()}};
  }

 private:
  const std::vector<Step> steps_;
};

// The type in which NumPy computes with elements of `dtype` and an operand.
DataType TypeWith(const DataType& dtype, const DataType& operand, bool is_number) {
  const bool gives_way = IsReal(dtype) || dtype.kind() == Kind::kComplex ||
                         (IsInteger(dtype) && !IsReal(operand)) || operand.kind() == Kind::kBool;
  if (!is_number) return ResultType(dtype, operand);
  if (gives_way) return dtype;
  return IsReal(operand) ? DataType::Of<double>() : DataType::Of<int64_t>();
}

}  // namespace

absl::StatusOr<Conversion> Conversion::From(const View& view, std::string format) {
  IXFORM_ASSIGN_OR_RETURN(const View input, view.Select(Ellipsis()));
  Conversion conversion;
  conversion.info_ = DeriveInfo(input, std::move(format));
  conversion.info_.fill_value = nullptr;
  conversion.info_.read_only_reason =
      absl::StrCat("its elements are computed by ", conversion.info_.format);
  // Steps on steps make one pass. Each view copies those before it, so their number is bounded.
  constexpr size_t kMostJoinedSteps = 64;
  const auto* earlier = dynamic_cast<const ConvertedSource*>(input.source().get());
  if (earlier == nullptr || earlier->steps().size() >= kMostJoinedSteps) {
    conversion.members_ = {input};
    return conversion;
  }
  conversion.steps_ = earlier->steps();
  const bool is_whole = input.transform() == IndexTransform::Identity(earlier->info().domain);
  for (View member : earlier->members()) {
    if (!is_whole) {
      IXFORM_ASSIGN_OR_RETURN(member, member.Apply(input.transform()));
    }
    conversion.members_.push_back(std::move(member));
  }
  return conversion;
}

absl::Status Conversion::CastTo(const DataType& dtype) {
  if (dtype == info_.dtype) return absl::OkStatus();
  IXFORM_RETURN_IF_ERROR(CheckCast(info_.dtype, dtype));
  steps_.push_back({std::nullopt, dtype});
  info_.dtype = dtype;
  return absl::OkStatus();
}

absl::Status Conversion::Apply(Operation operation, const Operand& operand) {
  IXFORM_ASSIGN_OR_RETURN(const View view, operand.internal_view());
  const DataType& given = view.dtype();
  if (!IsNumeric(info_.dtype) || !IsNumeric(given))
    return InvalidArgument("there is no arithmetic on ", info_.dtype.name(), " and ", given.name());
  IXFORM_RETURN_IF_ERROR(CastTo(TypeWith(info_.dtype, given, operand.internal_is_number())));
  IXFORM_ASSIGN_OR_RETURN(const Array values, OperandAs(operand, info_.dtype));
  IXFORM_ASSIGN_OR_RETURN(View broadcast, BroadcastArray(values, info_.domain));
  members_.push_back(std::move(broadcast));
  steps_.push_back({operation, info_.dtype});
  return absl::OkStatus();
}

View Conversion::Finish() && {
  if (steps_.empty()) return Relabel(members_[0], std::move(info_));
  return View(
      std::make_shared<ConvertedSource>(std::move(info_), std::move(members_), std::move(steps_)));
}

absl::StatusOr<View> RemakeConverted(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(SourceInfo info, InfoFromJson(recipe.arguments.at("info")));
  std::vector<Step> steps;
  DataType dtype = recipe.members.at(0).dtype();
  size_t operands = 0;
  for (const Json& entry : recipe.arguments.at("steps")) {
    const auto* name = std::ranges::find(kOperationNames, ToText(entry));
    if (name == std::end(kOperationNames)) {
      IXFORM_ASSIGN_OR_RETURN(const DataType next, DataType::Parse(ToText(entry)));
      IXFORM_RETURN_IF_ERROR(CheckCast(std::exchange(dtype, next), next));
      steps.push_back({std::nullopt, dtype});
      continue;
    }
    const View& operand = recipe.members.at(++operands);
    if (!operand.info().memory || operand.dtype() != dtype ||
        operand.shape() != info.domain.shape())
      return InvalidArgument("operand ", operands, " does not fit the conversion");
    steps.push_back({static_cast<Operation>(name - std::begin(kOperationNames)), dtype});
  }
  if (steps.empty() || dtype != info.dtype) return InvalidArgument("the conversion is damaged");
  return View(std::make_shared<ConvertedSource>(std::move(info), recipe.members, std::move(steps)));
}

}  // namespace internal

absl::StatusOr<View> View::AsType(const DataType& dtype) const {
  if (dtype == this->dtype()) return Select(Ellipsis());
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(auto conversion, internal::Conversion::From(*this, "astype"));
    IXFORM_RETURN_IF_ERROR(conversion.CastTo(dtype));
    conversion.info().attributes.Erase("_Unsigned");
    return std::move(conversion).Finish();
  });
}

absl::StatusOr<View> View::Rescale(const Operand& scale, const Operand& offset,
                                   const std::optional<DataType>& dtype) const {
  using internal::At;
  using internal::Operation;
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(auto conversion, internal::Conversion::From(*this, "rescale"));
    IXFORM_RETURN_IF_ERROR(At(conversion.Apply(Operation::kMultiply, scale), "scale"));
    IXFORM_RETURN_IF_ERROR(At(conversion.Apply(Operation::kAdd, offset), "offset"));
    if (dtype) IXFORM_RETURN_IF_ERROR(conversion.CastTo(*dtype));
    Encoding::EraseMeaningFrom(conversion.info().attributes);
    conversion.info().mixed_packing = false;
    return std::move(conversion).Finish();
  });
}

}  // namespace ixform
