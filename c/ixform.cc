#include "ixform/c/ixform.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "ixform/c/options.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create.h"
#include "ixform/storage/open.h"
#include "ixform/storage/saved.h"
#include "ixform/transform/internal/status.h"

struct ixform_view {  // NOLINT(readability-identifier-naming)
  ixform::Node node;
  ixform::Context context;
};

namespace ixform::c {
namespace {

using internal::InvalidArgument;

static_assert(IXFORM_MAX_RANK == kMaxRank);

thread_local std::string last_error;

using Named = std::pair<const char*, const void*>;

ixform_status Run(std::initializer_list<Named> required, absl::FunctionRef<absl::Status()> body) {
  const absl::Status status = internal::NoThrow([&]() -> absl::Status {
    for (const auto& [name, pointer] : required) {
      if (pointer == nullptr) return InvalidArgument("the argument ", name, " is NULL");
    }
    return body();
  });
  if (status.ok()) return IXFORM_OK;
  try {
    last_error = status.message();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";  // Short enough to need none.
  }
  return status.raw_code();
}

template <typename T>
void Clear(T** result) {
  if (result != nullptr) *result = nullptr;
}

absl::Status HandOver(absl::StatusOr<Node> node, const Context& context, ixform_view** result) {
  if (!node.ok()) return node.status();
  *result = new ixform_view{*std::move(node), context};
  return absl::OkStatus();
}

absl::Status HandOver(const std::string& text, char** result) {
  *result = strdup(text.c_str());
  return *result != nullptr ? absl::OkStatus() : internal::TooLarge("out of memory");
}

absl::StatusOr<Node> ToNode(absl::StatusOr<View> view) {
  if (!view.ok()) return view.status();
  return Node{*std::move(view)};
}

absl::StatusOr<IndexSpan> ToShape(int rank, const int64_t* shape) {
  if (rank < 0 || rank > kMaxRank) {
    return InvalidArgument("the rank ", rank, " is not between 0 and ", kMaxRank);
  }
  if (rank > 0 && shape == nullptr) return InvalidArgument("the argument shape is NULL");
  return IndexSpan(shape, rank);
}

template <typename Byte>
absl::StatusOr<BasicArrayRef<Byte>> ToBuffer(const View& view, const char* dtype, int rank,
                                             const int64_t* shape, const int64_t* byte_strides,
                                             Byte* data) {
  IXFORM_ASSIGN_OR_RETURN(const DataType type, DataType::Parse(dtype));
  if (type.is_variable_length() || std::string_view(dtype).starts_with('>')) {
    return InvalidArgument("a buffer holds elements of one size in the machine's byte order, not ",
                           dtype);
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexSpan sizes, ToShape(rank, shape));
  if (!std::ranges::equal(sizes, view.shape())) {
    return InvalidArgument("the view has shape ", internal::Tuple(view.shape()),
                           ", but the buffer has ", internal::Tuple(sizes));
  }
  if (data == nullptr && !view.domain().empty())
    return InvalidArgument("the argument data is NULL");
  // No process has more addresses.
  constexpr double kMostBytes = 0x1p56;
  double extent = 0;
  for (int d = 0; d < rank; ++d) {
    if (byte_strides == nullptr || sizes[d] < 2 || view.domain().empty()) continue;
    extent += std::abs(static_cast<double>(byte_strides[d])) * static_cast<double>(sizes[d] - 1);
    if (extent >= kMostBytes) {
      return InvalidArgument("the stride ", byte_strides[d], " of dimension ", d,
                             " leads past any memory");
    }
    // A write may repeat one element, as in broadcasting.
    if (byte_strides[d] == 0 && std::is_const_v<Byte>) continue;
    if (byte_strides[d] <= -type.item_size() || byte_strides[d] >= type.item_size()) continue;
    return InvalidArgument("the stride ", byte_strides[d], " of dimension ", d,
                           " is shorter than an element; strides count bytes");
  }
  return BasicArrayRef<Byte>{type, data, view.shape(),
                             byte_strides != nullptr
                                 ? RankVector<Index>(byte_strides, byte_strides + rank)
                                 : internal::COrderStrides(sizes, type.item_size())};
}

absl::StatusOr<nlohmann::json> Describe(const Node& node) {
  if (const Group* group = std::get_if<Group>(&node.value)) {
    IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> members, group->ListMembers());
    return nlohmann::json{{"kind", "group"},
                          {"format", group->info().format},
                          {"attributes", group->info().attributes.ToJson()},
                          {"members", members}};
  }
  const View& view = std::get<View>(node.value);
  std::vector<std::string> labels;
  for (const Dimension& dimension : view.domain().dimensions()) labels.push_back(dimension.label);
  return nlohmann::json{{"kind", "array"},
                        {"format", view.info().format},
                        {"attributes", view.attributes().ToJson()},
                        {"shape", view.shape()},
                        {"dtype", view.dtype().full_name()},
                        {"labels", labels},
                        {"fill_value", view.info().fill_value}};
}

// Strict JSON has no number for these, so they are spelt as in Zarr.
void SpellNonFinite(nlohmann::json& value) {
  if (value.is_structured()) {
    for (nlohmann::json& child : value) SpellNonFinite(child);
  } else if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    value = internal::DumpJson(value);
  }
}

}  // namespace
}  // namespace ixform::c

