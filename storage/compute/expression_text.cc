// Expressions in text, with Python's operators and their precedence. The view is called v, and may
// be left out at the start: "[0] * 2" is "v[0] * 2".

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "ixform/storage/arithmetic.h"
#include "ixform/storage/compute/call_text.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/compute/view_text.h"
#include "ixform/storage/element/ufuncs.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr int kMaxTextDepth = 64;
constexpr int kComparisonLevel = 0;
constexpr int kUnaryLevel = 7;
constexpr int kPowerLevel = 8;

struct Infix {
  std::string_view token;
  int level;
  Ufunc function;
};

// A token comes before those that it starts with.
constexpr Infix kInfixes[] = {{"**", kPowerLevel, Ufunc::kPower},
                              {"//", 6, Ufunc::kFloorDivide},
                              {"*", 6, Ufunc::kMultiply},
                              {"/", 6, Ufunc::kDivide},
                              {"%", 6, Ufunc::kRemainder},
                              {"+", 5, Ufunc::kAdd},
                              {"-", 5, Ufunc::kSubtract},
                              {"<<", 4, Ufunc::kLeftShift},
                              {">>", 4, Ufunc::kRightShift},
                              {"&", 3, Ufunc::kBitwiseAnd},
                              {"^", 2, Ufunc::kBitwiseXor},
                              {"|", 1, Ufunc::kBitwiseOr},
                              {"==", 0, Ufunc::kEqual},
                              {"!=", 0, Ufunc::kNotEqual},
                              {"<=", 0, Ufunc::kLessEqual},
                              {">=", 0, Ufunc::kGreaterEqual},
                              {"<", 0, Ufunc::kLess},
                              {">", 0, Ufunc::kGreater}};

// A mask that has the labels of the first dimensions in another order is turned to meet them.
absl::StatusOr<View> SelectByMask(const View& view, View mask) {
  if (mask.dtype() != DataType::Of<bool>())
    return InvalidArgument("an expression in brackets must be a mask, not ", mask.dtype().name());
  std::vector<DimensionId> met;
  bool is_turned = false;
  for (int d = 0; d < std::min(mask.rank(), view.rank()); ++d) {
    const std::string& own = mask.domain()[d].label;
    met.emplace_back(view.domain()[d].label);
    is_turned |= !own.empty() && own != view.domain()[d].label && view.domain().Find(own).ok();
  }
  if (is_turned) {
    IXFORM_ASSIGN_OR_RETURN(mask, At(mask.Transpose(std::move(met)), "the labels of the mask"));
  }
  IXFORM_ASSIGN_OR_RETURN(const Array values, mask.Read());
  const absl::Span<const bool> flags(reinterpret_cast<const bool*>(values.data()),
                                     values.num_elements());
  return view.Select(Mask(flags, values.shape()));
}

class ExpressionParser {
 public:
  ExpressionParser(const View& view, std::string_view text, const Selection::ArrayLoader& load)
      : view_(view), text_{text, text, load} {}

  absl::StatusOr<View> Parse() {
    const Infix* infix = PeekInfix();
    const bool omits_view =
        Rest().empty() || Rest().starts_with('[') || Rest().starts_with('.') ||
        (infix != nullptr && (infix->token != "-" || !absl::StrContains(Rest(), 'v')));
    if (!omits_view && !absl::StrContains(Rest(), 'v')) return SelectByRest();
    IXFORM_ASSIGN_OR_RETURN(Operand result, omits_view ? Operand(Steps(view_, 0)) : Unary(0));
    IXFORM_RETURN_IF_ERROR(result.internal_view().status());
    IXFORM_ASSIGN_OR_RETURN(result, Infixes(result, kComparisonLevel, 0));
    if (!Rest().empty()) return Expected("a step or an operator");
    return result.internal_view();
  }

 private:
  std::string_view& Rest() { return text_.rest = absl::StripLeadingAsciiWhitespace(text_.rest); }
  bool Take(std::string_view token) { return absl::ConsumePrefix(&Rest(), token); }

  absl::Status Expected(std::string_view what) {
    return InvalidArgument("expected ", what, " at character ",
                           text_.whole.size() - Rest().size() + 1);
  }

  absl::StatusOr<View> SelectByRest() {
    IXFORM_ASSIGN_OR_RETURN(const Selection selection, text_.ParseSelection(Rest()));
    return view_.Select(selection);
  }

  const Infix* PeekInfix() {
    const auto* found = std::ranges::find_if(
        kInfixes, [&](const Infix& infix) { return Rest().starts_with(infix.token); });
    return found != std::end(kInfixes) ? found : nullptr;
  }

  // Numbers alone give a number, which still gives way to the view's type.
  absl::StatusOr<Operand> Apply(Ufunc function, const std::vector<Operand>& operands) {
    IXFORM_RETURN_IF_ERROR(text_.CountStep());
    IXFORM_ASSIGN_OR_RETURN(const View result, Compute(function, operands));
    if (!std::ranges::all_of(operands, &Operand::internal_is_number)) return Operand(result);
    IXFORM_ASSIGN_OR_RETURN(const Array number, result.Read());
    return ToOperand(NumberToJson(number.ref()), "number");
  }

