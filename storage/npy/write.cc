// Streams a view as a .npy file.

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/npy/header.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// The header needs the length of the longest text, so text is read twice.
absl::StatusOr<DataType> TypeInFile(const View& view) {
  if (view.dtype().kind() == Kind::kBfloat16) return DataType::Of<float>();
  if (!view.dtype().is_variable_length()) return view.dtype();
  const bool is_unicode = view.dtype().kind() == Kind::kString;
  size_t longest = 1;
  IXFORM_RETURN_IF_ERROR(ForEachBlock(view, {}, [&](const Block&, const Array& values) {
    const absl::Span<const std::string_view> texts = *values.Values<std::string_view>();
    for (const std::string_view text : texts) {
      if (text.size() > longest)
        longest = std::max(longest, is_unicode ? DecodeUtf8(text).size() : text.size());
    }
    return absl::OkStatus();
  }));
  return DataType::Parse(absl::StrCat(is_unicode ? "U" : "S", longest));
}

}  // namespace
}  // namespace internal

absl::Status WriteNpy(const View& view, absl::FunctionRef<absl::Status(std::string_view)> append,
                      const std::function<void(Index done, Index total)>& progress) {
  return internal::NoThrow([&]() -> absl::Status {
    IXFORM_RETURN_IF_ERROR(view.domain().CountElements().status());
    IXFORM_ASSIGN_OR_RETURN(const DataType type, internal::TypeInFile(view));
    IXFORM_RETURN_IF_ERROR(append(internal::FormatNpyHeader(type, view.shape())));
    const Index total = internal::SaturatingProduct(view.shape(), type.item_size());
    Index done = 0;
    BlockOptions options{.c_order = true};
    options.memory /= internal::CeilDiv(type.item_size(), view.dtype().item_size());
    return ForEachBlock(view, options, [&](const Block&, Array values) -> absl::Status {
      if (type != values.dtype()) {
        IXFORM_ASSIGN_OR_RETURN(values, internal::Convert(values.ref(), type));
      }
      const Bytes bytes(values.data(), values.num_elements() * type.item_size());
      IXFORM_RETURN_IF_ERROR(append(internal::AsText(bytes)));
      done += std::ssize(bytes);
      if (progress) progress(done, total);
      return absl::OkStatus();
    });
  });
}

}  // namespace ixform
