#include "ixform/storage/context/codecs.h"

#include "absl/strings/strip.h"
#include "ixform/storage/context/context_state.h"

namespace ixform {

void Context::AddCodec(const std::string& name, CodecDefinition definition) {
  Edit().codecs[name] = std::move(definition);
}

void Context::set_codec_finder(CodecFinder finder) { Edit().codec_finder = std::move(finder); }

}  // namespace ixform

namespace ixform::internal {
namespace {

absl::StatusOr<CodecDefinition> AskFinder(const Context& context, std::string_view name,
                                          int zarr_format) {
  const CodecFinder& finder = context.internal_state().codec_finder;
  if (!finder) return Unsupported("the codec \"", name, "\" is not supported");
  return NoThrow([&] { return finder(std::string(name), zarr_format); });
}

absl::StatusOr<MadeCodec> Make(const CodecDefinition& definition, std::string_view name,
                               const Json& options, CodecInput& input) {
  CodecInput output = input;
  IXFORM_ASSIGN_OR_RETURN(
      std::shared_ptr<const Codec> codec,
      At(NoThrow([&] { return definition.factory(options, output); }), "codec \"", name, "\""));
  if (!codec) return InvalidArgument("codec \"", name, "\": its factory returned null");
  input = std::move(output);
  return MadeCodec{std::move(codec), definition.kind, definition.is_elementwise};
}

}  // namespace

const CodecDefinition* AddedCodec(const Context& context, std::string_view name) {
  const CodecTable& codecs = context.internal_state().codecs;
  auto found = codecs.find(name);
  if (found == codecs.end()) found = codecs.find(absl::StripPrefix(name, "numcodecs."));
  return found == codecs.end() ? nullptr : &found->second;
}

absl::StatusOr<CodecDefinition> FindCodec(const Context& context, std::string_view name,
                                          int zarr_format) {
  if (const CodecDefinition* added = AddedCodec(context, name)) return *added;
  return AskFinder(context, name, zarr_format);
}

absl::StatusOr<MadeCodec> MakeZarrCodec(const Context& context, std::string_view name,
                                        const Json& options, CodecInput& input) {
  absl::Status refusal;
  if (const CodecDefinition* added = AddedCodec(context, name)) {
    absl::StatusOr<MadeCodec> made = Make(*added, name, options, input);
    if (!absl::IsUnimplemented(made.status())) return made;
    refusal = made.status();
  }
  const absl::StatusOr<CodecDefinition> found = AskFinder(context, name, input.zarr_format);
  if (!found.ok())
    return refusal.ok() || absl::IsCancelled(found.status()) ? found.status() : refusal;
  return Make(*found, name, options, input);
}

absl::StatusOr<std::optional<Hdf5Codec>> MakeHdf5Codec(const Context& context, int filter,
                                                       absl::Span<const unsigned> parameters,
                                                       CodecInput& input) {
  input.zarr_format = 0;
  for (const auto& entry : context.internal_state().codecs) {
    const CodecDefinition& definition = entry.second;
    if (filter == 0 || definition.hdf5_filter != filter) continue;
    Json options = Json::object();
    IXFORM_RETURN_IF_ERROR(NoThrow([&] {
      if (definition.hdf5_options) definition.hdf5_options(parameters, options);
      return absl::OkStatus();
    }));
    IXFORM_ASSIGN_OR_RETURN(MadeCodec made, Make(definition, entry.first, options, input));
    return Hdf5Codec{entry.first, std::move(options), std::move(made.codec)};
  }
  return std::nullopt;
}

}  // namespace ixform::internal