  absl::StatusOr<Operand> Infixes(Operand left, int level, int depth) {
    for (bool has_compared = false; true;) {
      const Infix* infix = PeekInfix();
      if (infix == nullptr || infix->level < level) return left;
      if (infix->level == kComparisonLevel && std::exchange(has_compared, true))
        return Expected("brackets around a comparison, as in (0 < v) & (v < 1),");
      Take(infix->token);
      const int right_level = infix->level == kPowerLevel ? kPowerLevel : infix->level + 1;
      IXFORM_ASSIGN_OR_RETURN(const Operand right, Whole(right_level, depth + 1));
      IXFORM_ASSIGN_OR_RETURN(left, Apply(infix->function, {left, right}));
    }
  }

  absl::StatusOr<Operand> Whole(int level, int depth) {
    if (depth > kMaxTextDepth)
      return InvalidArgument("the expression is nested past the limit of ", kMaxTextDepth);
    IXFORM_ASSIGN_OR_RETURN(const Operand left, Unary(depth));
    return Infixes(left, level, depth);
  }

  absl::StatusOr<Operand> Unary(int depth) {
    for (const auto& [token, function] :
         {std::pair("-", Ufunc::kNegative), {"+", Ufunc::kPositive}, {"~", Ufunc::kInvert}}) {
      if (!Take(token)) continue;
      IXFORM_ASSIGN_OR_RETURN(const Operand operand, Whole(kUnaryLevel, depth + 1));
      return Apply(function, {operand});
    }
    IXFORM_ASSIGN_OR_RETURN(Operand primary, Primary(depth));
    if (primary.internal_is_number()) return primary;
    IXFORM_ASSIGN_OR_RETURN(View view, primary.internal_view());
    IXFORM_ASSIGN_OR_RETURN(view, Steps(view, depth));
    return Operand(view);
  }

  absl::StatusOr<View> Steps(View view, int depth) {
    while (true) {
      IXFORM_ASSIGN_OR_RETURN(view, ApplySteps(view, text_));
      if (!StartsWithMask(Rest())) return view;
      Take("[");
      IXFORM_RETURN_IF_ERROR(text_.CountStep());
      IXFORM_ASSIGN_OR_RETURN(const Operand given, Whole(kComparisonLevel, depth + 1));
      if (!Take("]")) return Expected("']' after the mask");
      IXFORM_ASSIGN_OR_RETURN(const View mask, given.internal_view());
      IXFORM_ASSIGN_OR_RETURN(view, SelectByMask(view, mask));
    }
  }

  // A name or a number, whose exponent may have a sign.
  std::string_view TakeWord() {
    if (!Take("np.") && !Take("numpy.")) Take("ixform.");
    const std::string_view rest = Rest();
    const bool is_number = !rest.empty() && (absl::ascii_isdigit(rest[0]) || rest[0] == '.');
    size_t end = 0;
    for (; end < rest.size(); ++end) {
      const char next = rest[end];
      const bool is_sign =
          (next == '-' || next == '+') && end > 0 && absl::ascii_tolower(rest[end - 1]) == 'e';
      if (!absl::ascii_isalnum(next) && next != '_' && !(is_number && (next == '.' || is_sign)))
        break;
    }
    text_.rest.remove_prefix(end);
    return rest.substr(0, end);
  }

  absl::StatusOr<Operand> Primary(int depth) {
    if (Take("(")) {
      IXFORM_ASSIGN_OR_RETURN(Operand inner, Whole(kComparisonLevel, depth + 1));
      if (!Take(")")) return Expected("')'");
      return inner;
    }
    if (Rest().starts_with('[')) {
      IXFORM_ASSIGN_OR_RETURN(const Json list, ConsumeValue(Rest()));
      return ToOperand(list, "list");
    }
    const std::string_view before = Rest();
    const std::string_view word = TakeWord();
    if (word == "v") return Operand(view_);
    if (word == "True" || word == "False") return Operand(word == "True");
    if (int64_t integer = 0; absl::SimpleAtoi(word, &integer)) return Operand(integer);
    if (double real = 0; absl::SimpleAtod(word, &real)) return Operand(real);
    if (!word.empty() && Take("(")) return Call(word == "abs" ? "absolute" : word, depth);
    text_.rest = before;
    return Expected("v, a number or a function");
  }

  absl::StatusOr<Operand> Call(std::string_view name, int depth) {
    const absl::StatusOr<Ufunc> function = ParseUfunc(name);
    if (!function.ok()) return InvalidArgument(function.status().message());
    std::vector<Operand> operands;
    do {
      IXFORM_ASSIGN_OR_RETURN(Operand operand, Whole(kComparisonLevel, depth + 1));
      operands.push_back(std::move(operand));
    } while (Take(","));
    if (!Take(")")) return Expected("',' or ')'");
    return Apply(*function, operands);
  }

  const View& view_;
  TextCursor text_;
};

}  // namespace
}  // namespace internal

absl::StatusOr<View> View::Select(std::string_view text, const Selection::ArrayLoader& load) const {
  return internal::NoThrow([&] { return internal::ExpressionParser(*this, text, load).Parse(); });
}

}  // namespace ixform
