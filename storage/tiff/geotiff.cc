// Where a GeoTIFF lies, and what GDAL says that its numbers stand for.

#include <algorithm>
#include <cmath>
#include <map>
#include <pugixml.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/encoding.h"
#include "ixform/storage/tiff/image.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// The GeoKeys that are used here, from OGC 19-008.
constexpr Index kModelType = 1024;
constexpr Index kRasterType = 1025;
constexpr Index kGeodeticCrs = 2048;
constexpr Index kProjectedCrs = 3072;
constexpr Index kLinearUnits = 3076;
constexpr Index kUserDefined = 32767;

// Those whose value is one short number.
absl::StatusOr<std::map<Index, Index>> ReadGeoKeys(const Handle& file, const Directory& directory) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> list,
                          directory.Find(Tag::kGeoKeys).Integers(file));
  std::map<Index, Index> keys;
  for (size_t at = 4; at + 4 <= list.size(); at += 4) {
    if (list[at + 1] == 0) keys[list[at]] = list[at + 3];
  }
  return keys;
}

// In GDAL's order: x = t[0] + column * t[1] + row * t[2], and y likewise. Empty if there is none.
absl::StatusOr<std::vector<double>> ReadGeoTransform(const Handle& file,
                                                     const Directory& directory) {
  IXFORM_ASSIGN_OR_RETURN(const auto scale, directory.Find(Tag::kModelPixelScale).Reals(file));
  IXFORM_ASSIGN_OR_RETURN(const auto tie, directory.Find(Tag::kModelTiepoint).Reals(file));
  if (scale.size() >= 2 && tie.size() >= 6 && scale[0] != 0 && scale[1] != 0) {
    return std::vector<double>{tie[3] - tie[0] * scale[0], scale[0], 0,
                               tie[4] + tie[1] * scale[1], 0,        -scale[1]};
  }
  IXFORM_ASSIGN_OR_RETURN(const auto matrix, directory.Find(Tag::kModelTransformation).Reals(file));
  if (matrix.size() != 16) return std::vector<double>();
  return std::vector<double>{matrix[3], matrix[0], matrix[1], matrix[7], matrix[4], matrix[5]};
}

absl::Status DescribePlacement(const Handle& file, const Directory& directory, Image& image) {
  IXFORM_ASSIGN_OR_RETURN(auto keys, ReadGeoKeys(file, directory));
  const bool is_geographic = keys[kModelType] == 2;
  const Index code = keys[is_geographic ? kGeodeticCrs : kProjectedCrs];
  if (code > 0 && code < kUserDefined) image.attributes.Set({"crs", absl::StrCat("EPSG:", code)});

  IXFORM_ASSIGN_OR_RETURN(std::vector<double> t, ReadGeoTransform(file, directory));
  if (t.empty()) return absl::OkStatus();
  // With PixelIsPoint the numbers are of a pixel's centre, and otherwise of its corner.
  if (keys[kRasterType] == 2) {
    t[0] -= (t[1] + t[2]) / 2;
    t[3] -= (t[4] + t[5]) / 2;
  }
  image.attributes.Set({std::string(kGeoTransformName), t, DataType::Of<double>()});
  if (t[2] != 0 || t[4] != 0) return absl::OkStatus();
  std::string unit = is_geographic ? "degree" : "";
  if (keys[kLinearUnits] == 9001 && !is_geographic) unit = "meter";
  if (keys[kLinearUnits] == 9002 && !is_geographic) unit = "foot";
  image.spacings["x"] = {t[1], t[0] + t[1] / 2, unit};
  image.spacings["y"] = {t[5], t[3] + t[5] / 2, unit};
  return absl::OkStatus();
}

