#include "ixform/testing/contracts/codec_contract.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "ixform/storage/context/codecs.h"
#include "ixform/storage/create.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/store/handles.h"

namespace ixform::test {
namespace {

using internal::AsBytes;
using internal::AsMutableBytes;

// Enough for several blocks of a block compressor.
constexpr Index kRows = 300;
constexpr Index kColumns = 500;

double ValueAt(Index i) { return static_cast<double>(i / 7 * 31 % 100); }

// One chunk, before and after the codec.
struct Sample {
  explicit Sample(const CodecCase& given) : plain(kRows * kColumns * given.dtype.item_size(), 0) {
    for (Index i = 0; i < kRows * kColumns; ++i)
      internal::StoreReal(given.dtype, ValueAt(i),
                          &AsMutableBytes(plain)[i * given.dtype.item_size()]);
    CodecInput input{given.dtype, {kRows, kColumns}};
    codec = internal::MakeZarrCodec(given.context, given.name, given.options, input).value().codec;
    encoded = codec->Encode(AsBytes(plain)).value();
  }

  // Gives the codec `room` bytes, and checks that it writes nothing behind them.
  absl::StatusOr<std::string> Decode(std::string_view bytes, size_t room) const {
    const std::string guard(64, '!');
    std::string out = std::string(room, '\0') + guard;
    const absl::StatusOr<Index> size =
        codec->Decode(AsBytes(bytes), AsMutableBytes(out).first(room));
    EXPECT_TRUE(out.ends_with(guard)) << "it wrote past the end of its output";
    if (!size.ok()) return size.status();
    EXPECT_LE(*size, room);
    return out.substr(0, *size);
  }

  std::string plain;
  std::shared_ptr<const Codec> codec;
  std::string encoded;
};

}  // namespace

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CodecContract);

TEST_P(CodecContract, DecodesWhatItEncodedInManyThreads) {
  const Sample sample(GetParam());
  std::vector<std::jthread> threads;
  for (const size_t spare : {0, 0, 8, 4096}) {
    threads.emplace_back([&, spare] {
      const std::string encoded = sample.codec->Encode(AsBytes(sample.plain)).value_or("");
      EXPECT_TRUE(sample.Decode(encoded, sample.plain.size() + spare).value_or("") == sample.plain);
    });
  }
}

TEST_P(CodecContract, PromisesOnlyItsTrueEncodedSize) {
  const Sample sample(GetParam());
  const Index size = std::ssize(sample.encoded);
  EXPECT_EQ(sample.codec->EncodedSize(std::ssize(sample.plain)).value_or(size), size);
}

TEST_P(CodecContract, SaysOutOfRangeWhenTheOutputIsTooSmall) {
  const Sample sample(GetParam());
  for (const size_t room : {size_t{8}, sample.plain.size() - 1}) {
    EXPECT_EQ(sample.Decode(sample.encoded, room).status().code(), absl::StatusCode::kOutOfRange)
        << "with room for " << room << " bytes";
  }
}

TEST_P(CodecContract, DoesNotTakeAPartOfAChunkForAllOfIt) {
  const Sample sample(GetParam());
  for (const size_t kept : {size_t{0}, size_t{3}, sample.encoded.size() / 2}) {
    const std::string cut = sample.encoded.substr(0, kept);
    EXPECT_LT(sample.Decode(cut, sample.plain.size()).value_or("").size(), sample.plain.size());
  }
}

TEST_P(CodecContract, StaysInsideItsOutputOnDamagedBytes) {
  const Sample sample(GetParam());
  for (size_t at = 0; at < sample.encoded.size(); at += 1 + at) {
    std::string damaged = sample.encoded;
    damaged[at] = static_cast<char>(~damaged[at]);
    sample.Decode(damaged, sample.plain.size()).IgnoreError();
  }
}

TEST_P(CodecContract, DecodesPartsAsItDecodesTheWhole) {
  const Sample sample(GetParam());
  const Index size = std::ssize(sample.plain);
  std::vector<std::string> texts = {std::string(9, '?'), std::string(size / 4, '?')};
  const Index offsets[] = {3, size / 5};
  const absl::StatusOr<bool> done = sample.codec->DecodeParts(
      internal::MemoryHandle(AsBytes(sample.encoded)), size,
      {{offsets[0], AsMutableBytes(texts[0])}, {offsets[1], AsMutableBytes(texts[1])}});
  ASSERT_EQ(done.status(), absl::OkStatus());
  if (!*done) GTEST_SKIP() << "the codec decodes only whole chunks";
  for (size_t i = 0; i < texts.size(); ++i)
    EXPECT_TRUE(texts[i] == sample.plain.substr(offsets[i], texts[i].size())) << "part " << i;
}

TEST_P(CodecContract, ServesAShardedArray) {
  const CodecCase& given = GetParam();
  const nlohmann::json codec = {{"name", given.name}, {"configuration", given.options}};
  const View view =
      Create(MakeMemoryStore(), "", {10, 9}, given.dtype,
             {.chunks = {4, 4}, .shards = {8, 8}, .codecs = nlohmann::json::array({codec})},
             given.context)
          .value();
  std::vector<double> values(90);
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = ValueAt(i);
  ASSERT_EQ(view.Write(values), absl::OkStatus());
  EXPECT_TRUE(std::ranges::equal(view.Read<double>().value(), values));
}

}  // namespace ixform::test
