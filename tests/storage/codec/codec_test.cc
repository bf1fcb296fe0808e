#include <algorithm>
#include <random>
#include <utility>

#include "gtest/gtest.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/element/convert_records.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/store/handles.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using ixform::internal::AsBytes;
using ixform::internal::AsMutableBytes;
using ixform::internal::AsText;
using nlohmann::json;

class Unchanged : public Codec {
 public:
  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() > decoded.size()) return absl::OutOfRangeError("no room");
    return std::ranges::copy(encoded, decoded.begin()).out - decoded.begin();
  }
  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    return std::string(AsText(decoded));
  }
};

ixform::internal::CodecResult MakeUnchanged(const json& /*options*/, CodecInput& /*input*/) {
  return std::make_shared<Unchanged>();
}

std::vector<std::string> StoredOrder(const json& codecs, const Context& context) {
  const View view = Counting({4}, {.codecs = codecs}, MakeMemoryStore(), context);
  EXPECT_THAT(ValuesOf(view), ElementsAre(0, 1, 2, 3));
  std::vector<std::string> names;
  for (const json& codec : view.info().codecs) names.push_back(codec["name"]);
  return names;
}

TEST(OwnCodec, IsStoredAtThePlaceOfItsKind) {
  Context context;
  context.AddCodec("filter", {.factory = MakeUnchanged, .kind = CodecKind::kArrayToArray});
  context.AddCodec("image", {.factory = MakeUnchanged, .kind = CodecKind::kArrayToBytes});
  context.AddCodec("plain", MakeUnchanged);
  context.AddCodec("cast", [](const json& options, CodecInput& input) {
    input.dtype = DataType::Of<float>();
    return MakeUnchanged(options, input);
  });
  EXPECT_THAT(StoredOrder({"filter", "zstd"}, context), ElementsAre("filter", "bytes", "zstd"));
  EXPECT_THAT(StoredOrder({"filter", "image", "crc32c"}, context),
              ElementsAre("filter", "image", "crc32c"));
  EXPECT_THAT(StoredOrder({"plain", "zstd"}, context), ElementsAre("bytes", "plain", "zstd"));
  EXPECT_THAT(StoredOrder({"plain", "bytes"}, context), ElementsAre("plain", "bytes"));
  EXPECT_THAT(StoredOrder({"cast", "zstd"}, context), ElementsAre("cast", "bytes", "zstd"));
  EXPECT_THAT(
      Create(MakeMemoryStore(), "", {4}, DataType(), {.codecs = {"zstd", "filter"}}, context),
      FailsWith(kInvalidArgument, "must come before"));
}

TEST(OwnCodec, CompletesItsOptionsAndServesItsHdf5Filter) {
  CodecDefinition definition{.factory = MakeUnchanged, .zarr3_name = "numcodecs.own"};
  definition.complete_options = [](json& options, const CodecInput& /*input*/) {
    return ixform::internal::ApplyDefaults({{"effort", 7}}, options);
  };
  definition.hdf5_filter = 400;
  definition.hdf5_options = [](absl::Span<const unsigned> parameters, json& options) {
    options["effort"] = parameters[1];
  };
  Context context;
  context.AddCodec("own", definition);
  EXPECT_EQ(Counting({4}, {.codecs = {"own"}}, MakeMemoryStore(), context).info().codecs[1],
            json::parse(R"({"name": "numcodecs.own", "configuration": {"effort": 7}})"));
  const json stray = json::parse(R"([{"id": "own", "level": 1}])");
  EXPECT_THAT(Create(MakeMemoryStore(), "", {4}, DataType(), {.codecs = stray}, context),
              FailsWith(kInvalidArgument, "no option \"level\""));
  CodecInput input;
  EXPECT_EQ(
      Ok(ixform::internal::MakeHdf5Codec(context, 400, {5, 3}, input)).value().options["effort"],
      3);
  EXPECT_FALSE(Ok(ixform::internal::MakeHdf5Codec(context, 401, {}, input)));
}

class Throwing : public Codec {
 public:
  absl::StatusOr<Index> Decode(Bytes /*encoded*/, MutableBytes /*decoded*/) const override {
    throw std::runtime_error("in Decode");
  }
  absl::StatusOr<std::string> Encode(Bytes /*decoded*/) const override { throw 1; }
  std::optional<Index> EncodedSize(Index /*decoded_size*/) const override { throw 2; }
  std::optional<CodecBlocks> EncodedBlocks(Index /*decoded_size*/) const override { throw 3; }
  absl::StatusOr<bool> DecodeParts(const Handle& /*encoded*/, Index /*decoded_size*/,
                                   absl::Span<const ReadRequest> /*parts*/) const override {
    throw std::runtime_error("in DecodeParts");
  }
};

