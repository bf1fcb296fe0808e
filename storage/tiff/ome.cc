// OME-TIFF, whose first description is XML that says which page of which file is which plane.

#include <algorithm>
#include <cmath>
#include <map>
#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ixform/storage/tiff/image.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

using Element = pugi::xml_node;

// Without the prefix of its namespace.
std::string_view LocalName(Element element) {
  const std::string_view name = element.name();
  return name.substr(name.find(':') + 1);
}

std::vector<Element> Children(Element parent, std::string_view name) {
  std::vector<Element> children;
  for (const Element child : parent.children()) {
    if (LocalName(child) == name) children.push_back(child);
  }
  return children;
}

Element Child(Element parent, std::string_view name) {
  return parent.find_child([&](Element child) { return LocalName(child) == name; });
}

Index CountIn(Element element, const std::string& name, Index fallback) {
  return std::clamp<Index>(element.attribute(name.c_str()).as_llong(fallback), -1, INT32_MAX);
}

// The planes from `first` on are the pages of a file from `page` on.
struct PlaneRun {
  Index first = 0;
  Index count = 0;
  std::string file;
  Index page = 0;
};

// A run covers those that were laid before it. Each ends where the next begins, at the latest.
void LayOver(const PlaneRun& run, std::map<Index, PlaneRun>& by_first) {
  const Index end = run.first + run.count;
  if (const auto after = by_first.upper_bound(end); after != by_first.begin()) {
    const PlaneRun under = std::prev(after)->second;
    const Index covered = end - under.first;
    if (covered < under.count)
      by_first[end] = {end, under.count - covered, under.file, under.page + covered};
  }
  by_first.erase(by_first.lower_bound(run.first), by_first.lower_bound(end));
  by_first[run.first] = run;
}

class OmeImage {
 public:
  OmeImage(const ImageQuery& query, Element root, Element image)
      : query_(query), root_(root), image_(image), pixels_(Child(image, "Pixels")) {}

  // Nothing if the XML and the pages do not agree.
  FoundImage Read(bool needs_all_levels) {
    if (!ReadShape()) return std::nullopt;
    ReadRuns();
    if (runs_.empty()) return std::nullopt;
    const auto own = std::ranges::find(runs_, "", &PlaneRun::file);
    const PlaneRun& run = own != runs_.end() ? *own : runs_[0];
    const absl::StatusOr<TiffFile> file =
        run.file.empty() ? query_.file : query_.file.OpenBeside(run.file);
    // A file that has been renamed may know itself only by its old name.
    if (absl::IsNotFound(file.status()) && query_.number == 0) return std::nullopt;
    IXFORM_RETURN_IF_ERROR(file.status());
    IXFORM_ASSIGN_OR_RETURN(const Page key, file->ReadPage(run.page));

    Image image;
    Describe(image);
    const bool is_planar = key.layout.shape[kSeparate] > 1;
    shape_.insert(shape_.end() - (is_planar ? 2 : 0), samples_);
    axes_.insert(axes_.end() - (is_planar ? 2 : 0), 's');
    SplitByModulo(image.spacings);
    std::optional<Level> level = Level::Fit(key, shape_, axes_, MakeLocator());
    if (!level || key.is_empty()) return std::nullopt;
    level->Squeeze();
    level->spans_files =
        std::ranges::any_of(runs_, [](const PlaneRun& each) { return !each.file.empty(); });
    IXFORM_ASSIGN_OR_RETURN(const Index absent, CountAbsent(key, level->CountPlanes()));
    if (absent > 0) image.notes.push_back(NoteOfAbsent(absent));
    if (needs_all_levels) {
      IXFORM_ASSIGN_OR_RETURN(image.levels, ReadSubIfds(*file, *level));
    }
    image.levels.insert(image.levels.begin(), *std::move(level));
    return image;
  }

 private:
  bool ReadShape() {
    const std::string_view order = pixels_.attribute("DimensionOrder").value();
    if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT")))
      return false;
    samples_ = std::max<Index>(CountIn(Child(pixels_, "Channel"), "SamplesPerPixel", 1), 1);
    for (auto letter = order.rbegin(); letter != order.rend(); ++letter) {
      const Index size = CountIn(pixels_, std::string("Size") + *letter, 0);
      shape_.push_back(*letter == 'C' ? size / samples_ : size);
      axes_ += absl::ascii_tolower(*letter);
    }
    return std::ranges::min(shape_) > 0 && SaturatingProduct(shape_) < kMaxFiniteIndex;
  }

