// Prints views, and prints values as NumPy does.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Texts = std::vector<std::string>;

constexpr Index kEdge = 3;
constexpr size_t kLineWidth = 75;

// The fewest digits that identify the value in its type, and at most `most` after the point.
std::string Digits(double value, const DataType& type, std::chars_format format, int most) {
  char text[400];
  for (int digits = 0;; ++digits) {
    char* end = std::to_chars(text, std::end(text), value, format, digits).ptr;
    double read = 0;
    std::from_chars(text, end, read);
    std::byte rounded[sizeof(double)];
    StoreReal(type, read, rounded);
    if (digits < most && LoadReal(type, rounded) != value) continue;
    std::string shown(text, end);
    size_t fraction_end = std::min(shown.find('e'), shown.size());
    if (digits == 0) shown.insert(fraction_end++, ".");
    while (shown[fraction_end - 1] == '0') shown.erase(--fraction_end, 1);
    return shown;
  }
}

// Lines up the points.
Texts FormatReals(const std::vector<double>& values, const DataType& type, int most_digits) {
  double least = INFINITY;
  double greatest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  const bool scientific = greatest >= 1e8 || least < 1e-4 || greatest / least > 1000;
  const auto fraction_of = [](const std::string& text) {
    return std::min(text.find('e'), text.size()) - text.find('.');
  };
  Texts texts;
  size_t fraction = 0;
  for (const double value : values) {
    texts.push_back(std::isfinite(value) ? Digits(value, type,
                                                  scientific ? std::chars_format::scientific
                                                             : std::chars_format::fixed,
                                                  most_digits)
                    : std::isnan(value)  ? "nan"
                                         : absl::StrCat(value));
    if (std::isfinite(value)) fraction = std::max(fraction, fraction_of(texts.back()));
  }
  for (std::string& text : texts) {
    if (text.find('.') != std::string::npos)
      text.insert(std::min(text.find('e'), text.size()), fraction - fraction_of(text),
                  scientific ? '0' : ' ');
  }
  return texts;
}

std::string FormatTime(const DataType& type, Index count) {
  struct Unit {
    std::string_view name;
    absl::Duration length;
    const char* format;
  };
  const Unit units[] = {{"D", absl::Hours(24), "%E4Y-%m-%d"},
                        {"h", absl::Hours(1), "%E4Y-%m-%dT%H"},
                        {"m", absl::Minutes(1), "%E4Y-%m-%dT%H:%M"},
                        {"s", absl::Seconds(1), "%E4Y-%m-%dT%T"},
                        {"ms", absl::Milliseconds(1), "%E4Y-%m-%dT%H:%M:%E3S"},
                        {"us", absl::Microseconds(1), "%E4Y-%m-%dT%H:%M:%E6S"},
                        {"ns", absl::Nanoseconds(1), "%E4Y-%m-%dT%H:%M:%E9S"}};
  if (count == std::numeric_limits<Index>::min()) return "'NaT'";
  const Unit* unit = std::ranges::find(units, type.unit(), &Unit::name);
  if (type.kind() == Kind::kTimedelta || unit == std::end(units)) return absl::StrCat(count);
  return absl::StrCat(
      "'",
      absl::FormatTime(unit->format, absl::UnixEpoch() + count * unit->length, absl::UTCTimeZone()),
      "'");
}

std::string FormatElement(const DataType& type, const std::byte* element) {
  if (type.kind() == Kind::kString || type.kind() == Kind::kFixedUnicode)
    return "'" + absl::Utf8SafeCHexEscape(TextOf(type, element)) + "'";
  if (IsText(type)) return "b'" + absl::CHexEscape(TextOf(type, element)) + "'";
  if (type.kind() == Kind::kRecord)
    return "0x" + absl::BytesToHexString({reinterpret_cast<const char*>(element),
                                          static_cast<size_t>(type.item_size())});
  const Wide value = LoadInteger(type, element);
  if (type.kind() == Kind::kBool) return value != 0 ? " True" : "False";
  if (IsTime(type)) return FormatTime(type, static_cast<Index>(value));
  return value < 0 ? absl::StrCat(static_cast<Index>(value))
                   : absl::StrCat(static_cast<uint64_t>(value));
}