// Null if no element is that number.
Json ParseNodata(const std::string& text, const DataType& dtype) {
  std::byte element[8];
  if (IsInteger(dtype)) {
    const std::optional<Wide> whole = ToInteger(ParseJson(text).value_or(Json()));
    if (!whole || !StoreInteger(dtype, *whole, element)) return nullptr;
    return *whole < 0 ? Json(static_cast<int64_t>(*whole)) : Json(static_cast<uint64_t>(*whole));
  }
  double value = 0;
  if (!IsReal(dtype) || !absl::SimpleAtod(absl::StrReplaceAll(text, {{",", "."}}), &value))
    return nullptr;
  // The least float32 is often written with too few digits, and then lies just outside the type.
  constexpr double kMost = std::numeric_limits<float>::max();
  if (dtype.item_size() == 4 && std::abs(std::abs(value) / kMost - 1) < 1e-5)
    value = std::copysign(kMost, value);
  StoreReal(dtype, value, element);
  const double stored = LoadReal(dtype, element);
  return std::isinf(stored) == std::isinf(value) ? Json(stored) : Json();
}

absl::Status DescribeNodata(const Handle& file, const Page& page, Image& image) {
  IXFORM_ASSIGN_OR_RETURN(const std::string text, page.directory.Find(Tag::kGdalNodata).Text(file));
  const absl::StatusOr<DataType> dtype = page.layout.ElementType();
  if (text.empty() || !dtype.ok()) return absl::OkStatus();
  Json nodata = ParseNodata(text, *dtype);
  if (nodata.is_null()) {
    image.notes.push_back(absl::StrCat("GDAL's nodata, ", Brief(ValidText(text)), ", is no ",
                                       dtype->name(), ", and is ignored"));
  } else {
    image.attributes.Set({std::string(Encoding::kFillName), std::move(nodata), *dtype});
  }
  return absl::OkStatus();
}

// Bands that are packed differently have their coefficients in a list.
void DescribeCoefficient(const std::map<Index, std::string>& by_band, Index bands, double plain,
                         const std::string& name, Image& image) {
  std::vector<double> values(bands, plain);
  for (const auto& [band, text] : by_band) {
    if (!absl::SimpleAtod(text, &values[band])) values[band] = plain;
  }
  if (std::ranges::count(values, values[0]) < bands) {
    image.attributes.Set({name, values, DataType::Of<double>()});
  } else if (values[0] != plain) {
    image.attributes.Set({name, values[0], DataType::Of<double>()});
  }
}

absl::Status DescribeBands(const Handle& file, const Page& page, Image& image) {
  IXFORM_ASSIGN_OR_RETURN(const std::string xml,
                          page.directory.Find(Tag::kGdalMetadata).Text(file));
  pugi::xml_document document;
  if (xml.empty() || !document.load_string(xml.c_str())) return absl::OkStatus();
  const Index bands = page.layout.shape[kSeparate] * page.layout.shape[kInterleaved];
  std::map<std::string_view, std::map<Index, std::string>> by_role;
  for (const pugi::xml_node item : document.document_element().children("Item")) {
    const Index band = item.attribute("sample").as_llong(-1);
    if (band >= 0 && band < bands)
      by_role[item.attribute("role").value()][band] = ValidText(item.text().get());
  }
  DescribeCoefficient(by_role["scale"], bands, 1, "scale_factor", image);
  DescribeCoefficient(by_role["offset"], bands, 0, "add_offset", image);
  const auto texts = [&](std::string_view role) {
    std::vector<std::string> list(bands);
    for (const auto& [band, text] : by_role[role]) list[band] = text;
    return list;
  };
  if (!by_role["description"].empty())
    image.attributes.Set({"channel_names", texts("description")});
  const std::vector<std::string> units = texts("unittype");
  if (!units[0].empty() && std::ranges::count(units, units[0]) == bands)
    image.attributes.Set({"units", units[0]});
  return absl::OkStatus();
}

}  // namespace

absl::Status DescribeGeoTiff(const Handle& file, const Page& page, Image& image) {
  IXFORM_RETURN_IF_ERROR(DescribePlacement(file, page.directory, image));
  IXFORM_RETURN_IF_ERROR(DescribeNodata(file, page, image));
  return DescribeBands(file, page, image);
}

}  // namespace ixform::internal::tiff