  // Empty for the file that was opened. One without a name goes by its UUID, and so is not found.
  std::string FileOf(Element data) const {
    const Element element = Child(data, "UUID");
    const std::string name = element.attribute("FileName").value();
    const std::string_view uuid = absl::StripAsciiWhitespace(element.text().get());
    const std::string_view own_uuid = root_.attribute("UUID").value();
    const std::string& key = query_.file.file().key();
    const std::string own_name = key.substr(key.rfind('/') + 1);
    const bool is_own = own_uuid.empty() || uuid.empty()
                            ? name.empty() || absl::EqualsIgnoreCase(name, own_name)
                            : name == own_name || absl::EqualsIgnoreCase(uuid, own_uuid);
    if (is_own) return "";
    return name.empty() ? std::string(uuid) : name;
  }

  void ReadRuns() {
    std::map<Index, PlaneRun> by_first;
    std::vector<PlaneRun> counted;
    for (const Element data : Children(pixels_, "TiffData")) {
      const Index unless_given = data.attribute("IFD").empty() ? 0 : 1;
      PlaneRun run{.count = CountIn(data, "PlaneCount", CountIn(data, "NumPlanes", unless_given)),
                   .file = FileOf(data),
                   .page = CountIn(data, "IFD", 0)};
      bool is_inside = run.count >= 0 && run.page >= 0;
      for (int d = 0; d < 3 && is_inside; ++d) {
        const Index at = CountIn(data, std::string("First") + absl::ascii_toupper(axes_[d]), 0);
        is_inside = at >= 0 && at < shape_[d];
        if (is_inside) run.first = run.first * shape_[d] + at;
      }
      // ImageJ leaves the planes that it has cropped away in the list.
      if (!is_inside) continue;
      if (run.count > 0) {
        counted.push_back(std::move(run));
      } else {
        // It has as many planes as its file has pages, which is not known yet.
        run.count = shape_[0] * shape_[1] * shape_[2] - run.first;
        by_first[run.first] = run;
      }
    }
    for (const PlaneRun& run : counted) LayOver(run, by_first);
    for (auto& [first, run] : by_first) runs_.push_back(std::move(run));
  }

  PlaneLocator MakeLocator() const {
    return [runs = std::make_shared<std::vector<PlaneRun>>(runs_)](
               Index plane) -> std::optional<PlaneAddress> {
      auto run = std::ranges::upper_bound(*runs, plane, {}, &PlaneRun::first);
      if (run == runs->begin()) return std::nullopt;
      --run;
      if (plane >= run->first + run->count) return std::nullopt;
      return PlaneAddress{
          .file = run->file, .page = run->page + plane - run->first, .may_be_absent = true};
    };
  }

  // Those of other files are not known, nor all of a large file whose size does not show them.
  absl::StatusOr<Index> CountAbsent(const Page& key, Index planes) const {
    Index absent = planes;
    for (size_t i = 0; i < runs_.size(); ++i) {
      const PlaneRun& run = runs_[i];
      const Index room = (i + 1 < runs_.size() ? runs_[i + 1].first : planes) - run.first;
      Index count = std::min(run.count, room);
      if (run.file.empty() && MayLackPages(query_.file, key, run.page + count)) {
        // A chain that is damaged fails when its planes are read.
        const absl::StatusOr<Index> pages = query_.file.CountPages();
        if (!absl::IsDataLoss(pages.status())) IXFORM_RETURN_IF_ERROR(pages.status());
        if (!pages.ok()) return 0;
        count = std::min(count, std::max<Index>(*pages - run.page, 0));
      }
      absent -= count;
    }
    return absent;
  }