class Boasting : public Codec {
 public:
  absl::StatusOr<Index> Decode(Bytes /*encoded*/, MutableBytes decoded) const override {
    return std::ssize(decoded) + 1;
  }
};

// An array of zstd chunks, opened with this codec in place of zstd.
View OpenWith(const std::shared_ptr<const Codec>& codec) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  Counting({64}, {.chunks = {8}}, store);
  Context context;
  context.AddCodec("zstd", [codec](const json&, CodecInput&) { return codec; });
  return Ok(Open(store, "", {.writable = true}, context));
}

TEST(OwnCodec, NothingThatItThrowsEscapes) {
  const View view = OpenWith(std::make_shared<Throwing>());
  EXPECT_THAT(view.Read(), FailsWith(kInvalidArgument, "zstd: in Decode"));
  EXPECT_THAT(At(view, "[3]").Read(), FailsWith(kInvalidArgument, "zstd: in DecodeParts"));
  EXPECT_THAT(Fill(view, 1), FailsWith(kUnknown, "zstd"));
}

TEST(OwnCodec, ALengthPastItsRoomIsAnError) {
  EXPECT_THAT(OpenWith(std::make_shared<Boasting>()).Read(), FailsWith(kDataLoss, "33 bytes"));
}

TEST(MissingCodec, FailsOnlyForAChunkThatMustBeDecoded) {
  Context knowing;
  knowing.AddCodec("mystery", {.factory = MakeUnchanged, .kind = CodecKind::kArrayToBytes});
  for (const std::vector<ChunkSizes>& shards : {std::vector<ChunkSizes>(), {8}}) {
    const std::shared_ptr<Store> store = MakeMemoryStore();
    const CreateOptions options{.chunks = {4}, .shards = shards, .codecs = {"mystery"}};
    Ok(Fill(At(Ok(Create(store, "", {8}, DataType::Of<int32_t>(), options, knowing)), "[:4]"), 5));
    const View view = Ok(Open(store, "", {.writable = true}));
    EXPECT_EQ(Ok(view.Explain()).chunks_touched, 2);
    EXPECT_THAT(ValuesOf(At(view, "[6:]")), ElementsAre(0, 0));
    EXPECT_THAT(view.Read(), FailsWith(kUnimplemented, "\"mystery\""));
    EXPECT_THAT(Fill(view, 1), FailsWith(kUnimplemented, "\"mystery\""));

    Context finding;
    finding.set_codec_finder([](const std::string& name, int zarr_format) {
      EXPECT_EQ(name, "mystery");
      EXPECT_EQ(zarr_format, 3);
      return CodecDefinition{.factory = MakeUnchanged};
    });
    EXPECT_THAT(ValuesOf(At(Ok(Open(store, "", finding)), "[3:5]")), ElementsAre(5, 0));
  }
}

class CountingHandle : public ixform::internal::MemoryHandle {
 public:
  using MemoryHandle::MemoryHandle;

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    ++calls;
    for (const ReadRequest& request : requests) bytes += std::ssize(request.into);
    return MemoryHandle::Read(requests);
  }
  const std::byte* data() const override { return nullptr; }
  bool internal_is_near() const override { return is_near; }

  bool is_near = false;
  mutable Index calls = 0;
  mutable Index bytes = 0;
};

std::shared_ptr<const Codec> Make(std::string_view name, const json& options, Index count) {
  CodecInput input{DataType::Of<int32_t>(), {count}};
  return Ok(ixform::internal::MakeZarrCodec(Context(), name, options, input)).codec;
}

std::string Noise(Index size, unsigned seed) {
  std::minstd_rand random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8 & 15);
  return bytes;
}

