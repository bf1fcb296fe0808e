#include "ixform/transform/index_transform.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::InvalidArgument;
using internal::NameDimension;
using internal::OutOfRange;
using internal::Wide;

absl::Status CheckForm(const OutputMap& map, const IndexDomain& domain) {
  if (map.is_strided() && (map.input_dimension() < 0 || map.input_dimension() >= domain.rank())) {
    return InvalidArgument("there is no input dimension ", map.input_dimension(), " at rank ",
                           domain.rank());
  }
  if (!map.is_array()) return absl::OkStatus();
  const IndexSpan shape = map.array().shape();
  if (map.array().rank() != domain.rank()) {
    return InvalidArgument("the index array has rank ", shape.size(), ", but the domain has rank ",
                           domain.rank());
  }
  for (int d = 0; d < domain.rank(); ++d) {
    if (shape[d] == 1) continue;
    if (!domain[d].limits().is_finite()) {
      return InvalidArgument("the index array varies along ", NameDimension(domain, d),
                             ", whose bounds are implicit or infinite");
    }
    if (shape[d] != domain[d].interval.size()) {
      return InvalidArgument("an index array of shape ", internal::Tuple(shape),
                             " does not broadcast to the domain ", domain.ToString());
    }
  }
  return absl::OkStatus();
}

bool SameMap(const OutputMap& a, const OutputMap& b) {
  if (a.is_constant() && b.is_array()) return SameMap(b, a);
  // An array of one value becomes a constant only if it was stored broadcast.
  if (a.is_array() && b.is_constant()) {
    const IndexInterval range = a.array().FindRange();
    return range.size() == 1 && a.offset() + Wide{a.stride()} * range.inclusive_min() == b.offset();
  }
  if (a.kind() != b.kind()) return false;
  if (a.is_array()) {
    return internal::MappedValuesEqual(a.array(), a.offset(), a.stride(), b.array(), b.offset(),
                                       b.stride());
  }
  return a.offset() == b.offset() && a.stride() == b.stride() &&
         a.input_dimension() == b.input_dimension();
}

bool HasLabels(const IndexDomain& domain) {
  return std::ranges::any_of(domain.dimensions(),
                             [](const Dimension& d) { return !d.label.empty(); });
}

}  // namespace

std::string OutputMap::ToString() const {
  if (is_constant()) return absl::StrCat(offset_);
  return absl::StrCat(offset_ == 0 ? "" : absl::StrCat(offset_, " + "),
                      stride_ == 1 ? "" : absl::StrCat(stride_, " * "),
                      is_array() ? array_.ToString() : absl::StrCat("in[", input_dimension_, "]"));
}

absl::StatusOr<IndexTransform> IndexTransform::Create(IndexDomain domain,
                                                      RankVector<OutputMap> maps) {
  if (maps.size() > kMaxRank) {
    return OutOfRange("output rank ", maps.size(), " is past the limit of ", kMaxRank);
  }
  const bool empty = internal::IsExplicitlyEmpty(domain);
  for (size_t d = 0; d < maps.size(); ++d) {
    IXFORM_RETURN_IF_ERROR(internal::At(CheckForm(maps[d], domain), "output ", d));
    IXFORM_RETURN_IF_ERROR(internal::At(internal::Normalize(maps[d], empty), "output ", d));
  }
  return IndexTransform({}, std::move(domain), std::move(maps));
}

IndexTransform IndexTransform::Identity(IndexDomain domain) {
  IndexTransform identity({}, std::move(domain), {});
  for (int d = 0; d < identity.input_rank(); ++d) identity.maps_.push_back(OutputMap::Strided(d));
  return identity;
}

absl::StatusOr<RankVector<Index>> IndexTransform::operator()(IndexSpan point) const {
  if (point.size() != domain_.dimensions().size()) {
    return InvalidArgument("the point has rank ", point.size(), ", but the domain has rank ",
                           input_rank());
  }
  RankVector<Index> position;
  for (int d = 0; d < input_rank(); ++d) {
    if (!domain_[d].limits().Contains(point[d])) {
      return OutOfRange("index ", point[d], " is outside ", NameDimension(domain_, d),
                        ", which spans ", internal::DescribeBounds(domain_[d]));
    }
    position.push_back(point[d] - domain_[d].interval.inclusive_min());
  }
  RankVector<Index> output;
  for (const OutputMap& map : maps_) {
    const Wide value = internal::Evaluate(map, domain_, position);
    if (!internal::IsFinite(value)) {
      return OutOfRange("output ", output.size(), " overflows the index limits at ",
                        internal::Tuple(point));
    }
    output.push_back(static_cast<Index>(value));
  }
  return output;
}

