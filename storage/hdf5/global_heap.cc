#include "ixform/storage/hdf5/global_heap.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

// The library makes none smaller, and lets them grow to about the second.
constexpr Index kLeastCollection = Index{4} << 10;
constexpr Index kUsualCollection = Index{64} << 10;
constexpr size_t kCollectionsTogether = 64;

absl::Status DamagedHeap() { return DataLoss("the heap that holds its strings is damaged"); }

uint64_t LoadNumber(const void* bytes, Index size) {
  if (size >= 8) return Load<uint64_t>(bytes);
  uint64_t number = 0;
  std::memcpy(&number, bytes, size);
  return number;
}

size_t AlignedInHeap(size_t size) { return (size + 7) / 8 * 8; }

struct WantedString {
  uint64_t address;
  size_t position;  // Among the references.
};

struct Collection {
  Index offset = 0;
  absl::Span<const WantedString> wanted;
  Buffer bytes;
};

// Their sizes are in their headers, so the first read is a guess.
absl::Status FetchCollections(const Handle& file, Index length_size,
                              std::vector<Collection>& wave) {
  const Index guess = file.internal_is_near() ? kLeastCollection : kUsualCollection;
  std::vector<ReadRequest> requests;
  for (Collection& each : wave) {
    each.bytes = Buffer(std::min(guess, file.size() - each.offset));
    requests.push_back({each.offset, each.bytes.span()});
  }
  IXFORM_RETURN_IF_ERROR(file.Read(requests));
  requests.clear();
  for (Collection& each : wave) {
    const Index held = std::ssize(each.bytes.span());
    if (held < 8 + length_size || !AsText(each.bytes.span()).starts_with("GCOL\1"))
      return DamagedHeap();
    const uint64_t size = LoadNumber(each.bytes.data() + 8, length_size);
    if (size > static_cast<uint64_t>(file.size() - each.offset)) return DamagedHeap();
    if (static_cast<Index>(size) == held) continue;
    Buffer whole(static_cast<Index>(size));
    std::copy_n(each.bytes.data(), std::min<Index>(held, static_cast<Index>(size)), whole.data());
    each.bytes = std::move(whole);
    if (static_cast<Index>(size) > held) {
      requests.push_back({each.offset + held, each.bytes.span().subspan(held)});
    }
  }
  return requests.empty() ? absl::OkStatus() : file.Read(requests);
}

// By their numbers. Number 0 is the free space.
absl::Status ListObjects(std::string_view collection, Index length_size,
                         std::vector<std::string_view>& objects) {
  const size_t header = AlignedInHeap(8 + length_size);  // Of the collection, and of each object.
  objects.clear();
  for (size_t at = header; at + header <= collection.size();) {
    const size_t number = Load<uint16_t>(&collection[at]);
    const uint64_t size = LoadNumber(&collection[at + 8], length_size);
    if (number == 0) break;
    if (size > collection.size() - at - header) return DamagedHeap();
    if (number >= objects.size()) objects.resize(2 * number);
    objects[number] = {collection.data() + at + header, size};
    at += header + AlignedInHeap(size);
  }
  return absl::OkStatus();
}

}  // namespace

Index LengthOfString(const std::byte* reference) { return Load<uint32_t>(reference); }

absl::StatusOr<Buffer> ReadHeapStrings(const Handle& file, const Addressing& addressing,
                                       const std::byte* references, Index step,
                                       absl::Span<std::string_view> strings) {
  const auto room = static_cast<uint64_t>(file.size() - addressing.base);
  std::vector<WantedString> wanted;
  wanted.reserve(strings.size());
  Index total = 0;
  for (size_t i = 0; i < strings.size(); ++i) {
    const std::byte* reference = references + i * step;
    const Index length = LengthOfString(reference);
    const uint64_t address = LoadNumber(reference + 4, addressing.address_size);
    if (length == 0 || address == 0) continue;
    if (address >= room || static_cast<uint64_t>(length) > room - address) return DamagedHeap();
    wanted.push_back({address, i});
    total += length;
  }
  if (!std::ranges::is_sorted(wanted, {}, &WantedString::address)) {
    std::ranges::stable_sort(wanted, {}, &WantedString::address);
  }

  Buffer text(total);
  char* end = reinterpret_cast<char*>(text.data());
  std::vector<std::string_view> objects;
  for (absl::Span<const WantedString> rest = wanted; !rest.empty();) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    std::vector<Collection> wave;
    while (!rest.empty() && wave.size() < kCollectionsTogether) {
      const uint64_t address = rest[0].address;
      const size_t count =
          std::ranges::upper_bound(rest, address, {}, &WantedString::address) - rest.begin();
      wave.push_back({addressing.base + static_cast<Index>(address), rest.first(count)});
      rest.remove_prefix(count);
    }
    IXFORM_RETURN_IF_ERROR(FetchCollections(file, addressing.length_size, wave));
    for (const Collection& collection : wave) {
      IXFORM_RETURN_IF_ERROR(
          ListObjects(AsText(collection.bytes.span()), addressing.length_size, objects));
      for (const WantedString& each : collection.wanted) {
        const std::byte* reference = references + each.position * step;
        const size_t number = Load<uint32_t>(reference + 4 + addressing.address_size);
        if (number >= objects.size() || std::ssize(objects[number]) != LengthOfString(reference)) {
          return DamagedHeap();
        }
        strings[each.position] = {end, objects[number].size()};
        end = std::ranges::copy(objects[number], end).out;
      }
    }
  }
  return text;
}

}  // namespace ixform::internal::hdf5
