// Zip files and references, and how a file is found inside a location.

#include <libdeflate.h>

#include <filesystem>
#include <fstream>

#include "ixform/storage/references.h"
#include "ixform/storage/references/parser.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/zip.h"
#include "ixform/storage/zip/entry.h"
#include "ixform/testing/contracts/store_contract.h"
#include "ixform/transform/internal/status.h"
#include "tests/storage/remote/bucket.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using ixform::internal::ParseReferences;
using testing::SizeIs;

constexpr std::string_view kZarray = R"({"zarr_format": 2, "shape": [2], "chunks": [1],
    "dtype": "<i4", "fill_value": 0, "order": "C", "compressor": null, "filters": null})";

std::string Little(std::uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(i < 8 ? value >> (8 * i) : 0);
  return bytes;
}

std::string Deflate(const std::string& plain) {
  std::string packed(plain.size() + 100, '\0');
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(6);
  packed.resize(libdeflate_deflate_compress(compressor, plain.data(), plain.size(), packed.data(),
                                            packed.size()));
  libdeflate_free_compressor(compressor);
  return packed;
}

std::string Zip(const std::map<std::string, std::string>& files, bool deflates = false) {
  std::string zip;
  std::string directory;
  for (const auto& [name, plain] : files) {
    const std::string stored = deflates ? Deflate(plain) : plain;
    const std::string common =
        absl::StrCat(Little(20, 4), Little(deflates ? 8 : 0, 6),
                     Little(libdeflate_crc32(0, plain.data(), plain.size()), 4),
                     Little(stored.size(), 4), Little(plain.size(), 4), Little(name.size(), 4));
    absl::StrAppend(&directory, "PK\1\2", Little(20, 2), common, Little(0, 10),
                    Little(zip.size(), 4), name);
    absl::StrAppend(&zip, "PK\3\4", common, name, stored);
  }
  return absl::StrCat(zip, directory, "PK\5\6", Little(0, 4), Little(files.size(), 2),
                      Little(files.size(), 2), Little(directory.size(), 4), Little(zip.size(), 6));
}