absl::StatusOr<IndexTransform> IndexTransform::Inverse() const {
  RankVector<Dimension> dimensions;
  RankVector<OutputMap> maps(input_rank());
  for (int out = 0; out < output_rank(); ++out) {
    const OutputMap& map = maps_[out];
    if (map.is_array()) return InvalidArgument("no inverse: output ", out, " is an index array");
    if (map.is_constant()) {
      dimensions.push_back({IndexInterval({}, map.offset(), map.offset() + 1)});
      continue;
    }
    const int d = map.input_dimension();
    if (map.stride() != 1 && map.stride() != -1) {
      return InvalidArgument("no inverse: output ", out, " has stride ", map.stride(), ", not ±1");
    }
    if (maps[d].is_strided()) {
      return InvalidArgument("no inverse: outputs ", maps[d].input_dimension(), " and ", out,
                             " both use input ", NameDimension(domain_, d));
    }
    const Wide offset = -Wide{map.offset()} * map.stride();
    if (!internal::FitsIndex(offset))
      return OutOfRange("no inverse: the offset of output ", out, " overflows");
    maps[d] = OutputMap::Strided(out, static_cast<Index>(offset), map.stride());
    IXFORM_ASSIGN_OR_RETURN(Dimension bounds,
                            internal::Preimage(domain_[d], maps[d].offset(), map.stride()));
    bounds.label = domain_[d].label;
    dimensions.push_back(std::move(bounds));
  }
  for (int d = 0; d < input_rank(); ++d) {
    if (maps[d].is_strided()) continue;
    if (domain_[d].limits().size() != 1) {
      return InvalidArgument("no inverse: no output uses input ", NameDimension(domain_, d),
                             ", which spans ", internal::DescribeBounds(domain_[d]));
    }
    maps[d] = OutputMap::Constant(domain_[d].interval.inclusive_min());
  }
  return IndexTransform({}, IndexDomain({}, std::move(dimensions)), std::move(maps));
}

absl::StatusOr<IndexDomain> IndexTransform::OutputBox() const {
  const IndexInterval none({}, 0, 0);
  RankVector<Dimension> box(maps_.size(), Dimension{none});
  for (size_t d = 0; d < maps_.size() && !domain_.empty(); ++d) {
    IXFORM_ASSIGN_OR_RETURN(box[d].interval, internal::OutputRange(maps_[d], domain_, none));
  }
  return IndexDomain({}, std::move(box));
}

std::string IndexTransform::ToString() const {
  const auto describe = [](std::string* out, const OutputMap& map) { *out += map.ToString(); };
  return absl::StrCat(domain_.ToString(), " -> (", absl::StrJoin(maps_, ", ", describe), ")");
}

size_t IndexTransform::HashMaps() const {
  size_t hash = 0;
  for (const OutputMap& map : maps_) {
    if (map.is_strided()) {
      hash = absl::HashOf(hash, map.offset(), map.stride(), map.input_dimension());
      continue;
    }
    // A constant's array holds 0, so it hashes as an array of its value does.
    for (const Index value :
         map.array().Sample(map.is_array() ? domain_.shape() : RankVector<Index>())) {
      hash = absl::HashOf(hash, internal::MulAdd(map.offset(), map.stride(), value));
    }
  }
  return hash;
}

bool operator==(const IndexTransform& a, const IndexTransform& b) {
  return a.domain_ == b.domain_ && std::ranges::equal(a.maps_, b.maps_, SameMap);
}

absl::StatusOr<IndexTransform> Align(const IndexDomain& source, const IndexDomain& target) {
  const bool by_label = HasLabels(source) && HasLabels(target);
  RankVector<OutputMap> maps(source.rank());
  int unmatched = target.rank();
  for (int d = source.rank() - 1; d >= 0; --d) {
    int match = -1;
    if (by_label && !source[d].label.empty()) {
      match = target.Find(source[d].label).value_or(-1);
    } else {
      do {
        match = --unmatched;
      } while (by_label && match >= 0 && !target[match].label.empty());
    }
    const IndexInterval from = source[d].interval;
    if (match >= 0 && target[match].interval.size() == from.size()) {
      maps[d] =
          OutputMap::Strided(match, from.inclusive_min() - target[match].interval.inclusive_min());
    } else if (from.size() == 1) {
      maps[d] = OutputMap::Constant(from.inclusive_min());
    } else {
      return InvalidArgument("cannot broadcast shape ", internal::Tuple(source.shape()), " to ",
                             internal::Tuple(target.shape()), ": ", NameDimension(source, d),
                             " has no match of size ", from.size());
    }
  }
  return IndexTransform({}, target, std::move(maps));
}

}  // namespace ixform
