#include "python/bindings/codecs.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "python/bindings/exceptions.h"
#include "python/bindings/gil.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using internal::Json;

template <typename Call>
auto CallPython(absl::StatusCode code_of_exceptions, Call&& call) -> decltype(call()) {
  const AcquireGil gil;
  try {
    return call();
  } catch (const nb::python_error& error) {
    // Ctrl-C is no fault of the codec's, so nothing may be tried in its place.
    const bool is_interrupt = !error.matches(PyExc_Exception);
    return FromPythonError(error, is_interrupt ? absl::StatusCode::kCancelled : code_of_exceptions);
  }
}

// Calls `method` of a _codecs.Stage with a copy of `bytes`, since an exception's traceback may keep
// the argument alive, and gives `use` the bytes that it returns.
template <typename Use>
auto CallStage(nb::handle stage, const char* method, Bytes bytes, Use&& use) {
  return CallPython(absl::StatusCode::kUnknown, [&] {
    const nb::object result = stage.attr(method)(nb::bytearray(bytes.data(), bytes.size()));
    Py_buffer buffer;
    if (PyObject_GetBuffer(result.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
    const absl::Cleanup release = [&] { PyBuffer_Release(&buffer); };
    return use(Bytes(static_cast<const std::byte*>(buffer.buf), buffer.len));
  });
}

class PythonCodec : public Codec {
 public:
  explicit PythonCodec(const nb::object& stage)
      : stage_(ShareWithThreads<nb::object>(stage)),
        encoded_size_(nb::cast<std::optional<Index>>(stage.attr("encoded_size"))) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    return CallStage(*stage_, "decode", encoded, [&](Bytes made) -> absl::StatusOr<Index> {
      if (made.size() > decoded.size()) return internal::DoesNotFit(decoded);
      std::ranges::copy(made, decoded.begin());
      return std::ssize(made);
    });
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    return CallStage(*stage_, "encode", decoded, [](Bytes made) {
      return absl::StatusOr<std::string>(internal::AsText(made));
    });
  }

  std::optional<Index> EncodedSize(Index /*decoded_size*/) const override { return encoded_size_; }

 private:
  std::shared_ptr<nb::object> stage_;
  std::optional<Index> encoded_size_;
};

// Calls a method of a _codecs.Definition.
nb::object CallDefinition(nb::handle definition, const char* method, const Json& options,
                          const CodecInput& input) {
  return definition.attr(method)(internal::DumpJson(options), input.dtype.full_name(),
                                 ToTuple(input.shape), input.big_endian);
}

internal::CodecResult MakeCodec(nb::handle definition, const Json& options, CodecInput& input) {
  // With this code the array still opens, and the exception waits for a chunk to be decoded.
  return CallPython(absl::StatusCode::kUnimplemented, [&]() -> internal::CodecResult {
    const nb::object stage = CallDefinition(definition, "make", options, input);
    if (const nb::object output = stage.attr("output"); !output.is_none()) {
      const auto type = nb::cast<std::string>(output[0]);
      const auto shape = nb::cast<std::vector<Index>>(output[1]);
      IXFORM_ASSIGN_OR_RETURN(input.dtype, DataType::Parse(type));
      input.big_endian = type.starts_with('>');
      input.shape.assign(shape.begin(), shape.end());
    }
    return std::make_shared<PythonCodec>(stage);
  });
}

absl::Status CompleteOptions(nb::handle definition, Json& options, const CodecInput& input) {
  return CallPython(absl::StatusCode::kInvalidArgument, [&]() -> absl::Status {
    const nb::object text = CallDefinition(definition, "complete", options, input);
    IXFORM_ASSIGN_OR_RETURN(options, internal::ParseJson(nb::cast<std::string>(text)));
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<CodecDefinition> FindPythonCodec(const std::string& name, int zarr_format) {
  return CallPython(absl::StatusCode::kUnimplemented, [&]() -> absl::StatusOr<CodecDefinition> {
    const nb::object found = nb::module_::import_("ixform._codecs").attr("find")(name, zarr_format);
    if (nb::isinstance<nb::str>(found))
      return absl::UnimplementedError(nb::cast<std::string>(found));
    const auto shared = ShareWithThreads<nb::object>(found);
    CodecDefinition definition;
    definition.factory = [shared](const Json& options, CodecInput& input) {
      return MakeCodec(*shared, options, input);
    };
    definition.complete_options = [shared](Json& options, const CodecInput& input) {
      return CompleteOptions(*shared, options, input);
    };
    if (const nb::object kind = found.attr("kind"); !kind.is_none())
      definition.kind = static_cast<CodecKind>(nb::cast<int>(kind));
    definition.zarr3_name = nb::cast<std::string>(found.attr("zarr3_name"));
    return definition;
  });
}

void BindCodecs(nb::module_& /*module*/) {}

}  // namespace ixform::python
