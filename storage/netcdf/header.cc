#include "ixform/storage/netcdf/header.h"

#include <algorithm>
#include <numeric>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::netcdf {
namespace {

// The byte after "CDF".
constexpr char kClassic = 1;
constexpr char kLongOffsets = 2;
constexpr char kLongCounts = 5;

// What a list starts with, unless it is empty.
constexpr Index kDimensionsTag = 10;
constexpr Index kVariablesTag = 11;
constexpr Index kAttributesTag = 12;

// By their numbers, from 1.
constexpr std::string_view kTypes[] = {"i1", "S1", "i2", "i4", "f4", "f8",
                                       "u1", "u2", "u4", "i8", "u8"};

Wide Padded(Wide size) { return CeilDiv<Wide>(size, 4) * 4; }

class Parser {
 public:
  explicit Parser(const Handle& file) : file_(file) {}

  absl::StatusOr<Header> Parse() && {
    IXFORM_ASSIGN_OR_RETURN(const std::string signature, Take(4));
    count_size_ = signature[3] == kLongCounts ? 8 : 4;
    offset_size_ = signature[3] == kClassic ? 4 : 8;
    IXFORM_ASSIGN_OR_RETURN(const Wide records, TakeUnsigned(count_size_));
    IXFORM_RETURN_IF_ERROR(TakeDimensions());
    IXFORM_ASSIGN_OR_RETURN(header_.attributes, TakeAttributes());
    IXFORM_ASSIGN_OR_RETURN(const Index count, TakeListStart(kVariablesTag));
    for (Index i = 0; i < count; ++i) {
      Variable& variable = header_.variables.emplace_back();
      IXFORM_ASSIGN_OR_RETURN(variable.name, TakeName());
      IXFORM_RETURN_IF_ERROR(At(TakeVariable(variable), "variable \"", variable.name, "\""));
    }
    IXFORM_RETURN_IF_ERROR(PlaceRecords(records));
    header_.by_name.resize(count);
    std::iota(header_.by_name.begin(), header_.by_name.end(), 0);
    std::ranges::stable_sort(header_.by_name, {}, [&](size_t i) -> std::string_view {
      return header_.variables[i].name;
    });
    header_.size = position_;
    return std::move(header_);
  }

 private:
  // Skips the padding after them too.
  absl::StatusOr<std::string> Take(Wide size) {
    const Wide end = position_ + Padded(size);
    if (end > file_.size()) return DataLoss("the header is damaged or cut short");
    if (end > kMaxMetadataBytes)
      return InvalidArgument("the header is past the limit of ", kMaxMetadataBytes, " bytes");
    if (const Index held = std::ssize(bytes_); end > held) {
      // Each read may be a round trip, so they grow quickly.
      const Index wanted = std::max({static_cast<Index>(end), 8 * held, kFirstRead.size});
      bytes_.resize(std::min({wanted, file_.size(), kMaxMetadataBytes}));
      IXFORM_RETURN_IF_ERROR(file_.Read({{held, AsMutableBytes(bytes_).subspan(held)}}));
    }
    return bytes_.substr(std::exchange(position_, static_cast<Index>(end)),
                         static_cast<size_t>(size));
  }

  absl::StatusOr<Wide> TakeUnsigned(int size) {
    IXFORM_ASSIGN_OR_RETURN(const std::string digits, Take(size));
    uint64_t number = 0;
    for (const char digit : digits) number = number << 8 | static_cast<uint8_t>(digit);
    return Wide{number};
  }

  absl::StatusOr<Index> TakeSize(int size) {
    IXFORM_ASSIGN_OR_RETURN(const Wide number, TakeUnsigned(size));
    if (!IsFinite(number)) return DataLoss("the header holds a size past ", kMaxFiniteIndex);
    return static_cast<Index>(number);
  }

  absl::StatusOr<std::string> TakeName() {
    IXFORM_ASSIGN_OR_RETURN(const Index size, TakeSize(count_size_));
    IXFORM_ASSIGN_OR_RETURN(std::string name, Take(size));
    // Some writers count a terminator.
    name.resize(std::min(name.find('\0'), name.size()));
    return name;
  }

  absl::StatusOr<DataType> TakeType() {
    IXFORM_ASSIGN_OR_RETURN(const Index number, TakeSize(4));
    if (number < 1 || number > std::ssize(kTypes))
      return DataLoss("the header names the type ", number, ", which does not exist");
    return DataType::Parse(kTypes[number - 1]);
  }

  absl::StatusOr<Index> TakeListStart(Index tag) {
    IXFORM_ASSIGN_OR_RETURN(const Index found, TakeSize(4));
    IXFORM_ASSIGN_OR_RETURN(const Index count, TakeSize(count_size_));
    if (found != tag && (found != 0 || count != 0)) return DataLoss("the header is damaged");
    if (count > kMaxHeaderEntries - entries_) {
      return InvalidArgument("the header is past the limit of ", kMaxHeaderEntries,
                             " dimensions, variables and attributes");
    }
    entries_ += count;
    return count;
  }

