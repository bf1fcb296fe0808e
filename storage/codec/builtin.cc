#include "ixform/storage/codec/builtin.h"

namespace ixform::internal {
namespace {

class MissingCodec : public Codec {
 public:
  explicit MissingCodec(absl::Status reason) : reason_(std::move(reason)) {}

  absl::StatusOr<Index> Decode(Bytes /*encoded*/, MutableBytes /*decoded*/) const override {
    return reason_;
  }
  absl::StatusOr<std::string> Encode(Bytes /*decoded*/) const override { return reason_; }

 private:
  absl::Status reason_;
};

// No option of a built-in codec is a list of numbers or of text, so a list of one means its value.
CodecFactory WithUnboxedOptions(CodecFactory factory) {
  return [factory = std::move(factory)](const Json& options, CodecInput& input) {
    Json unboxed = Json::object();
    for (const auto& [key, value] : options.items())
      unboxed[key] = Unboxed(value).is_object() ? value : Unboxed(value);
    return factory(unboxed, input);
  };
}

}  // namespace

CodecTable BuiltinCodecs() {
  CodecTable table;
  for (const auto add :
       {AddBlosc, AddZstd, AddLzma, AddStreamCodecs, AddChecksums, AddByteFilters, AddDelta,
        AddScalingFilters, AddRoundingFilters, AddCastValue, AddHdf5Filters}) {
    add(table);
  }
  for (auto& [name, definition] : table)
    definition.factory = WithUnboxedOptions(std::move(definition.factory));
  return table;
}

std::shared_ptr<const Codec> MakeMissingCodec(absl::Status reason) {
  return std::make_shared<MissingCodec>(std::move(reason));
}

absl::Status ApplyDefaults(const Json& defaults, Json& options) {
  Json complete = defaults;
  for (const auto& [key, value] : options.items()) {
    if (!defaults.contains(key)) return InvalidArgument("it has no option \"", key, "\"");
    Json& option = complete[key];
    if (!option.is_number_integer() && !option.is_boolean()) {
      option = value;
      continue;
    }
    const std::optional<Wide> number = ToInteger(value);
    if (!number || *number != static_cast<int>(*number))
      return InvalidArgument("\"", key, "\" is ", Brief(value), ", not an integer of 32 bits");
    option = option.is_boolean() ? Json(*number != 0) : Json(static_cast<int>(*number));
  }
  options = std::move(complete);
  return absl::OkStatus();
}

absl::Status CheckRange(const Json& options, std::string_view key, int least, int most) {
  const int value = IntegerOption(options, key, least);
  if (value >= least && value <= most) return absl::OkStatus();
  return InvalidArgument("the ", key, " ", value, " is not from ", least, " to ", most);
}

absl::Status CheckChunkSize(const CodecInput& input, Index most_bytes) {
  const Index bytes = SaturatingProduct(input.shape, input.dtype.item_size());
  if (bytes <= most_bytes) return absl::OkStatus();
  return InvalidArgument("a chunk of ", bytes, " bytes is past its limit of ", most_bytes);
}

}  // namespace ixform::internal
