// The view that turns codes into the values of their categories.

#include <cstring>

#include "ixform/storage/dataset/sparse_tables.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

class LookUpSource : public Source {
 public:
  LookUpSource(View codes, Array table, View table_view, bool allows_missing)
      : codes_(std::move(codes)),
        table_(std::move(table)),
        table_view_(std::move(table_view)),
        allows_missing_(allows_missing),
        info_{.domain = codes_.domain(),
              .dtype = table_.dtype(),
              .format = std::string(kLookUpKind),
              .read_only_reason = "the values of categories are computed from their codes"} {}

  const SourceInfo& info() const override { return info_; }
  absl::Span<const View> members() const override { return {&codes_, 1}; }
  int concurrency() const override { return codes_.source()->concurrency(); }

  Recipe Describe(absl::Span<const size_t> /*needed*/) const override {
    return {std::string(kLookUpKind), {{"allows_missing", allows_missing_}}, {codes_, table_view_}};
  }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    std::vector<View> wanted;
    for (const Transfer& transfer : transfers) {
      IXFORM_ASSIGN_OR_RETURN(View codes, codes_.Apply(transfer.source));
      wanted.push_back(std::move(codes));
    }
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Array> codes, ReadBatch(wanted));
    for (size_t i = 0; i < transfers.size(); ++i) {
      IXFORM_ASSIGN_OR_RETURN(const Array values, Translate(codes[i]));
      IXFORM_RETURN_IF_ERROR(Deliver(values, transfers[i]));
    }
    return absl::OkStatus();
  }

 private:
  // Text in the result still points into the table.
  absl::StatusOr<Array> Translate(const Array& codes) const {
    IXFORM_ASSIGN_OR_RETURN(Array values, Array::Allocate(table_.dtype(), codes.shape()));
    const Index categories = table_.num_elements() - 1;
    const Index size = table_.dtype().item_size();
    for (Index i = 0, count = codes.num_elements(); i < count; ++i) {
      const Wide code = LoadInteger(codes.dtype(), codes.data() + i * codes.dtype().item_size());
      if (code < -1 || code >= categories) {
        return DataLoss(codes_.info().location, ": a code is outside the ", categories,
                        " categories");
      }
      if (code == -1 && !allows_missing_) {
        return DataLoss("a category is missing, which ", table_.dtype().name(),
                        " cannot show; read the codes instead");
      }
      const Index entry = code == -1 ? categories : static_cast<Index>(code);
      std::memcpy(values.data() + i * size, table_.data() + entry * size, size);
    }
    return values;
  }

  const View codes_;
  const Array table_;
  const View table_view_;
  const bool allows_missing_;
  const SourceInfo info_;
};

}  // namespace

absl::StatusOr<View> LookUp(const View& codes, const Array& table, bool allows_missing) {
  if (!IsInteger(codes.dtype()) || table.shape().size() != 1 || table.num_elements() == 0) {
    return InvalidArgument("the codes are not integers, or the categories are not a list");
  }
  IXFORM_ASSIGN_OR_RETURN(View from_zero, codes.Select(Ellipsis()));
  IXFORM_ASSIGN_OR_RETURN(View table_view, FromArray(table));
  return View(std::make_shared<LookUpSource>(std::move(from_zero), table, std::move(table_view),
                                             allows_missing));
}

absl::StatusOr<View> RemakeLookUp(const Recipe& recipe) {
  if (recipe.members.size() != 2) return InvalidArgument("it needs codes and categories");
  IXFORM_ASSIGN_OR_RETURN(const Array table, recipe.members[1].Read());
  return LookUp(recipe.members[0], table, recipe.arguments.at("allows_missing").get<bool>());
}

absl::Status Deliver(const Array& values, const Transfer& transfer) {
  return Transfer{FromOrigin(transfer.source.domain()), transfer.memory}.CopyFrom(values.ref());
}

}  // namespace ixform::internal::csr