  absl::Status TakeDimensions() {
    IXFORM_ASSIGN_OR_RETURN(const Index count, TakeListStart(kDimensionsTag));
    for (Index i = 0; i < count; ++i) {
      IXFORM_ASSIGN_OR_RETURN(header_.dimensions.emplace_back(), TakeName());
      IXFORM_ASSIGN_OR_RETURN(lengths_.emplace_back(), TakeSize(count_size_));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<StoredAttribute>> TakeAttributes() {
    IXFORM_ASSIGN_OR_RETURN(const Index count, TakeListStart(kAttributesTag));
    std::vector<StoredAttribute> attributes;
    for (Index i = 0; i < count; ++i) {
      StoredAttribute& attribute = attributes.emplace_back();
      IXFORM_ASSIGN_OR_RETURN(attribute.name, TakeName());
      IXFORM_ASSIGN_OR_RETURN(attribute.dtype, TakeType());
      IXFORM_ASSIGN_OR_RETURN(const Index length, TakeSize(count_size_));
      IXFORM_ASSIGN_OR_RETURN(attribute.bytes, Take(Wide{length} * attribute.dtype.item_size()));
    }
    return attributes;
  }

  absl::Status TakeVariable(Variable& variable) {
    constexpr Index kMostDimensions = 1024;  // The format's own limit.
    IXFORM_ASSIGN_OR_RETURN(const Index rank, TakeSize(count_size_));
    if (rank > kMostDimensions) return DataLoss("it has ", rank, " dimensions");
    for (Index d = 0; d < rank; ++d) {
      IXFORM_ASSIGN_OR_RETURN(const Index dimension, TakeSize(count_size_));
      if (dimension >= std::ssize(lengths_))
        return DataLoss("it has a dimension that the file lacks");
      if (d > 0 && lengths_[dimension] == 0)
        return DataLoss("its unlimited dimension is not the first");
      variable.dimensions.push_back(dimension);
      variable.shape.push_back(lengths_[dimension]);
    }
    IXFORM_ASSIGN_OR_RETURN(variable.attributes, TakeAttributes());
    IXFORM_ASSIGN_OR_RETURN(variable.dtype, TakeType());
    // The stored size is redundant, and wrong for a variable of more than 4 GiB.
    IXFORM_RETURN_IF_ERROR(Take(count_size_).status());
    IXFORM_ASSIGN_OR_RETURN(variable.offset, TakeSize(offset_size_));
    return absl::OkStatus();
  }

  // Gives the unlimited dimension, whose stored length is 0, its real one.
  absl::Status PlaceRecords(Wide records) {
    std::vector<Variable*> sharing;
    Wide record_size = 0;
    for (Variable& variable : header_.variables) {
      if (variable.shape.empty() || variable.shape[0] != 0) continue;
      variable.record_size = 1;
      record_size += Padded(variable.slab_size());
      sharing.push_back(&variable);
    }
    // A lone variable's records are not padded.
    if (sharing.size() == 1) record_size = sharing[0]->slab_size();
    if (!IsFinite(record_size)) return DataLoss("a record is larger than any file");
    // A writer that streams leaves the count as all ones.
    if (records + 1 == Wide{1} << 8 * count_size_ && !sharing.empty())
      records = std::max<Index>(file_.size() - sharing[0]->offset, 0) / record_size;
    if (!IsFinite(records) && !sharing.empty())
      return DataLoss("the header holds a size past ", kMaxFiniteIndex);
    for (Variable* variable : sharing) {
      variable->record_size = static_cast<Index>(record_size);
      variable->shape[0] = static_cast<Index>(records);
    }
    for (const Variable& variable : header_.variables) {
      const Wide size = variable.record_size != 0 ? records * record_size : variable.slab_size();
      if (!IsFinite(variable.offset + size) || (size > 0 && variable.offset < position_))
        return DataLoss("the variable \"", variable.name, "\" lies where no data can");
    }
    return absl::OkStatus();
  }

  const Handle& file_;
  std::string bytes_;  // From the start of the file.
  Index position_ = 0;
  int count_size_ = 4;
  int offset_size_ = 4;
  Index entries_ = 0;
  std::vector<Index> lengths_;  // Of the dimensions.
  Header header_;
};

}  // namespace

Index Variable::slab_size() const {
  return SaturatingProduct(IndexSpan(shape).subspan(record_size != 0 ? 1 : 0), dtype.item_size());
}

const Variable* Header::Find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(
      by_name, name, {}, [&](size_t i) -> std::string_view { return variables[i].name; });
  return found != by_name.end() && variables[*found].name == name ? &variables[*found] : nullptr;
}

bool HasSignature(const Handle& file) {
  std::string seen(4, '\0');
  return file.size() >= 4 && file.Read({{0, AsMutableBytes(seen)}}).ok() &&
         seen.starts_with("CDF") &&
         (seen[3] == kClassic || seen[3] == kLongOffsets || seen[3] == kLongCounts);
}

absl::StatusOr<Header> ReadHeader(const Handle& file) {
  if (!HasSignature(file)) return DataLoss("it is not a netCDF-3 file");
  return Parser(file).Parse();
}

}  // namespace ixform::internal::netcdf
