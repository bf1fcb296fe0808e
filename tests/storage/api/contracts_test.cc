// Holds the library's own stores, codecs and sources to what it asks of its users'.

#include <atomic>

#include "ixform/storage/store/objects.h"
#include "ixform/testing/contracts/codec_contract.h"
#include "ixform/testing/contracts/source_contract.h"
#include "ixform/testing/contracts/store_contract.h"
#include "tests/storage/support.h"

namespace ixform::test {
namespace {

std::shared_ptr<Store> Filled(std::shared_ptr<Store> store, const Objects& objects) {
  for (const auto& [key, contents] : objects)
    EXPECT_EQ(internal::Put(*store, key, contents), absl::OkStatus());
  return store;
}

std::shared_ptr<Store> NewFolder() {
  static std::atomic<int> count = 0;
  return OpenFileStore(testing::TempDir() + "/store" + std::to_string(count++), false).value();
}

View InZarr(const Array& values, const CreateOptions& options) {
  const View view = Create(MakeMemoryStore(), "", values.shape(), values.dtype(), options).value();
  EXPECT_EQ(view.Write(values.ref()), absl::OkStatus());
  return view;
}

std::shared_ptr<const Source> Joined(const Array& values) {
  const View chunked = InZarr(values, {.chunks = {3, 3, 3}});
  return Concat({At(chunked, "[:, :4]"), At(*FromArray(values), "[:, 4:]")}, 1)->source();
}

}  // namespace
}  // namespace ixform::test

IXFORM_TEST_STORE(Memory,
                  [](const Objects& objects) { return Filled(MakeMemoryStore(), objects); });
IXFORM_TEST_STORE(Files, [](const Objects& objects) { return Filled(NewFolder(), objects); });

IXFORM_TEST_SOURCE(Memory, [](const Array& values) { return FromArray(values)->source(); });
IXFORM_TEST_SOURCE(Concat, Joined);
IXFORM_TEST_SOURCE(Sharded, [](const Array& values) {
  return InZarr(values, {.chunks = {2, 3, 4}, .shards = {4, 6, 4}}).source();
});

IXFORM_TEST_CODEC(Zstd, {.name = "zstd"});
IXFORM_TEST_CODEC(Blosc, {.name = "blosc", .options = {{"cname", "lz4"}, {"blocksize", 16384}}});
IXFORM_TEST_CODEC(Gzip, {.name = "gzip"});
IXFORM_TEST_CODEC(Zlib, {.name = "zlib"});
IXFORM_TEST_CODEC(Bzip2, {.name = "bz2", .dtype = DataType::Of<uint8_t>()});
IXFORM_TEST_CODEC(Lz4, {.name = "lz4"});
IXFORM_TEST_CODEC(Lzma, {.name = "lzma", .options = {{"preset", 0}}});
IXFORM_TEST_CODEC(Shuffle, {.name = "shuffle"});
IXFORM_TEST_CODEC(Delta, {.name = "delta"});
IXFORM_TEST_CODEC(Crc32c, {.name = "crc32c"});
IXFORM_TEST_CODEC(Fletcher32, {.name = "fletcher32"});
