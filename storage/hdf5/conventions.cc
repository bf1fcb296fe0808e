#include "ixform/storage/hdf5/conventions.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/links.h"
#include "ixform/storage/hdf5/types.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

bool IsScale(const Json& kind) { return ToText(kind) == "DIMENSION_SCALE"; }

// The dataset that stands for a dimension without a coordinate variable has this NAME.
bool IsPlaceholder(const Json& name) {
  return ToText(name).starts_with("This is a netCDF dimension but not a netCDF variable");
}

std::string LastName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// The groups whose dimensions an object can use, from the root down.
std::vector<std::string> Ancestors(const std::string& path) {
  std::vector<std::string> groups = {"/"};
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1))
    groups.push_back(path.substr(0, end));
  return groups;
}

haddr_t AddressOf(hid_t object) {
  H5O_info2_t info;
  haddr_t address = HADDR_UNDEF;
  if (H5Oget_info3(object, &info, H5O_INFO_BASIC) >= 0)
    H5VLnative_token_to_addr(object, info.token, &address);
  return address;
}

Id OpenAt(hid_t file, haddr_t address) {
  return Id(H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &address));
}

// The last scale that is attached to each dimension, by which netCDF names it, or HADDR_UNDEF.
std::vector<haddr_t> AttachedScales(hid_t dataset, int rank) {
  std::vector<haddr_t> scales(rank, HADDR_UNDEF);
  if (H5Aexists(dataset, "DIMENSION_LIST") <= 0) return scales;
  const Id attribute(H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT));
  const Id space(H5Aget_space(*attribute));
  const Id type(H5Tvlen_create(H5T_STD_REF_OBJ));
  std::vector<hvl_t> lists(rank);
  if (H5Sget_simple_extent_npoints(*space) != rank || H5Aread(*attribute, *type, lists.data()) < 0)
    return scales;
  for (int d = 0; d < rank; ++d) {
    if (lists[d].len == 0) continue;
    scales[d] = Load<hobj_ref_t>(static_cast<const hobj_ref_t*>(lists[d].p) + lists[d].len - 1);
  }
  H5Treclaim(*type, *space, H5P_DEFAULT, lists.data());
  return scales;
}

// H5Rget_name searches the whole file, so it is the last resort.
absl::StatusOr<std::string> NameOf(Snapshot& file, haddr_t scale, const std::string& user) {
  auto& known = file.dimensions().names;
  const std::vector<std::string> groups = Ancestors(user);
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    if (!known.contains(*group)) {
      IXFORM_ASSIGN_OR_RETURN(const std::vector<Link> links,
                              ListLinks(*Id(H5Gopen2(file.id(), group->c_str(), H5P_DEFAULT))));
      auto& names = known[*group];
      for (const Link& link : links) names.emplace(link.address, link.name);
    }
    if (const auto found = known[*group].find(scale); found != known[*group].end())
      return found->second;
  }
  return known["/"][scale] = LastName(GetName([&](char* out, size_t size) {
           return H5Rget_name(file.id(), H5R_OBJECT, &scale, out, size);
         }));
}

// The scale that has this _Netcdf4Dimid. Old files leave it out where it is the scale's position.
absl::StatusOr<haddr_t> FindNumbered(Snapshot& file, Index number, const std::string& user) {
  auto& known = file.dimensions().numbered;
  Index position = 0;
  for (const std::string& path : Ancestors(user)) {
    if (!known.contains(path)) {
      const Id group(H5Gopen2(file.id(), path.c_str(), H5P_DEFAULT));
      IXFORM_ASSIGN_OR_RETURN(const std::vector<Link> links, ListLinks(*group));
      auto& scales = known[path];
      for (const auto& [name, address] : links) {
        if (address == HADDR_UNDEF || !IsScale(ReadAttribute(*group, name.c_str(), "CLASS")))
          continue;
        const std::optional<Wide> id =
            ToInteger(ReadAttribute(*group, name.c_str(), "_Netcdf4Dimid"));
        scales.emplace(static_cast<Index>(id.value_or(position + std::ssize(scales))), address);
      }
    }
    if (const auto found = known[path].find(number); found != known[path].end())
      return found->second;
    position += std::ssize(known[path]);
  }
  return HADDR_UNDEF;
}

struct Extent {
  explicit Extent(hid_t dataset)
      : rank(H5Sget_simple_extent_dims(*Id(H5Dget_space(dataset)), sizes, limits)) {}