  // An annotation may say that Z, C or T holds a further dimension, which varies faster.
  void SplitByModulo(Spacings& spacings) {
    for (const Element annotation : Child(root_, "StructuredAnnotations").children()) {
      if (!absl::EndsWith(annotation.attribute("Namespace").value(), "modulo") ||
          !image_.find_child_by_attribute("ID", annotation.attribute("ID").value())) {
        continue;
      }
      for (const Element along : Child(Child(annotation, "Value"), "Modulo").children()) {
        const std::string_view name = LocalName(along);
        if (name == "ModuloAlongZ" || name == "ModuloAlongC" || name == "ModuloAlongT")
          Split(absl::ascii_tolower(name.back()), along, spacings);
      }
      return;
    }
  }

  void Split(char axis, Element along, Spacings& spacings) {
    const std::map<std::string_view, char> letters = {
        {"angle", 'a'}, {"phase", 'p'}, {"tile", 'r'}, {"lifetime", 'h'}, {"lambda", 'e'}};
    auto count = static_cast<double>(Children(along, "Label").size());
    if (along.attribute("Start")) {
      const double span = along.attribute("End").as_double() - along.attribute("Start").as_double();
      count = std::round(span / along.attribute("Step").as_double(1)) + 1;
    }
    const auto d = static_cast<Index>(axes_.find(axis));
    if (!(count > 1 && count <= static_cast<double>(shape_[d]))) return;
    const auto size = static_cast<Index>(count);
    if (shape_[d] % size != 0) return;
    const auto letter = letters.find(along.attribute("Type").value());
    shape_[d] /= size;
    shape_.insert(shape_.begin() + d + 1, size);
    axes_.insert(axes_.begin() + d + 1, letter == letters.end() ? 'q' : letter->second);
    if (const auto spacing = spacings.find({axis}); spacing != spacings.end())
      spacing->second.step *= count;
  }

  void Describe(Image& image) const {
    const auto add = [&](const char* label, const std::string& name, const char* usual_unit) {
      const double step = pixels_.attribute(name.c_str()).as_double();
      const char* unit = pixels_.attribute((name + "Unit").c_str()).as_string(usual_unit);
      if (step > 0) image.spacings[label] = {step, 0, UnitName(unit)};
    };
    add("x", "PhysicalSizeX", "um");
    add("y", "PhysicalSizeY", "um");
    add("z", "PhysicalSizeZ", "um");
    add("t", "TimeIncrement", "s");
    if (const pugi::xml_attribute name = image_.attribute("Name"))
      image.attributes.Set({"name", ValidText(name.value())});
    const char* const objective = Child(image_, "ObjectiveSettings").attribute("ID").value();
    for (const Element instrument : Children(root_, "Instrument")) {
      const Element used = instrument.find_child_by_attribute("ID", objective);
      if (const double times = used.attribute("NominalMagnification").as_double(); times > 0)
        image.attributes.Set({"magnification", times});
    }
    std::vector<std::string> channels;
    for (const Element channel : Children(pixels_, "Channel"))
      channels.push_back(ValidText(channel.attribute("Name").value()));
    if (std::ranges::count(channels, "") < std::ssize(channels))
      image.attributes.Set({"channel_names", channels});
  }

  const ImageQuery& query_;
  const Element root_;
  const Element image_;
  const Element pixels_;
  std::vector<Index> shape_;
  std::string axes_;
  Index samples_ = 1;
  std::vector<PlaneRun> runs_;  // Sorted.
};

}  // namespace

FoundImage FindOmeImage(const ImageQuery& query) {
  pugi::xml_document document;
  if (!document.load_buffer(query.description.data(), query.description.size(), pugi::parse_default,
                            pugi::encoding_utf8)) {
    return std::nullopt;
  }
  const Element root = document.document_element();
  std::vector<Element> images = Children(root, "Image");
  std::erase_if(images, [](Element image) { return !Child(Child(image, "Pixels"), "TiffData"); });
  if (images.empty()) return std::nullopt;
  const bool is_first = query.number == 0;
  FoundImage first = OmeImage(query, root, images[0]).Read(is_first && query.needs_all_levels);
  if (is_first || (first.ok() && !*first)) return first;
  if (query.number >= std::ssize(images)) return NoSuchImage(query.number, std::ssize(images));
  FoundImage found = OmeImage(query, root, images[query.number]).Read(query.needs_all_levels);
  if (found.ok() && !*found)
    return DataLoss("the OME-XML of image ", query.number, " does not match its pages");
  return found;
}

}  // namespace ixform::internal::tiff