void AlignRight(Texts& texts) {
  const size_t width = std::ranges::max(texts, {}, &std::string::size).size();
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
}

Texts FormatElements(const Array& array) {
  const DataType& type = array.dtype();
  const auto reals = [&](const DataType& part, Index offset) {
    std::vector<double> values(array.num_elements());
    for (Index i = 0; i < std::ssize(values); ++i)
      values[i] = LoadReal(part, array.data() + i * type.item_size() + offset);
    return FormatReals(values, part, array.shape().empty() ? 24 : 8);
  };
  Texts texts;
  if (IsReal(type)) {
    texts = reals(type, 0);
    if (array.shape().empty() && texts[0].ends_with('.')) texts[0] += '0';
  } else if (type.kind() == Kind::kComplex) {
    texts = reals(PartOf(type), 0);
    const Texts imaginary = reals(PartOf(type), type.item_size() / 2);
    for (size_t i = 0; i < texts.size(); ++i) {
      std::string part = imaginary[i].starts_with('-') ? imaginary[i] : "+" + imaginary[i];
      texts[i] += part.insert(part.find_last_not_of(' ') + 1, "j");
    }
  } else {
    for (Index i = 0; i < array.num_elements(); ++i)
      texts.push_back(FormatElement(type, array.data() + i * type.item_size()));
  }
  if (!IsText(type)) AlignRight(texts);
  return texts;
}

void AppendNested(IndexSpan shape, uint32_t abbreviated, size_t depth, const std::string*& next,
                  std::string& out) {
  const size_t below = shape.size() - depth - 1;
  const auto separate = [&](size_t next_width) {
    const size_t column = out.size() - (out.rfind('\n') + 1);
    if (below == 0 && column + 1 + next_width + shape.size() <= kLineWidth)
      return out.push_back(' ');
    out.resize(out.find_last_not_of(' ') + 1);
    out.append(std::max<size_t>(below, 1), '\n').append(depth + 1, ' ');
  };
  out += '[';
  for (Index i = 0; i < shape[depth]; ++i) {
    if (i == kEdge && (abbreviated >> depth & 1) != 0) {
      separate(3);
      out += "...";
    }
    if (i > 0) separate(next->size());
    if (below == 0) {
      out += *next++;
    } else {
      AppendNested(shape, abbreviated, depth + 1, next, out);
    }
  }
  out += ']';
}

absl::StatusOr<std::string> FormatEdges(const View& view) {
  IXFORM_ASSIGN_OR_RETURN(const Index count, view.domain().CountElements());
  if (count == 0) return "[]";
  std::vector<Term> edges;
  uint32_t abbreviated = 0;
  for (const Index size : view.shape()) {
    const bool is_long = count > 1000 && size > 2 * kEdge;
    abbreviated |= uint32_t{is_long} << edges.size();
    edges.push_back(is_long ? Ranges({0, size - kEdge}, {kEdge, size}) : Slice());
  }
  IXFORM_ASSIGN_OR_RETURN(const View shown,
                          view.Select(Selection().Then(Selection::Mode::kOuter, std::move(edges))));
  IXFORM_ASSIGN_OR_RETURN(const Array values, shown.Read());
  const Texts texts = FormatElements(values);
  if (view.rank() == 0) return texts[0].substr(texts[0].find_first_not_of(' '));
  std::string out;
  const std::string* next = texts.data();
  AppendNested(values.shape(), abbreviated, 0, next, out);
  return out;
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::string> FormatValues(const View& view) {
  return internal::NoThrow([&] { return internal::FormatEdges(view); });
}

std::ostream& operator<<(std::ostream& out, const Array& array) {
  const absl::StatusOr<View> view = FromArray(array);
  const absl::StatusOr<std::string> text = view.ok() ? FormatValues(*view) : view.status();
  return out << (text.ok() ? *text : text.status().ToString());
}

std::ostream& operator<<(std::ostream& out, const View& view) {
  const SourceInfo& info = view.info();
  return out << "<View of " << (info.location.empty() ? info.format : info.location)
             << " shape=" << internal::Tuple(view.shape()) << " dtype=" << view.dtype() << ">";
}

}  // namespace ixform
