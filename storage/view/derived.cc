#include "ixform/storage/view/derived.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool KeepsDimensions(const IndexTransform& transform) {
  if (transform.input_rank() != transform.output_rank()) return false;
  for (int d = 0; d < transform.input_rank(); ++d) {
    if (!transform.maps()[d].DependsOn(d)) return false;
  }
  return true;
}

}  // namespace

// Nested sources are taken apart in a loop, where plain destruction would overflow the stack.
DerivedSource::~DerivedSource() {
  thread_local std::vector<View>* waiting = nullptr;
  if (waiting != nullptr) {
    std::ranges::move(members_, std::back_inserter(*waiting));
    std::ranges::move(recipe_.members, std::back_inserter(*waiting));
    return;
  }
  waiting = &members_;
  recipe_.members.clear();
  while (!members_.empty()) {
    const View last = std::move(members_.back());
    members_.pop_back();
  }
  waiting = nullptr;
}

absl::Status DerivedSource::Read(absl::Span<const Transfer> transfers) const {
  return NoThrow([&]() -> absl::Status {
    Leaves leaves;
    for (const Transfer& transfer : transfers)
      IXFORM_RETURN_IF_ERROR(leaves.Add(*this, Transfer(transfer)));
    return leaves.Read();
  });
}

SourceInfo DeriveInfo(const View& view, std::string format) {
  const SourceInfo& from = view.info();
  SourceInfo info{.domain = view.domain(),
                  .dtype = from.dtype,
                  .format = std::move(format),
                  .fill_value = from.fill_value,
                  .codecs = from.codecs,
                  .attributes = view.attributes(),
                  .mixed_packing = from.mixed_packing,
                  .is_raw = from.is_raw};
  if (from.layout && view.transform() == IndexTransform::Identity(from.domain))
    info.layout = from.layout;
  const std::vector<std::string> names = view.dimension_names();
  const bool keeps_dimensions = KeepsDimensions(view.transform());
  for (size_t d = 0; d < names.size() && !from.dimensions.empty(); ++d)
    info.dimensions.push_back({names[d], keeps_dimensions && from.dimensions[d].is_unlimited});
  if (keeps_dimensions) return info;
  for (const Attribute& attribute : from.attributes) {
    if (attribute.is_bookkeeping) info.attributes.Erase(attribute.name);
  }
  return info;
}

absl::StatusOr<Encoding> FindEncoding(const SourceInfo& info) {
  absl::StatusOr<Encoding> encoding = info.encoding();
  if (encoding.ok() && !info.mixed_packing) return encoding;
  return InvalidArgument(info.mixed_packing ? "the parts of the array are packed differently"
                                            : encoding.status().message(),
                         "; raw() gives the stored numbers");
}

Attributes MeaningIn(Attributes attributes) {
  Attributes others = attributes;
  Encoding::EraseMeaningFrom(others);
  for (const Attribute& other : others) attributes.Erase(other.name);
  return attributes;
}

namespace {

// It serves where no one Encoding holds, as for bands with scales of their own.
std::string FindOtherMeaning(const Attributes& a, const Attributes& b) {
  for (const Attributes* side : {&a, &b}) {
    for (const Attribute& attribute : MeaningIn(*side)) {
      if (!SameJson(a[attribute.name], b[attribute.name])) return attribute.name;
    }
  }
  return "";
}

}  // namespace

absl::Status CheckJoinable(const View& first, const View& other, bool are_variables) {
  const Attributes ours = first.attributes();
  const Attributes theirs = other.attributes();
  const auto differs = [&](std::string_view name, std::string_view way_out) {
    return InvalidArgument("its ", name, " is ", Brief(theirs[name]), ", but that of the first is ",
                           Brief(ours[name]), "; ", way_out);
  };
  constexpr std::string_view kDecodeEach =
      "apply decode_cf() to each to join their values, or raw() to join the stored numbers";
  const absl::StatusOr<Encoding> our_encoding = Encoding::Of(ours, first.dtype());
  const absl::StatusOr<Encoding> their_encoding = Encoding::Of(theirs, other.dtype());
  if (!our_encoding.ok() || !their_encoding.ok()) {
    // Attributes that say nothing clear are kept where they are the same, and so stay unclear.
    const std::string name = FindOtherMeaning(ours, theirs);
    return name.empty() ? absl::OkStatus() : differs(name, kDecodeEach);
  }
  const Encoding& a = *our_encoding;
  const Encoding& b = *their_encoding;
  if (const std::string_view name = a.FindDifference(b);
      !name.empty() && (a.is_encoded() || b.is_encoded()))
    return differs(name, kDecodeEach);
  if (a.units.empty() || b.units.empty()) return absl::OkStatus();
  if (a.has_epoch() && b.has_epoch()) {
    if (a.HasEpochOf(b)) return absl::OkStatus();
    return differs(a.units != b.units ? "units" : "calendar",
                   "open_dataset converts the times of several files");
  }
  if (a.units == b.units || are_variables) return absl::OkStatus();
  return differs("units", "convert one with rescale(), which drops its units");
}

}  // namespace ixform::internal
