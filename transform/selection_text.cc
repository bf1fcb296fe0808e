// Reads selections in Python's syntax.

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/numpy_indexing.h"
#include "ixform/transform/internal/status.h"
#include "ixform/transform/selection.h"

namespace ixform {
namespace {

using internal::InvalidArgument;
using internal::Wide;

constexpr size_t kMaxTextBytes = size_t{16} << 20;
constexpr int kMaxSteps = 1000;

// A nested list of integers or booleans.
struct Literal {
  RankVector<Index> shape;
  std::vector<Index> values;
  bool all_boolean = true;
};

class Parser {
 public:
  Parser(std::string_view text, const Selection::ArrayLoader& load)
      : text_(text), rest_(text), load_(load) {}

  absl::StatusOr<Selection> Chain() {
    Selection selection;
    for (int steps = 0; Peek() != '\0' || !rest_.empty(); ++steps) {
      if (steps == kMaxSteps)
        return InvalidArgument("the selection is past the limit of ", kMaxSteps, " steps");
      if (Take(".T")) {
        selection = selection.Transpose();
      } else if (Take(".transpose")) {
        IXFORM_ASSIGN_OR_RETURN(auto order, Axes());
        selection = selection.Transpose(std::move(order));
      } else {
        const Selection::Mode mode = Take(".oindex")   ? Selection::Mode::kOuter
                                     : Take(".vindex") ? Selection::Mode::kVectorized
                                                       : Selection::Mode::kNumPy;
        IXFORM_ASSIGN_OR_RETURN(std::vector<Term> terms, Subscript());
        selection = selection.Then(mode, std::move(terms));
      }
    }
    return selection;
  }

 private:
  char Peek() {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return rest_.empty() ? '\0' : rest_.front();
  }
  bool Take(std::string_view token) { return Peek() != '\0' && absl::ConsumePrefix(&rest_, token); }
  bool AtNumber() { return absl::ascii_isdigit(Peek()) || Peek() == '-' || Peek() == '+'; }

  absl::Status Expected(std::string_view what) const {
    return InvalidArgument(
        "selection: expected ", what, " at character ", text_.size() - rest_.size() + 1,
        rest_.empty() ? ", where the text ends"
                      : absl::StrCat(", before \"", absl::CHexEscape(rest_.substr(0, 20)), "\""));
  }
  absl::Status Require(std::string_view token) {
    return Take(token) ? absl::OkStatus() : Expected(absl::StrCat("'", token, "'"));
  }

  // Reads items with commas between them, up to and including `close`.
  absl::Status Items(std::string_view close, auto&& read_item) {
    while (!Take(close)) {
      IXFORM_RETURN_IF_ERROR(read_item());
      if (!Take(","))
        return Take(close) ? absl::OkStatus() : Expected(absl::StrCat("',' or '", close, "'"));
    }
    return absl::OkStatus();
  }

  // As in Python, an integer of any size can bound a slice.
  absl::StatusOr<Index> Integer(bool saturate) {
    const std::string_view start = rest_;
    const bool negative = Take("-");
    if (!negative) Take("+");
    if (!absl::ascii_isdigit(Peek())) return Expected("an integer");
    constexpr Index kLargest = std::numeric_limits<Index>::max();
    Wide value = 0;
    for (; !rest_.empty() && (absl::ascii_isdigit(rest_[0]) || rest_[0] == '_');
         rest_.remove_prefix(1)) {
      if (rest_[0] != '_') value = std::min<Wide>(value * 10 + (rest_[0] - '0'), kLargest);
    }
    if (value == kLargest && !saturate && Peek() != ':') {
      return internal::OutOfRange(
          "index ", start.substr(0, std::min<size_t>(start.size() - rest_.size(), 40)),
          " is outside the index limits of ±", kMaxFiniteIndex);
    }
    return static_cast<Index>(negative ? -value : value);
  }

  absl::StatusOr<std::optional<std::vector<DimensionId>>> Axes() {
    IXFORM_RETURN_IF_ERROR(Require("("));
    if (Take(")")) return std::nullopt;
    const bool nested = Take("(");
    std::vector<DimensionId> axes;
    IXFORM_RETURN_IF_ERROR(Items(")", [&]() -> absl::Status {
      if (const char quote = Peek(); quote == '"' || quote == '\'') {
        const size_t end = rest_.find(quote, 1);
        if (end == std::string_view::npos) return Expected("a label that ends");
        axes.emplace_back(std::string(rest_.substr(1, end - 1)));
        rest_.remove_prefix(end + 1);
        return absl::OkStatus();
      }
      IXFORM_ASSIGN_OR_RETURN(const Index axis, Integer(false));
      if (axis != static_cast<int>(axis))
        return internal::OutOfRange("there is no dimension ", axis);
      axes.emplace_back(static_cast<int>(axis));
      return absl::OkStatus();
    }));
    if (nested) IXFORM_RETURN_IF_ERROR(Require(")"));
    return axes;
  }

