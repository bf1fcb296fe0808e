// ImageJ's hyperstacks, whose description is lines such as "slices=40".

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/tiff/image.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

class ImageJSettings {
 public:
  explicit ImageJSettings(std::string_view description) {
    for (const std::string_view line : absl::StrSplit(description, '\n')) {
      const std::pair<std::string_view, std::string_view> parts =
          absl::StrSplit(line, absl::MaxSplits('=', 1));
      values_[absl::StripAsciiWhitespace(parts.first)] = absl::StripAsciiWhitespace(parts.second);
    }
  }

  std::string_view Text(std::string_view name, std::string_view fallback = "") const {
    const auto found = values_.find(name);
    return found == values_.end() ? fallback : found->second;
  }

  // 0 if it is no count.
  Index Count(std::string_view name) const {
    int32_t count = 0;
    return absl::SimpleAtoi(Text(name, "1"), &count) ? std::max(count, 0) : 0;
  }

  double Real(std::string_view name) const {
    double value = 0;
    return absl::SimpleAtod(Text(name), &value) ? value : 0;
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

absl::Status DescribeCalibration(const ImageQuery& query, const ImageJSettings& settings,
                                 Spacings& spacings) {
  const std::string_view unit = settings.Text("unit");
  const auto add = [&](const std::string& label, double step, std::string_view symbol) {
    if (step > 0)
      spacings[label] = {step, 0 - settings.Real(label + "origin") * step, UnitName(symbol)};
  };
  add("z", std::abs(settings.Real("spacing")), settings.Text("zunit", unit));
  add("t", settings.Real("finterval"), settings.Text("tunit", "s"));
  if (unit.empty()) return absl::OkStatus();
  for (const auto& [label, tag] : {std::pair("x", Tag::kXResolution), {"y", Tag::kYResolution}}) {
    IXFORM_ASSIGN_OR_RETURN(const std::vector<double> density,
                            query.first_page.directory.Find(tag).Reals(query.file.metadata()));
    if (!density.empty() && density[0] > 0)
      add(label, 1 / density[0], settings.Text(absl::StrCat(label, "unit"), unit));
  }
  // Then y counts upward from its origin, which by default is the last row.
  if (const auto y = spacings.find("y");
      y != spacings.end() && settings.Text("inverty") == "true") {
    const auto last_row = static_cast<double>(query.first_page.layout.shape[kRow] - 1);
    const double origin = settings.Real("yorigin");
    y->second.origin = (origin != 0 ? origin : last_row) * y->second.step;
    y->second.step = -y->second.step;
  }
  return absl::OkStatus();
}

}  // namespace

FoundImage FindImageJImage(const ImageQuery& query) {
  const TiffFile& file = query.file;
  const Page& key = query.first_page;
  const ImageJSettings settings(query.description);
  std::map<char, Index> sizes = {{'c', settings.Count("channels")},
                                 {'z', settings.Count("slices")},
                                 {'t', settings.Count("frames")}};
  const Index images = settings.Count("images");
  if (images == 0 || sizes['c'] == 0 || sizes['z'] == 0 || sizes['t'] == 0 || key.is_empty())
    return std::nullopt;
  // Bio-Formats counts the samples of a page as channels.
  const bool has_planar_channels = sizes['c'] > 1 && sizes['c'] == key.layout.shape[kSeparate];
  if (has_planar_channels ||
      (sizes['c'] == key.layout.shape[kInterleaved] && images == sizes['z'] * sizes['t'])) {
    sizes['c'] = 1;
  }

  std::string axes = absl::AsciiStrToLower(settings.Text("order"));
  if (!std::ranges::is_permutation(axes, std::string_view("czt"))) axes = "czt";
  axes += 'i';
  std::ranges::reverse(axes);
  sizes['i'] = 1;
  if (sizes['c'] == 1 && sizes['z'] == 1 && sizes['t'] == 1) {
    IXFORM_ASSIGN_OR_RETURN(sizes['i'], file.CountPages());
  }
  std::vector<Index> shape;
  for (const char axis : axes) shape.push_back(sizes[axis]);
  const size_t first_of_page = axes.size();
  AppendPageAxes(key.layout, shape, axes);
  if (key.layout.shape[kSeparate] > 1 && sizes['c'] == 1) axes[first_of_page] = 'c';
  std::optional<Level> level = Level::Fit(key, shape, axes, FromPage(0));
  if (!level) return std::nullopt;
  level->Squeeze();

  // Past 4 GB, only the first page has a directory.
  const Index planes = level->CountPlanes();
  IXFORM_ASSIGN_OR_RETURN(PlaneLocator contiguous, FindContiguous(file, key, 0, planes));
  Index absent = 0;
  if (contiguous) {
    level->locate = std::move(contiguous);
  } else if (key.layout.compression != kUncompressed || MayLackPages(file, key, planes)) {
    IXFORM_ASSIGN_OR_RETURN(const Index pages, file.CountPages());
    absent = std::max<Index>(planes - pages, 0);
  }
  Image image;
  if (absent > 0) {
    // As in tifffile, only the last index of the outermost axis may be unfinished.
    if (absent >= planes / level->shape[0]) return std::nullopt;
    level->locate = [](Index plane) { return PlaneAddress{.page = plane, .may_be_absent = true}; };
    image.notes.push_back(NoteOfAbsent(absent));
  }
  if (query.number > 0) return NoSuchImage(query.number, 1);
  image.levels.push_back(*std::move(level));
  IXFORM_RETURN_IF_ERROR(DescribeCalibration(query, settings, image.spacings));
  return image;
}

}  // namespace ixform::internal::tiff