TEST(Blosc, FetchesItsTableAndThenAllNeededBlocksAtOnce) {
  constexpr Index kSize = (Index{8} << 20) + 12;
  const std::string plain = Noise(kSize, 1);
  for (const json& options : {json{{"cname", "lz4"}, {"shuffle", 2}},
                              json{{"cname", "zstd"}, {"clevel", 1}, {"blocksize", 4096}}}) {
    const std::shared_ptr<const Codec> blosc = Make("blosc", options, kSize / 4);
    CountingHandle stored(Ok(blosc->Encode(AsBytes(plain))));
    std::string decoded(kSize, '\0');
    std::vector<ReadRequest> parts;
    for (const ByteRange part :
         {ByteRange{5, 10}, {20, 7}, {(3 << 20) - 9, 300'000}, {kSize - 20, 20}})
      parts.push_back({part.offset, AsMutableBytes(decoded).subspan(part.offset, part.size)});
    ASSERT_TRUE(Ok(blosc->DecodeParts(stored, kSize, parts)));
    for (const auto& [offset, into] : parts)
      EXPECT_TRUE(AsText(into) == plain.substr(offset, into.size())) << offset;
    EXPECT_EQ(stored.calls, 2);
    EXPECT_LT(stored.bytes, stored.size() / 3);
    EXPECT_LT(blosc->EncodedBlocks(kSize).value().table_size, stored.size() / 100);

    // A local file gives the same bytes in smaller portions.
    const Index far_bytes = std::exchange(stored.bytes, 0);
    stored.is_near = true;
    std::ranges::fill(decoded, '\0');
    ASSERT_TRUE(Ok(blosc->DecodeParts(stored, kSize, parts)));
    for (const auto& [offset, into] : parts)
      EXPECT_TRUE(AsText(into) == plain.substr(offset, into.size())) << offset;
    EXPECT_GT(stored.calls, 4);
    EXPECT_EQ(stored.bytes, far_bytes);
  }
}

// Sorted and apart, of any length and at any offset.
std::vector<ReadRequest> RandomParts(std::string& room, std::minstd_rand& random) {
  std::vector<ReadRequest> parts;
  for (size_t at = random() % 700; at < room.size(); at += random() % 3000) {
    const size_t size =
        std::min<size_t>(1 + random() % (random() % 2 == 0 ? 20 : 9000), room.size() - at);
    parts.push_back({static_cast<Index>(at), AsMutableBytes(room).subspan(at, size)});
    at += size;
  }
  return parts;
}

void ExpectRoundTrip(const std::string& name, const json& options, Index size,
                     std::minstd_rand& random) {
  SCOPED_TRACE(absl::StrCat(options.dump(), " of ", size));
  // Some planes will not compress, and some blocks not at all.
  std::string plain(size, '\0');
  for (Index i = 0; i < size; ++i)
    plain[i] = static_cast<char>(i % 4 == 0 || i / 5000 == 1 ? random() >> 8 : i / 300);
  const std::shared_ptr<const Codec> codec = Make(name, options, size / 4);
  const std::string encoded = Ok(codec->Encode(AsBytes(plain)));
  std::string decoded(size, '\0');
  EXPECT_EQ(Ok(codec->Decode(AsBytes(encoded), AsMutableBytes(decoded))), size);
  EXPECT_TRUE(decoded == plain);
  CountingHandle stored(encoded);
  stored.is_near = random() % 2 == 0;
  std::ranges::fill(decoded, '\0');
  const std::vector<ReadRequest> parts = RandomParts(decoded, random);
  ASSERT_TRUE(Ok(codec->DecodeParts(stored, size, parts)));
  std::string expected(size, '\0');
  for (const auto& [offset, into] : parts)
    expected.replace(offset, into.size(), plain, offset, into.size());
  EXPECT_TRUE(decoded == expected);
}

// The library encodes, and so is the judge of how a block is laid out.
TEST(Blosc, DecodesAnyPartsOfAnyKindOfFrame) {
  std::minstd_rand random(4);  // NOLINT(bugprone-random-generator-seed): it should be repeatable.
  for (const char* compressor : {"lz4", "zstd", "zlib", "blosclz"}) {
    for (const int shuffle : {0, 1, 2}) {
      for (const int item_size : {1, 2, 3, 4, 8, 16}) {
        for (const auto [block_size, size] : {std::pair(0, 3001), {256, 20'003}, {4096, 140'005}}) {
          const json options = {{"cname", compressor},
                                {"clevel", 1},
                                {"shuffle", shuffle},
                                {"typesize", item_size},
                                {"blocksize", block_size}};
          ExpectRoundTrip("blosc", options, size, random);
        }
      }
    }
  }
}

TEST(Shuffle, DecodesAnyParts) {
  std::minstd_rand random(5);  // NOLINT(bugprone-random-generator-seed): it should be repeatable.
  for (const int item_size : {1, 2, 3, 4, 8, 16, 30'000})
    ExpectRoundTrip("shuffle", {{"elementsize", item_size}}, 20'003, random);
}

// The sanitizers see any read or write outside the buffers.
TEST(BuiltinCodecs, GiveAnErrorOrALengthInTheirRoomForDamagedBytes) {
  constexpr Index kSize = 2048;
  const std::string plain = Noise(kSize, 2);
  const json options = {{"blocksize", 256},    {"cname", "zstd"}, {"scale", 1},
                        {"offset", 0},         {"preset", 0},     {"compression", 2},
                        {"data_type", "int64"}};
  // The header of a chunk of HDF5's LZ4 or bitshuffle, and the size of its one block.
  const std::string framed = std::string("\0\0\0\0\0\0\x08\0\0\0\x08\0\0\0\x08\0", 16) + plain;
  std::minstd_rand random(3);  // NOLINT(bugprone-random-generator-seed): it should be repeatable.
  for (const auto& [name, definition] : ixform::internal::BuiltinCodecs()) {
    if (name == "packbits") continue;  // The same as "numcodecs.packbits".
    const std::shared_ptr<const Codec> codec = Make(name, options, kSize / 4);
    const std::string encoded = codec->Encode(AsBytes(plain)).value_or(framed);
    for (int round = 0; round < 200; ++round) {
      std::vector<std::byte> damaged(AsBytes(encoded).begin(), AsBytes(encoded).end());
      damaged[random() % (round % 2 == 0 ? 48 : damaged.size())] = static_cast<std::byte>(random());
      if (round % 5 == 0) damaged.resize(random() % damaged.size());
      damaged.shrink_to_fit();
      std::vector<std::byte> decoded(kSize);
      EXPECT_LE(codec->Decode(damaged, absl::MakeSpan(decoded)).value_or(0), kSize) << name;
      codec
          ->DecodeParts(ixform::internal::MemoryHandle(damaged), kSize,
                        {{700, absl::MakeSpan(decoded).first(900)}})
          .IgnoreError();
    }
  }
}

struct Padded {
  int16_t id;
  double weight;
};

DataType PaddedType() {
  return Ok(DataType::Record({{"id", DataType::Of<int16_t>(), offsetof(Padded, id)},
                              {"weight", DataType::Of<double>(), offsetof(Padded, weight)}},
                             sizeof(Padded)));
}

TEST(Records, KeepTheirLayoutInZarrWhichStoresThemPacked) {
  const Padded rows[] = {{1, 0.5}, {-2, 4}};
  for (const int version : {2, 3}) {
    const std::shared_ptr<Store> store = MakeMemoryStore();
    const View created =
        Ok(Create(store, "", {2}, PaddedType(), {.zarr_format = version, .codecs = json::array()}));
    // Plain bytes of the right size are taken as they are.
    Ok(created.Write(ConstArrayRef{
        Ok(DataType::Parse("V16")), reinterpret_cast<const std::byte*>(rows), {2}, {16}}));
    EXPECT_EQ(Ok(store->Open(version == 2 ? "0" : "c/0", Store::kWholeObject))->size(), 2 * 10);
    const Array read = Ok(At(Ok(Open(store, "")), "[1]").Read());
    EXPECT_EQ(read.dtype().full_name(), PaddedType().full_name());
    EXPECT_EQ(reinterpret_cast<const Padded*>(read.data())->id, -2);
    EXPECT_EQ(reinterpret_cast<const Padded*>(read.data())->weight, 4);
  }
}

TEST(Records, ConvertByField) {
  const Padded row = {258, 3};
  const DataType to =
      Ok(ixform::internal::ParseDescr(json::parse(R"([["a", ">i4"], ["b", "|u1"]])")));
  ConstArrayRef ref{PaddedType(), reinterpret_cast<const std::byte*>(&row)};
  const Array converted = Ok(ixform::internal::ConvertRecords(ref, to));
  EXPECT_EQ(AsText({converted.data(), 5}), std::string_view("\0\0\1\2\3", 5));
  const Padded fraction = {1, 0.5};
  ref.data = reinterpret_cast<const std::byte*>(&fraction);
  EXPECT_THAT(ixform::internal::ConvertRecords(ref, to),
              FailsWith(kInvalidArgument, "field \"b\""));
}

TEST(Records, AreSpelledAndCompared) {
  const DataType padded = PaddedType();
  EXPECT_EQ(padded.name(), "V16");
  EXPECT_EQ(Ok(DataType::Parse(padded.full_name())).fields(), padded.fields());
  EXPECT_EQ(ixform::internal::DescrLiteral(padded),
            R"([("id", '<i2'), ('', '|V6'), ("weight", '<f8')])");
  EXPECT_NE(padded, Ok(DataType::Record({{"id", DataType::Of<int16_t>()}}, 16)));
  EXPECT_THAT(DataType::Record({{"a", DataType::Of<double>(), 9}}, 16),
              FailsWith(kInvalidArgument, "outside"));
  EXPECT_THAT(DataType::Record({{"a", DataType::Of<double>()}, {"b", DataType(), 7}}, 16),
              FailsWith(kUnimplemented, "overlap"));
  EXPECT_THAT(DataType::Record({{"a", DataType()}, {"a", DataType(), 1}}, 2),
              FailsWith(kInvalidArgument, "repeated"));
}

}  // namespace
}  // namespace ixform::test
