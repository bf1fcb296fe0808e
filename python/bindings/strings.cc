#include "python/bindings/strings.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "utf8.h"

namespace ixform::python {
namespace {

// The strings of one array, through NumPy 2's table of C functions. The places in that table are
// part of its ABI, so no header of NumPy's is needed to build.
class NumpyStrings {
 public:
  explicit NumpyStrings(nb::handle array) {
    const nb::object capsule =
        nb::module_::import_("numpy._core._multiarray_umath").attr("_ARRAY_API");
    table_ = static_cast<void**>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
    if (table_ == nullptr) throw nb::python_error();
    const nb::object dtype = array.attr("dtype");
    if (nb::cast<std::string>(dtype.attr("kind")) != "T" ||
        !nb::cast<bool>(array.attr("flags").attr("c_contiguous")))
      throw nb::type_error("the array must be of StringDType, and in C order");
    const auto address = nb::cast<uintptr_t>(array.attr("ctypes").attr("data"));
    data_ = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
    item_size_ = nb::cast<size_t>(dtype.attr("itemsize"));
    allocator_ = Function<void*(PyObject*)>(kAcquireAllocator)(dtype.ptr());
  }
  NumpyStrings(const NumpyStrings&) = delete;
  ~NumpyStrings() { Function<void(void*)>(kReleaseAllocator)(allocator_); }

  bool Set(size_t i, std::string_view text) const {
    return Function<int(void*, void*, const char*, size_t)>(kPack)(
               allocator_, data_ + i * item_size_, text.empty() ? "" : text.data(), text.size()) ==
           0;
  }

  // None for an element that is missing.
  std::optional<std::string_view> Get(size_t i) const {
    struct {
      size_t size = 0;
      const char* data = nullptr;
    } text;
    if (Function<int(void*, const void*, void*)>(kLoad)(allocator_, data_ + i * item_size_,
                                                        &text) != 0)
      return std::nullopt;
    return std::string_view(text.data, text.size);
  }

 private:
  static constexpr int kLoad = 313;
  static constexpr int kPack = 314;
  static constexpr int kAcquireAllocator = 316;
  static constexpr int kReleaseAllocator = 318;

  template <typename Signature>
  Signature* Function(int place) const {
    return reinterpret_cast<Signature*>(table_[place]);
  }

  void** table_;
  std::byte* data_;
  size_t item_size_;
  void* allocator_;
};

bool IsUtf8(std::string_view text) {
  unsigned char all = 0;
  for (const char byte : text) all |= static_cast<unsigned char>(byte);
  return all < 0x80 || utf8::is_valid(text.begin(), text.end());
}

}  // namespace

void PackStrings(const Array& texts, nb::handle out) {
  const absl::Span<std::string_view> elements = Unwrap(texts.Values<std::string_view>());
  if (nb::cast<size_t>(out.attr("size")) != elements.size())
    throw nb::value_error("the strings do not fill the shape");
  const NumpyStrings strings(out);
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!IsUtf8(elements[i]))
      throw nb::value_error(absl::StrCat("string ", i, " of the result is not UTF-8").c_str());
    if (!strings.Set(i, elements[i])) throw std::bad_alloc();
  }
}

Array LoadStrings(nb::handle texts) {
  const Array array = Unwrap(Array::Allocate(Unwrap(DataType::Parse("string")),
                                             nb::cast<std::vector<Index>>(texts.attr("shape"))));
  const absl::Span<std::string_view> elements = Unwrap(array.Values<std::string_view>());
  const NumpyStrings strings(texts);
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::optional<std::string_view> text = strings.Get(i);
    if (!text) throw nb::value_error("a string is missing, which an array cannot store");
    elements[i] = *text;
  }
  array.strings()->KeepAll(elements);
  return array;
}

}  // namespace ixform::python