// The array "a" holds the two values, behind more than is fetched to recognize the file.
std::string ZipOf(int first, int second, bool deflates = false) {
  return Zip({{".padding", Noise(200'000 + first)},
              {"a/.zarray", std::string(kZarray)},
              {"a/0", Little(first, 4)},
              {"a/1", Little(second, 4)}},
             deflates);
}

std::string References(const std::string& target) {
  return nlohmann::json{{"a/.zarray", kZarray}, {"a/1", {target, 4, 4}}}.dump();
}

Context FileContext(const RemoteOptions& options = {}) {
  Context context = RemoteContext(options);
  AddZip(context);
  AddReferences(context);
  return context;
}

std::string Save(const std::string& name, const std::string& bytes) {
  const std::filesystem::path path = testing::TempDir() + name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

TEST(Zip, TakesOneRequestForAChunkAndParsesItsDirectoryOnce) {
  Bucket server;
  for (const bool deflates : {false, true}) {
    server.Put("x/data.zip", ZipOf(1, 2, deflates));
    const View view = Ok(Open(server.url() + "/x/data.zip/a", FileContext()));
    EXPECT_THAT(server.TakeRequests(), SizeIs(3));
    EXPECT_THAT(ValuesOf(view), ElementsAre(1, 2));
    // One for each chunk, and one for the version of the array.
    EXPECT_THAT(server.TakeRequests(), SizeIs(3));
    Ok(Open(server.url() + "/x/data.zip/a", FileContext()));
    EXPECT_THAT(server.TakeRequests(), SizeIs(1));
  }
}

TEST(Zip, IsReadAnewWheneverItIsReplaced) {
  Bucket server;
  for (int replaced_at = 0; replaced_at < 5; ++replaced_at) {
    server.Put("b/data.zip", ZipOf(1, 2));
    server.SetHook(
        [&server, replaced_at, count = 0](const Request&, const Bucket::Act& act) mutable {
          if (count++ == replaced_at) server.Put("b/data.zip", ZipOf(30, 40));
          return act();
        });
    const View view = Ok(Open("s3://b/data.zip/a", FileContext()));
    // The check of the version and the chunk are asked for side by side.
    const int old = replaced_at < 3 ? 30 : 1;
    EXPECT_THAT(ValuesOf(At(view, "[0]")), ElementsAre(testing::AnyOf(old, 30)));
    EXPECT_THAT(ValuesOf(At(view, "[1]")), ElementsAre(40));
  }
}

TEST(Zip, HasHandlesThatOutliveTheStore) {
  const std::string path = Save("handles.zip", Zip({{"a", "0123456789"}}, /*deflates=*/true));
  const std::unique_ptr<Handle> entry = Ok(Ok(OpenZipStore(path))->Open("a", {0, 1}));
  EXPECT_EQ(Ok(ReadRange(*entry, 3, 2)), "34");
}

TEST(Zip, GivesTheRightBytesOrAnErrorWhicheverByteIsDamaged) {
  const std::string plain = Noise(40);
  for (const bool deflates : {false, true}) {
    const std::string good = Zip({{"a", plain}}, deflates);
    int refusals = 0;
    for (size_t at = 0; at < good.size(); ++at) {
      std::string bad = good;
      bad[at] ^= 0x55;
      const auto file = std::make_shared<ixform::internal::MemoryHandle>(bad);
      const auto read = [&]() -> absl::StatusOr<std::string> {
        IXFORM_ASSIGN_OR_RETURN(const auto directory, ixform::internal::ReadZipDirectory(*file));
        if (!directory.contains("a")) return absl::NotFoundError("");
        IXFORM_ASSIGN_OR_RETURN(const auto entry,
                                ixform::internal::OpenZipEntry(file, directory.at("a"), {0, 10}));
        if (entry->size() != 40) return absl::DataLossError("");
        return ReadRange(*entry, 0, 40);
      };
      const absl::StatusOr<std::string> bytes = read();
      EXPECT_EQ(bytes.value_or(plain), plain) << at;
      refusals += bytes.ok() ? 0 : 1;
    }
    EXPECT_GT(refusals, 40);
  }
}

TEST(FileInLocation, IsFoundWithoutATellingName) {
  Bucket server;
  server.Put("x/y%2Fz/download", ZipOf(1, 2));
  server.Put("x", R"({"listing": []})");
  const View view = Ok(Open(server.url() + "/x/y%2Fz/download/a?token=1", FileContext()));
  EXPECT_THAT(ValuesOf(view), ElementsAre(1, 2));
  for (const Request& request : server.TakeRequests()) EXPECT_EQ(request.query, "token=1");
  EXPECT_THAT(Open(server.url() + "/x/nothing", FileContext()), FailsWith(kNotFound, "no Zarr"));
}

TEST(FileInLocation, MayTurnOutToBeAFolderOrOfNoKnownFormat) {
  Bucket server;
  server.Put("folder.zip/.zarray", std::string(kZarray));
  server.Put("page.zip", "<html>Log in</html>");
  EXPECT_THAT(ValuesOf(Ok(Open(server.url() + "/folder.zip", FileContext()))), ElementsAre(0, 0));
  EXPECT_THAT(Open(server.url() + "/page.zip/t", FileContext()),
              FailsWith(kInvalidArgument, "page.zip is not a Zarr directory"));
}

TEST(FileInLocation, IsFoundInAUsersStore) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  Ok(ixform::internal::Put(*store, "x/data.zip", ZipOf(1, 2)));
  Ok(ixform::internal::Put(*store, "x/refs", References("bytes")));
  Ok(ixform::internal::Put(*store, "x/bytes", Little(5, 4) + Little(6, 4)));
  EXPECT_THAT(ValuesOf(Ok(Open(store, "x/data.zip/a", FileContext()))), ElementsAre(1, 2));
  EXPECT_THAT(ValuesOf(Ok(Open(store, "x/refs/a", FileContext()))), ElementsAre(0, 6));
}

TEST(DefaultContext, SaysWhatToAddForAFile) {
  EXPECT_THAT(Open(Save("a.h5", "\x89HDF\r\n") + "/t"), FailsWith(kInvalidArgument, "AddHdf5"));
  EXPECT_THAT(Open(Save("a.nc", "CDF\1")), FailsWith(kInvalidArgument, "FullContext()"));
  EXPECT_THAT(Open(Save("a.zip", Zip({}))), FailsWith(kInvalidArgument, "AddZip"));
}

TEST(DefaultContext, NeedNotBeNamedToOpenForWriting) {
  const std::string path = Save("my array/.zarray", std::string(kZarray));
  EXPECT_TRUE(Ok(Open(path, {.writable = true})).info().writable);
  EXPECT_FALSE(Ok(Open(path, OpenOptions())).info().writable);
  Ok(Open("file://" + testing::TempDir() + "my%20array"));
}

TEST(References, ExpandTemplatesAndGenerators) {
  const ixform::internal::ReferenceSet set = Ok(ParseReferences(R"({"version": 1,
      "templates": {"u": "s3://b"},
      "refs": {"text": "abc", "bytes": "base64:AAE=", "json": {"a": 1}, "all": ["{{ u }}/all"]},
      "gen": [{"key": "{{i}}.{{j}}", "url": "{{u}}/{{j}}", "offset": "{{i}}", "length": 8,
               "dimensions": {"i": {"start": 10, "stop": 0, "step": -5}, "j": [1, 2]}}]})"));
  EXPECT_THAT(set.objects, SizeIs(8));
  EXPECT_EQ(std::get<std::string>(set.objects.at("bytes")), std::string("\0\1", 2));
  EXPECT_EQ(std::get<std::string>(set.objects.at("json")), R"({"a":1})");
  const auto generated = std::get<ixform::internal::Reference>(set.objects.at("5.2"));
  EXPECT_EQ(set.targets[generated.target], "s3://b/2");
  EXPECT_EQ(generated.range, (ByteRange{5, 8}));
  EXPECT_EQ(set.targets[std::get<ixform::internal::Reference>(set.objects.at("all")).target],
            "s3://b/all");
}

TEST(References, AreRefusedWithTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"version": 2})", "version 2"},
      {R"({"a": ["f", -1, 2]})", "whole number"},
      {R"({"a": ["f", 1]})", "[url, offset, length]"},
      {R"({"a": "base64:!"})", "base64"},
      {R"({"version": 1, "refs": {"a": ["{{u}}"]}})", "named \"u\""},
      {R"({"version": "1", "refs": {"a": ["{{u}}"]}})", "named \"u\""},
      {R"json({"version": 1, "refs": {"a": ["{{f(c=1)}}"]}})json", "Jinja"},
      {R"({"version": 1, "refs": {"a": ["{% if x %}"]}})", "Jinja"},
      {R"({"version": 1, "templates": {"u": "{{u}}"}, "refs": {"a": ["{{u}}"]}})", "Jinja"},
      {R"({"version": 1, "gen": [{"key": "k", "url": "u", "dimensions": {"i": {"stop": 1e15}}}]})",
       "limit"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(ParseReferences(text).status().message(), testing::HasSubstr(cause));
  }
}