  absl::StatusOr<std::vector<Term>> Subscript() {
    IXFORM_RETURN_IF_ERROR(Require("["));
    if (Peek() == ']') return Expected("an index");
    std::vector<Term> terms;
    const auto read_term = [&]() -> absl::Status {
      if (terms.size() == size_t{4} * kMaxRank) return internal::OutOfRange("too many indices");
      IXFORM_ASSIGN_OR_RETURN(Term term, OneTerm());
      terms.push_back(std::move(term));
      return absl::OkStatus();
    };
    // A tuple that stands alone is the list of terms. Beside other terms it is an array.
    const std::string_view start = rest_;
    if (Take("(") && Items(")", read_term).ok() && Take("]")) return terms;
    rest_ = start;
    terms.clear();
    IXFORM_RETURN_IF_ERROR(Items("]", read_term));
    return terms;
  }

  absl::StatusOr<Term> OneTerm() {
    if (Take("...") || Take("Ellipsis")) return Term(Ellipsis());
    if (Take("np.newaxis") || Take("numpy.newaxis") || Take("newaxis")) return Term(NewAxis());
    if (Take("ixform.ranges") || Take("ranges")) return RangeList();
    if (Take("None")) return Peek() == ':' ? RestOfSlice(std::nullopt) : Term(NewAxis());
    if (Peek() == ':') return RestOfSlice(std::nullopt);
    if (AtNumber()) {
      IXFORM_ASSIGN_OR_RETURN(const Index index, Integer(false));
      return Peek() == ':' ? RestOfSlice(index) : Term(index);
    }
    return ArrayTerm();
  }

  absl::StatusOr<Term> RestOfSlice(std::optional<Index> start) {
    std::optional<Index> parts[2];
    for (std::optional<Index>& part : parts) {
      if (!Take(":") || Take("None") || !AtNumber()) continue;
      IXFORM_ASSIGN_OR_RETURN(part, Integer(true));
    }
    return Term(Slice(start, parts[0], parts[1].value_or(1)));
  }

  absl::StatusOr<Term> ArrayTerm() {
    if (Take("@")) {
      const std::string_view name = rest_.substr(0, rest_.find_first_of(",])"));
      if (name.empty() || !load_)
        return Expected(load_ ? "a file name" : "an index, since no files can be loaded");
      rest_.remove_prefix(name.size());
      return load_(absl::StripAsciiWhitespace(name));
    }
    Literal literal;
    IXFORM_ASSIGN_OR_RETURN(literal.shape, Nested(literal, 0));
    if (literal.values.empty() || !literal.all_boolean)
      return Indices(literal.values, literal.shape);
    const std::vector<char> bytes(literal.values.begin(), literal.values.end());
    return internal::MaskFromBytes(reinterpret_cast<const std::byte*>(bytes.data()), literal.shape);
  }

  // Appends the values of one element or list, and returns its shape.
  absl::StatusOr<RankVector<Index>> Nested(Literal& literal, int depth) {
    if (const bool truth = Take("True"); truth || Take("False")) {
      literal.values.push_back(truth ? 1 : 0);
      return RankVector<Index>();
    }
    if (AtNumber()) {
      IXFORM_ASSIGN_OR_RETURN(const Index value, Integer(false));
      literal.values.push_back(value);
      literal.all_boolean = false;
      return RankVector<Index>();
    }
    const bool is_tuple = Take("(");
    if (!is_tuple && !Take("[")) return Expected("an index");
    if (depth == kMaxRank) return InvalidArgument("lists are nested past the limit of ", kMaxRank);
    RankVector<Index> shape;
    Index count = 0;
    bool has_comma = false;
    IXFORM_RETURN_IF_ERROR(Items(is_tuple ? ")" : "]", [&]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(RankVector<Index> item, Nested(literal, depth + 1));
      if (count++ > 0 && item != shape) return Expected("lists of equal lengths");
      shape = std::move(item);
      has_comma |= Peek() == ',';
      return absl::OkStatus();
    }));
    const bool only_parentheses = is_tuple && count == 1 && !has_comma;
    if (!only_parentheses) shape.insert(shape.begin(), count);
    return shape;
  }

  absl::StatusOr<Term> RangeList() {
    IXFORM_RETURN_IF_ERROR(Require("("));
    std::vector<std::vector<Index>> lists;
    IXFORM_RETURN_IF_ERROR(Items(")", [&]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(const Term term, ArrayTerm());
      if (const auto* error = std::get_if<absl::Status>(&term.internal_value())) return *error;
      const auto* array = std::get_if<IndexArray>(&term.internal_value());
      if (array == nullptr || array->rank() != 1) return Expected("a flat list of integers");
      IXFORM_ASSIGN_OR_RETURN(lists.emplace_back(), array->ToVector());
      return absl::OkStatus();
    }));
    if (lists.size() != 2) return Expected("ranges(starts, stops)");
    return Ranges(lists[0], lists[1]);
  }

  const std::string_view text_;
  std::string_view rest_;
  const Selection::ArrayLoader& load_;
};

}  // namespace

absl::StatusOr<Selection> Selection::Parse(std::string_view text, const ArrayLoader& load) {
  if (text.size() > kMaxTextBytes) {
    return InvalidArgument("a selection of ", text.size(), " bytes is past the limit of ",
                           kMaxTextBytes);
  }
  return internal::NoThrow([&] { return Parser(text, load).Chain(); });
}

}  // namespace ixform
