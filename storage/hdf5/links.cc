#include "ixform/storage/hdf5/links.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_split.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

void PushFront(std::string_view path, std::deque<std::string>& names) {
  std::vector<std::string> parts = absl::StrSplit(path, '/', absl::SkipEmpty());
  std::erase(parts, ".");
  names.insert(names.begin(), parts.begin(), parts.end());
}

}  // namespace

std::string TidyPath(std::string_view path) {
  std::string tidy;
  for (const std::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty()))
    absl::StrAppend(&tidy, "/", part);
  return tidy;
}

absl::StatusOr<Target> FollowPath(hid_t file, std::string_view path) {
  std::deque<std::string> names;
  PushFront(path, names);
  std::string group;
  for (int soft_links = 0; !names.empty();) {
    std::string next = absl::StrCat(group, "/", kNonCoordinatePrefix, names.front());
    if (H5Lexists(file, next.c_str(), H5P_DEFAULT) <= 0)
      next = absl::StrCat(group, "/", names.front());
    names.pop_front();
    H5L_info2_t link;
    if (H5Lget_info2(file, next.c_str(), &link, H5P_DEFAULT) < 0) return LastError("open it");
    if (link.type == H5L_TYPE_HARD) {
      group = std::move(next);
      continue;
    }
    std::string value(link.u.val_size, '\0');
    if (H5Lget_val(file, next.c_str(), value.data(), value.size(), H5P_DEFAULT) < 0)
      return LastError("read a link");
    if (link.type == H5L_TYPE_SOFT) {
      if (++soft_links > kMaxLinkDepth)
        return DataLoss("it lies behind more than ", kMaxLinkDepth, " links, perhaps in a cycle");
      if (value.starts_with('/')) group.clear();
      PushFront(value.substr(0, value.find('\0')), names);
      continue;
    }
    const char* other_file = nullptr;
    const char* other_path = nullptr;
    if (H5Lunpack_elink_val(value.data(), value.size(), nullptr, &other_file, &other_path) < 0)
      return LastError("read a link");
    return Target{other_file, TidyPath(absl::StrCat(other_path, "/", absl::StrJoin(names, "/")))};
  }
  return Target{"", std::move(group)};
}

absl::StatusOr<std::vector<Link>> ListLinks(hid_t group) {
  using Ordered = std::vector<std::pair<int64_t, Link>>;
  const auto collect = [](hid_t parent, const char* name, const H5L_info2_t* info,
                          void* out) -> herr_t {
    haddr_t address = HADDR_UNDEF;
    if (info->type == H5L_TYPE_HARD) H5VLnative_token_to_addr(parent, info->u.token, &address);
    const auto add = [&] {
      static_cast<Ordered*>(out)->emplace_back(info->corder_valid ? info->corder : 0,
                                               Link{name, address});
      return absl::OkStatus();
    };
    return NoThrow(add).ok() ? H5_ITER_CONT : H5_ITER_ERROR;
  };
  Ordered ordered;
  if (H5Literate2(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &ordered) < 0)
    return LastError("list the group");
  std::ranges::stable_sort(ordered, {}, &Ordered::value_type::first);
  std::vector<Link> links;
  links.reserve(ordered.size());
  for (auto& [order, link] : ordered) links.push_back(std::move(link));
  return links;
}

bool IsNamedType(hid_t group, const Link& link) {
  H5O_info2_t object;
  return link.address != HADDR_UNDEF &&
         H5Oget_info_by_name3(group, link.name.c_str(), &object, H5O_INFO_BASIC, H5P_DEFAULT) >=
             0 &&
         object.type == H5O_TYPE_NAMED_DATATYPE;
}

}  // namespace ixform::internal::hdf5