// NOLINTBEGIN(readability-identifier-naming, google-build-using-namespace)
using namespace ixform;
using namespace ixform::c;

ixform_status ixform_open(const char* location, const char* options, ixform_view** view) {
  Clear(view);
  return Run({{"location", location}, {"view", view}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const auto settings, ParseOpenSettings(options));
    return HandOver(OpenNode(location, settings.options, settings.context), settings.context, view);
  });
}

ixform_status ixform_create(const char* location, int rank, const int64_t* shape, const char* dtype,
                            const char* options, ixform_view** view) {
  Clear(view);
  return Run({{"location", location}, {"dtype", dtype}, {"view", view}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const IndexSpan sizes, ToShape(rank, shape));
    IXFORM_ASSIGN_OR_RETURN(const DataType type, DataType::Parse(dtype));
    IXFORM_ASSIGN_OR_RETURN(const auto settings, ParseCreateSettings(options));
    return HandOver(ToNode(Create(location, sizes, type, settings.options, settings.context)),
                    settings.context, view);
  });
}

ixform_status ixform_select(const ixform_view* view, const char* text, ixform_view** result) {
  Clear(result);
  return Run({{"view", view}, {"text", text}, {"result", result}}, [&] {
    const std::string_view chain = text;
    const Group* group = std::get_if<Group>(&view->node.value);
    return HandOver(group != nullptr ? group->Select(chain)
                                     : ToNode(std::get<View>(view->node.value).Select(chain)),
                    view->context, result);
  });
}

ixform_status ixform_shape(const ixform_view* view, int* rank, int64_t* shape) {
  return Run({{"view", view}, {"rank", rank}, {"shape", shape}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const View array, view->node.ToArray());
    *rank = array.rank();
    std::ranges::copy(array.shape(), shape);
    return absl::OkStatus();
  });
}

ixform_status ixform_describe(const ixform_view* view, char** json) {
  Clear(json);
  return Run({{"view", view}, {"json", json}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(nlohmann::json described, Describe(view->node));
    SpellNonFinite(described);
    return HandOver(internal::DumpJson(described), json);
  });
}

ixform_status ixform_read(const ixform_view* view, const char* dtype, int rank,
                          const int64_t* shape, const int64_t* byte_strides, void* data) {
  return Run({{"view", view}, {"dtype", dtype}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const View array, view->node.ToArray());
    IXFORM_ASSIGN_OR_RETURN(const ArrayRef buffer, ToBuffer(array, dtype, rank, shape, byte_strides,
                                                            static_cast<std::byte*>(data)));
    if (buffer.dtype != array.dtype()) {
      return InvalidArgument("the view's elements are ", array.dtype().name(), ", not ", dtype,
                             "; select \".astype('", dtype, "')\" to convert them");
    }
    return array.ReadInto(buffer);
  });
}

ixform_status ixform_write(const ixform_view* view, const char* dtype, int rank,
                           const int64_t* shape, const int64_t* byte_strides, const void* data) {
  return Run({{"view", view}, {"dtype", dtype}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const View array, view->node.ToArray());
    IXFORM_ASSIGN_OR_RETURN(
        const ConstArrayRef buffer,
        ToBuffer(array, dtype, rank, shape, byte_strides, static_cast<const std::byte*>(data)));
    return array.Write(buffer);
  });
}

ixform_status ixform_save(const ixform_view* view, const char* location) {
  return Run({{"view", view}, {"location", location}},
             [&] { return Save(view->node, location, view->context); });
}

ixform_status ixform_to_json(const ixform_view* view, const char* folder, char** json) {
  Clear(json);
  return Run({{"view", view}, {"folder", folder}, {"json", json}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const std::string text, ToJson(view->node, folder, view->context));
    return HandOver(text, json);
  });
}

ixform_status ixform_from_json(const char* json, const char* folder, const char* options,
                               ixform_view** view) {
  Clear(view);
  return Run({{"json", json}, {"folder", folder}, {"view", view}}, [&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const auto settings, ParseOpenSettings(options));
    return HandOver(FromJson(json, folder, settings.options, settings.context), settings.context,
                    view);
  });
}

const char* ixform_last_error() { return last_error.c_str(); }

void ixform_free(ixform_view* view) { delete view; }
void ixform_free_text(char* text) { std::free(text); }  // NOLINT(*-no-malloc)
// NOLINTEND(readability-identifier-naming, google-build-using-namespace)
