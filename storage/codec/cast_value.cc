// Zarr v3's codec that stores each number as the same number in another type.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "ixform/storage/codec/value_filter.h"

namespace ixform::internal {
namespace {

// It holds every integer and every real that Zarr has.
using Exact = long double;

enum class CastRounding : std::uint8_t { kEven, kZero, kPositive, kNegative, kAway };
enum class CastOverflow : std::uint8_t { kError, kClamp, kWrap };

// In the order of the enumerators.
constexpr std::string_view kCastRoundings[] = {"nearest-even", "towards-zero", "towards-positive",
                                               "towards-negative", "nearest-away"};
constexpr std::string_view kCastOverflows[] = {"error", "clamp", "wrap"};

template <typename Mode>
absl::StatusOr<Mode> ReadMode(const Json& options, const char* key,
                              absl::Span<const std::string_view> words) {
  const Json& given = Member(options, key);
  const auto found = given.is_null() ? words.begin() : std::ranges::find(words, ToText(given));
  if (found != words.end()) return static_cast<Mode>(found - words.begin());
  return InvalidArgument("\"", key, "\" is ", Brief(given), ", not one of ",
                         absl::StrJoin(words, ", "));
}

Exact LoadExact(const DataType& type, const std::byte* from) {
  return IsReal(type) ? LoadReal(type, from) : static_cast<Exact>(LoadInteger(type, from));
}

class CastValue : public ValueFilter {
 public:
  absl::Status Configure(const Json& options, CodecInput& input) override {
    const Json& type = Member(options, "data_type");
    if (type.is_null()) return InvalidArgument("it needs \"data_type\"");
    if (!DataType::Parse(ToText(type)).ok())
      return Unsupported("it does not support ", Brief(type));
    IXFORM_RETURN_IF_ERROR(ReadTypes(nullptr, type, input));
    if (IsTime(plain_.type) || IsTime(coded_.type)) return Unsupported("it does not support times");
    IXFORM_ASSIGN_OR_RETURN(rounding_, ReadMode<CastRounding>(options, "rounding", kCastRoundings));
    IXFORM_ASSIGN_OR_RETURN(overflow_,
                            ReadMode<CastOverflow>(options, "out_of_range", kCastOverflows));
    if (overflow_ == CastOverflow::kWrap && IsReal(coded_.type))
      return InvalidArgument("only integers wrap around, not ", coded_.type.name());
    const Json& maps = Member(options, "scalar_map");
    IXFORM_ASSIGN_OR_RETURN(encoding_, ReadMap(Member(maps, "encode"), plain_.type, coded_.type));
    IXFORM_ASSIGN_OR_RETURN(decoding_, ReadMap(Member(maps, "decode"), coded_.type, plain_.type));
    return absl::OkStatus();
  }

 private:
  using Element = std::array<std::byte, sizeof(double)>;
  using ScalarMap = std::vector<std::pair<Exact, Element>>;

  static absl::StatusOr<ScalarMap> ReadMap(const Json& pairs, const DataType& from,
                                           const DataType& to) {
    constexpr size_t kMostPairs = 1024;
    if (pairs.size() > kMostPairs)
      return InvalidArgument("\"scalar_map\" is past the limit of ", kMostPairs, " pairs");
    ScalarMap map;
    for (const Json& pair : pairs) {
      Element key = {};
      Element value = {};
      if (!pair.is_array() || pair.size() != 2 || !ParseOperand(pair[0], from, key.data()) ||
          !ParseOperand(pair[1], to, value.data())) {
        return InvalidArgument("\"scalar_map\" holds ", Brief(pair), ", not a value of ",
                               from.name(), " and one of ", to.name());
      }
      map.emplace_back(LoadExact(from, key.data()), value);
    }
    return map;
  }

  bool DecodeValues(Index count, const std::byte* coded, std::byte* plain) const override {
    return Cast(count, coded_.type, coded, plain_.type, plain, decoding_);
  }

  bool EncodeValues(Index count, const std::byte* plain, std::byte* coded) const override {
    return Cast(count, plain_.type, plain, coded_.type, coded, encoding_);
  }

  bool Cast(Index count, const DataType& from, const std::byte* in, const DataType& to,
            std::byte* out, const ScalarMap& map) const {
    for (Index i = 0; i < count; ++i, in += from.item_size(), out += to.item_size()) {
      const Exact value = LoadExact(from, in);
      const auto mapped = std::ranges::find_if(map, [&](const auto& pair) {
        return pair.first == value || (std::isnan(pair.first) && std::isnan(value));
      });
      if (mapped != map.end()) {
        std::copy_n(mapped->second.data(), to.item_size(), out);
      } else if (!(IsReal(to) ? CastToReal(value, to, out) : CastToInteger(value, to, out))) {
        return false;
      }
    }
    return true;
  }