TEST(References, LeadOutOfTheirFolderOnlyToWhatIsTrusted) {
  std::filesystem::remove_all(testing::TempDir() + "own");
  const std::string inside = Save("own/bytes", Little(5, 4) + Little(6, 4));
  const std::string outside = Save("own-not/bytes", Little(7, 4) + Little(8, 4));
  std::filesystem::create_symlink(outside, testing::TempDir() + "own/link");
  int number = 0;
  const auto open = [&](const std::string& target, const Context& context) {
    const std::string path = Save(absl::StrCat("own/", ++number, ".json"), References(target));
    return Ok(Open(path + "/a", context));
  };
  Context trusting = FileContext();
  trusting.set_trusted({testing::TempDir() + "own-not"});
  for (const std::string& target : {inside, "file://" + inside, std::string("./bytes")}) {
    EXPECT_THAT(ValuesOf(open(target, FileContext())), ElementsAre(0, 6));
  }
  for (const std::string& target :
       {outside, std::string("../own-not/bytes"), std::string("link")}) {
    EXPECT_THAT(open(target, FileContext()).Read(), FailsWith(kPermissionDenied, "not trusted"));
    EXPECT_THAT(ValuesOf(open(target, trusting)), ElementsAre(0, 8));
  }
  EXPECT_THAT(open("gone", trusting).Read(), FailsWith(kDataLoss, "does not exist"));
  EXPECT_THAT(open(Save("own/short", "1234567"), trusting).Read(), FailsWith(kDataLoss, "has 7"));
}

TEST(References, TakeCredentialsOnlyToTheirOwnOrigin) {
  Bucket home;
  Bucket other;
  home.Put("data/bytes", Little(5, 4) + Little(6, 4));
  other.Put("data/bytes", Little(7, 4) + Little(8, 4));
  Context context = FileContext({.headers = {{"X-Key", "secret"}}});
  context.set_trusted({other.url() + "/data"});
  const auto open = [&](const std::string& target) {
    home.Put("x/refs.json", References(target));
    return Ok(Open("http://me:secret@" + home.url().substr(7) + "/x/refs.json/a?secret", context));
  };
  for (const std::string& target : {home.url() + "/data/bytes", std::string("../data/bytes")}) {
    EXPECT_THAT(ValuesOf(open(target)), ElementsAre(0, 6));
    std::vector<Request> requests = home.TakeRequests();
    std::erase_if(requests, [](const Request& each) { return each.path != "data/bytes"; });
    const Request request = requests.at(0);
    EXPECT_EQ(request.header("range"), "bytes=4-7");
    EXPECT_EQ(request.query + request.header("x-key"), "secretsecret");
    EXPECT_NE(request.header("authorization"), "");
  }
  EXPECT_THAT(ValuesOf(open(other.url() + "/data/bytes")), ElementsAre(0, 8));
  const Request request = other.TakeRequests().at(0);
  EXPECT_EQ(request.query + request.header("x-key") + request.header("authorization"), "");

  for (const std::string& target :
       {other.url() + "/database/bytes", other.url() + "/data/%2e%2e/bytes",
        std::string("s3://b/k"), std::string("../../bytes"), Save("local", "12345678")}) {
    EXPECT_THAT(open(target).Read(), FailsWith(kPermissionDenied, "not trusted")) << target;
  }
  EXPECT_THAT(other.TakeRequests(), IsEmpty());
}

}  // namespace
}  // namespace ixform::test

IXFORM_TEST_STORE(Zip, [](const ixform::test::Objects& objects) {
  static int number = 0;
  const std::string name = absl::StrCat("contract", ++number, ".zip");
  return ixform::OpenZipStore(ixform::test::Save(name, ixform::test::Zip(objects))).value();
});