  bool IsUnlimited(int d) const { return d >= 0 && d < rank && limits[d] == H5S_UNLIMITED; }
  Index Size(int d) const {
    return static_cast<Index>(std::min<hsize_t>(sizes[d], kMaxFiniteIndex));
  }

  hsize_t sizes[H5S_MAX_RANK];
  hsize_t limits[H5S_MAX_RANK];
  int rank;
};

// One entry of a scale's REFERENCE_LIST.
struct ScaleUser {
  hobj_ref_t dataset;
  int dimension;
};

std::vector<ScaleUser> UsersOf(hid_t scale) {
  if (H5Aexists(scale, "REFERENCE_LIST") <= 0) return {};
  const Id attribute(H5Aopen(scale, "REFERENCE_LIST", H5P_DEFAULT));
  const Id type(H5Tcreate(H5T_COMPOUND, sizeof(ScaleUser)));
  H5Tinsert(*type, "dataset", offsetof(ScaleUser, dataset), H5T_STD_REF_OBJ);
  H5Tinsert(*type, "dimension", offsetof(ScaleUser, dimension), H5T_NATIVE_INT);
  std::vector<ScaleUser> users(
      std::max<hssize_t>(0, H5Sget_simple_extent_npoints(*Id(H5Aget_space(*attribute)))));
  if (users.empty() || H5Aread(*attribute, *type, users.data()) < 0) return {};
  return users;
}

// An unlimited dimension of netCDF is as long as its longest variable.
Index MeasureUnlimited(Snapshot& file, haddr_t address) {
  const Id scale = OpenAt(file.id(), address);
  const Extent own(*scale);
  if (!own.IsUnlimited(0)) return 0;
  const bool is_placeholder = IsPlaceholder(ReadAttribute(*scale, ".", "NAME"));
  Index length = is_placeholder ? 0 : own.Size(0);
  for (const ScaleUser& user : UsersOf(*scale)) {
    const Extent extent(*OpenAt(file.id(), user.dataset));
    if (extent.IsUnlimited(user.dimension)) length = std::max(length, extent.Size(user.dimension));
  }
  return length;
}

// Measuring opens every variable along the dimension. A program may come back to more files than
// stay open, so the lengths in a version of a local file outlast its snapshot.
Index UnlimitedLength(Snapshot& file, haddr_t address) {
  static auto* const lasting = new LruCache<const Index, NoMutex>(Index{1} << 14);
  const auto [known, is_new] = file.dimensions().lengths.try_emplace(address, 0);
  Index& length = known->second;
  if (!is_new) return length;
  if (!file.is_local() || file.version().empty()) return length = MeasureUnlimited(file, address);
  std::string key = absl::StrCat(file.version(), " ", address);
  if (const std::shared_ptr<const Index> found = lasting->Find(key)) return length = *found;
  length = MeasureUnlimited(file, address);
  if (!file.has_failed_read())
    lasting->Put(std::move(key), std::make_shared<const Index>(length), 1);
  return length;
}

// In plain HDF5, datasets that share a scale keep their own lengths.
bool SharesLength(Snapshot& file, haddr_t address, const Json& attributes) {
  if (IsPlaceholder(Member(attributes, "NAME"))) return false;
  if (IsNetcdfFile(file.id()) || attributes.contains(Encoding::kFillName)) return true;
  const Id scale = OpenAt(file.id(), address);
  return H5Aexists(*scale, "_Netcdf4Dimid") > 0 ||
         IsPlaceholder(ReadAttribute(*scale, ".", "NAME"));
}