  // Whether a value goes to the neighbour of greater magnitude. Both are given as magnitudes.
  bool GoesOutward(Exact value, Exact inner, Exact outer, bool inner_is_even) const {
    const Exact past = std::abs(value) - inner;
    if (past == 0 || rounding_ == CastRounding::kZero) return false;
    if (rounding_ == CastRounding::kPositive) return value > 0;
    if (rounding_ == CastRounding::kNegative) return value < 0;
    const Exact half = (outer - inner) / 2;
    return past == half ? rounding_ == CastRounding::kAway || !inner_is_even : past > half;
  }

  bool CastToInteger(Exact value, const DataType& to, std::byte* out) const {
    if (!std::isfinite(value)) return false;
    const Exact inner = std::floor(std::abs(value));
    const bool goes_out = GoesOutward(value, inner, inner + 1, std::fmod(inner, Exact{2}) == 0);
    Exact whole = std::copysign(goes_out ? inner + 1 : inner, value);
    const Exact span = std::ldexp(Exact{1}, static_cast<int>(8 * to.item_size()));
    const Exact least = to.kind() == Kind::kInt ? -span / 2 : 0;
    const Exact nearest = std::clamp(whole, least, least + (span - 1));
    if (nearest != whole && overflow_ == CastOverflow::kError) return false;
    whole = overflow_ == CastOverflow::kWrap ? std::fmod(whole, span) : nearest;
    StoreInteger(to, static_cast<Wide>(whole), out);
    return true;
  }

  // The bits of a positive real count up with its value, and infinity follows the greatest.
  bool CastToReal(Exact value, const DataType& to, std::byte* out) const {
    StoreReal(to, static_cast<double>(value), out);
    if (std::isnan(value) || LoadReal(to, out) == value) return true;
    const DataType as_bits({}, Kind::kUint, to.item_size());
    const auto real = [&](Wide bits) -> Exact {
      StoreInteger(as_bits, bits, out);
      return LoadReal(to, out);
    };
    const Exact magnitude = std::abs(value);
    StoreReal(to, static_cast<double>(magnitude), out);
    Wide bits = LoadInteger(as_bits, out);
    if (real(bits) > magnitude) --bits;
    const Exact inner = real(bits);
    const Exact outer = std::isinf(real(bits + 1)) ? 2 * inner - real(bits - 1) : real(bits + 1);
    if (magnitude >= outer || GoesOutward(value, inner, outer, bits % 2 == 0)) ++bits;
    const Exact rounded = std::copysign(real(bits), value);
    StoreReal(to, static_cast<double>(rounded), out);
    return std::isfinite(rounded) || overflow_ == CastOverflow::kClamp;
  }

  CastRounding rounding_ = CastRounding::kEven;
  CastOverflow overflow_ = CastOverflow::kError;
  ScalarMap encoding_;
  ScalarMap decoding_;
};

absl::Status CompleteCastValue(Json& options, const CodecInput& input) {
  if (input.zarr_format != 3) return InvalidArgument("it needs Zarr v3");
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"data_type", nullptr},
                                        {"rounding", kCastRoundings[0]},
                                        {"out_of_range", nullptr},
                                        {"scalar_map", nullptr}},
                                       options));
  if (options["out_of_range"].is_null() || options["out_of_range"] == kCastOverflows[0])
    options.erase("out_of_range");
  // JSON has no bare NaN.
  for (Json& pairs : options["scalar_map"]) {
    for (Json& pair : pairs) {
      for (Json& value : pair) {
        if (value.is_number_float() && !std::isfinite(value.get<double>())) value = DumpJson(value);
      }
    }
  }
  if (options["scalar_map"].is_null()) options.erase("scalar_map");
  IXFORM_ASSIGN_OR_RETURN(const DataType type,
                          At(DataType::Parse(ToText(options["data_type"])), "\"data_type\""));
  options["data_type"] = type.name();
  return absl::OkStatus();
}

}  // namespace

void AddCastValue(CodecTable& table) {
  table["cast_value"] = {.factory = MakeValueFilter<CastValue>,
                         .kind = CodecKind::kArrayToArray,
                         .is_elementwise = true,
                         .complete_options = CompleteCastValue};
}

}  // namespace ixform::internal