// netCDF keeps a type under its name, in the variable's group or in one above.
std::string NameOfType(hid_t file, hid_t type, const std::string& user) {
  const std::vector<std::string> groups = Ancestors(user);
  for (auto path = groups.rbegin(); path != groups.rend(); ++path) {
    const Id group(H5Gopen2(file, path->c_str(), H5P_DEFAULT));
    for (const Link& link : ListLinks(*group).value_or(std::vector<Link>())) {
      if (IsNamedType(*group, link) &&
          H5Tequal(*Id(H5Topen2(*group, link.name.c_str(), H5P_DEFAULT)), type) > 0) {
        return link.name;
      }
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<Dimensions> ReadDimensions(Snapshot& file, hid_t dataset, const std::string& path,
                                          const Json& attributes, IndexSpan shape) {
  const int rank = static_cast<int>(shape.size());
  Dimensions out{.shape = {shape.begin(), shape.end()}};
  for (const Json& label : Member(attributes, "DIMENSION_LABELS"))
    out.names.push_back(ToText(label));
  out.names.resize(rank);
  std::vector<haddr_t> scales = AttachedScales(dataset, rank);
  // A label would part the variable from its coordinate.
  for (int d = 0; d < rank; ++d) {
    if (scales[d] != HADDR_UNDEF) out.names[d].clear();
  }
  if (rank > 0 && scales[0] == HADDR_UNDEF && IsScale(Member(attributes, "CLASS"))) {
    scales[0] = AddressOf(dataset);
    if (out.names[0].empty()) out.names[0] = LastName(path);
  }
  // A scale can have no scales, so netCDF also lists the dimensions by number.
  const Json& numbers = Member(attributes, "_Netcdf4Coordinates");
  const Extent extent(dataset);
  for (int d = 0; d < rank; ++d) {
    if (scales[d] == HADDR_UNDEF && numbers.is_array() && std::ssize(numbers) == rank) {
      const auto number = static_cast<Index>(ToInteger(numbers[d]).value_or(-1));
      IXFORM_ASSIGN_OR_RETURN(scales[d], FindNumbered(file, number, path));
    }
    if (scales[d] == HADDR_UNDEF) continue;
    if (out.names[d].empty()) {
      IXFORM_ASSIGN_OR_RETURN(out.names[d], NameOf(file, scales[d], path));
    }
    if (!extent.IsUnlimited(d)) continue;
    out.unlimited.push_back(out.names[d]);
    if (SharesLength(file, scales[d], attributes))
      out.shape[d] = std::max(shape[d], UnlimitedLength(file, scales[d]));
  }
  return out;
}

std::optional<Attribute> ReadEnumeration(hid_t file, hid_t dataset, const std::string& path) {
  const Id type(H5Dget_type(dataset));
  if (H5Tget_class(*type) != H5T_ENUM) return std::nullopt;
  const Id base(H5Tget_super(*type));
  const bool is_signed = H5Tget_sign(*base) == H5T_SGN_2;
  Json members = Json::array();
  for (int i = 0; i < H5Tget_nmembers(*type); ++i) {
    std::vector<std::byte> value(std::max(H5Tget_size(*base), sizeof(int64_t)));
    if (H5Tget_member_value(*type, i, value.data()) < 0 ||
        H5Tconvert(*base, is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64, 1, value.data(),
                   nullptr, H5P_DEFAULT) < 0) {
      return std::nullopt;
    }
    members.push_back(
        Json::array({NameOfMember(*type, i), is_signed ? Json(Load<int64_t>(value.data()))
                                                       : Json(Load<uint64_t>(value.data()))}));
  }
  const std::string name = IsNetcdfFile(file) ? NameOfType(file, *type, path) : "";
  return Attribute{.name = "_Enumeration",
                   .value = {{"name", name}, {"members", std::move(members)}},
                   .stored = std::make_optional<Json>(nullptr),
                   .is_bookkeeping = true};
}

absl::StatusOr<std::vector<std::string>> ListNetcdfMembers(hid_t group) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Link> links, ListLinks(group));
  std::vector<std::string> names;
  for (const Link& link : links) {
    if (IsNamedType(group, link)) continue;
    if (link.address != HADDR_UNDEF &&
        IsPlaceholder(ReadAttribute(group, link.name.c_str(), "NAME"))) {
      continue;
    }
    names.emplace_back(absl::StripPrefix(link.name, kNonCoordinatePrefix));
  }
  return names;
}

std::string NetcdfFill(const DataType& dtype, const Json& attributes, const std::string& stored) {
  const Json& listed = Member(attributes, "_FillValue");
  const Json& given = listed.is_array() ? listed[0] : listed;
  if (dtype.is_variable_length()) return ToText(given);
  if (!stored.empty()) return stored;
  // A variable that is written without prefilling has no fill value in HDF5.
  std::string fill(dtype.item_size(), '\0');
  std::byte* const element = AsMutableBytes(fill).data();
  if (IsReal(dtype)) StoreReal(dtype, ToReal(given).value_or(9.9692099683868690e+36), element);
  if (IsInteger(dtype)) {
    const Wide count = Wide{1} << (8 * dtype.item_size());
    const Wide margin = dtype.item_size() == 8 ? 2 : 1;
    const Wide usual = dtype.kind() == Kind::kInt ? margin - count / 2 : count - margin;
    StoreInteger(dtype, ToInteger(given).value_or(usual), element);
  }
  return fill;
}

}  // namespace ixform::internal::hdf5
