// Ranges, versions, retries and redirects, under servers of all kinds.

#include <libdeflate.h>

#include <atomic>
#include <condition_variable>
#include <fstream>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/remote/link.h"
#include "ixform/storage/store/wave.h"
#include "tests/storage/remote/bucket.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using ixform::internal::AsMutableBytes;
using testing::SizeIs;

class Http : public testing::Test {
 protected:
  Http() { server_.Put("data", bytes_); }

  // Changes each reply.
  void Edit(const std::function<void(Reply&)>& edit) {
    server_.SetHook([edit](const Request&, const Bucket::Act& act) {
      Reply reply = act();
      edit(reply);
      return reply;
    });
  }

  // The store is gone by the time that the handle is used.
  std::unique_ptr<Handle> OpenData(ByteRange first_read = {0, 10}) {
    return Ok(StoreAt(server_.url())->Open("data", first_read));
  }

  Bucket server_;
  const std::string bytes_ = Noise(100'000);
};

TEST_F(Http, ServesTheFirstReadFromTheFirstReply) {
  const ReadStatsScope scope;
  const std::unique_ptr<Handle> data = OpenData({-100, 100});
  EXPECT_EQ(data->size(), 100'000);
  EXPECT_EQ(Ok(ReadRange(*data, 99'900, 100)), bytes_.substr(99'900));
  EXPECT_THAT(server_.TakeRequests(), SizeIs(1));
  EXPECT_EQ(Ok(ReadRange(*data, 99'000, 1000)), bytes_.substr(99'000));
  EXPECT_EQ(server_.TakeRequests().at(0).header("range"), "bytes=99000-99899");
  EXPECT_EQ(scope.stats().requests, 2);
  EXPECT_EQ(scope.stats().bytes_fetched, 1000);
}

TEST_F(Http, RefusesToMixVersionsEvenIfTheServerIgnoresConditions) {
  for (const bool heeds_conditions : {true, false}) {
    server_.SetHook(nullptr);
    const std::unique_ptr<Handle> data = OpenData();
    server_.Put("data", Noise(100'000, 2));
    if (!heeds_conditions)
      Edit([&](Reply& reply) { reply = {200, bytes_, {{"ETag", "\"new\""}}}; });
    EXPECT_THAT(ReadRange(*data, 500, 10), FailsWith(kAborted, "changed"));
  }
}

TEST_F(Http, CombinesRangesOnlyUnderAStrongValidator) {
  const std::string noon = "Tue, 01 Sep 2020 12:00:00 GMT";
  const std::string later = "Tue, 01 Sep 2020 12:00:01 GMT";
  const std::pair<Headers, bool> cases[] = {
      {{}, false},
      {{{"ETag", "W/\"1\""}}, false},
      {{{"Last-Modified", noon}}, false},
      {{{"Last-Modified", noon}, {"Date", noon}}, false},
      {{{"Last-Modified", noon}, {"Date", later}}, true},
      {{{"Last-Modified", noon}, {"Date", later}, {"ETag", "W/\"1\""}}, true}};
  for (const auto& [validators, is_strong] : cases) {
    Edit([validators](Reply& reply) {
      reply.headers.erase("ETag");
      reply.headers.insert(validators.begin(), validators.end());
    });
    const std::unique_ptr<Handle> data = OpenData();
    server_.TakeRequests();
    EXPECT_EQ(Ok(ReadRange(*data, 500, 10)), bytes_.substr(500, 10));
    EXPECT_EQ(Ok(ReadRange(*data, 900, 10)), bytes_.substr(900, 10));
    const std::vector<Request> requests = server_.TakeRequests();
    EXPECT_THAT(requests, SizeIs(is_strong ? 2 : 1));
    EXPECT_EQ(requests[0].header("range"), is_strong ? "bytes=500-509" : "bytes=0-99999");
    EXPECT_EQ(requests[0].header("if-unmodified-since"), is_strong ? noon : "");
    EXPECT_EQ(data->version().empty(), !is_strong);
  }
}

TEST_F(Http, WithNoValidatorNoticesThatWhatWasReadHasChanged) {
  Edit([](Reply& reply) { reply.headers.erase("ETag"); });
  const std::unique_ptr<Handle> data = OpenData();
  server_.Put("data", Noise(100'000, 2));
  EXPECT_THAT(ReadRange(*data, 500, 10), FailsWith(kAborted, "changed"));
}

TEST_F(Http, AsksForTheRestOfAShortReply) {
  Edit([](Reply& reply) {
    const Index start = std::stoll(reply.headers["Content-Range"].substr(6));
    reply.body.resize(std::min<size_t>(reply.body.size(), 400));
    reply.headers["Content-Range"] =
        absl::StrCat("bytes ", start, "-", start + reply.body.size() - 1, "/100000");
  });
  EXPECT_EQ(Ok(ReadRange(*OpenData({0, 1000}), 0, 1000)), bytes_.substr(0, 1000));
  EXPECT_THAT(server_.TakeRequests(), SizeIs(3));
}

TEST_F(Http, ReadsAnObjectOfUnknownSizeWhole) {
  Edit([](Reply& reply) {
    if (reply.status == 206) reply.headers["Content-Range"] = "bytes 0-9/*";
  });
  EXPECT_EQ(OpenData()->size(), 100'000);
}

TEST_F(Http, RefusesBytesThatWereNotAskedFor) {
  const std::unique_ptr<Handle> data = OpenData();
  Edit([](Reply& reply) { reply.headers["Content-Range"] = "bytes 20-29/100000"; });
  EXPECT_THAT(ReadRange(*data, 500, 10), FailsWith(kDataLoss, "other bytes"));
  Edit([](Reply& reply) { reply.body += "more"; });
  EXPECT_THAT(ReadRange(*data, 500, 10), FailsWith(kUnavailable, "Content-Range"));
}

TEST_F(Http, DecodesAnObjectThatIsStoredCompressed) {
  const std::string plain = std::string(50'000, 'a') + "end";
  std::string packed(1000, '\0');
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(6);
  packed.resize(
      libdeflate_gzip_compress(compressor, plain.data(), plain.size(), packed.data(), 1000));
  libdeflate_free_compressor(compressor);
  server_.Put("data", packed);
  Edit([](Reply& reply) { reply.headers["Content-Encoding"] = "gzip"; });
  for (const ByteRange first_read : {ByteRange{0, 10}, {-3, 3}, {0, 4096}, Store::kWholeObject}) {
    EXPECT_EQ(Ok(ReadRange(*OpenData(first_read), 49'999, 4)), "aend");
  }
  Edit([](Reply& reply) { reply.headers["Content-Encoding"] = "aws-chunked"; });
  EXPECT_EQ(OpenData()->size(), packed.size());
  Edit([](Reply& reply) { reply.headers["Content-Encoding"] = "br"; });
  EXPECT_THAT(StoreAt(server_.url())->Open("data", {0, 10}), FailsWith(kDataLoss, "br"));
}

TEST_F(Http, WaitsAsLongAsItIsToldUpToALimit) {
  using Clock = std::chrono::steady_clock;
  Edit([opens_at = Clock::now() + std::chrono::milliseconds(500)](Reply& reply) {
    if (Clock::now() < opens_at) reply = {429, "", {{"Retry-After", "1"}}};
  });
  EXPECT_NE(OpenData(), nullptr);
  EXPECT_LE(server_.TakeRequests().size(), 2);
  Edit([](Reply& reply) { reply = {503, "", {{"Retry-After", "3600"}}}; });
  EXPECT_THAT(StoreAt(server_.url())->Open("data", {0, 1}),
              FailsWith(kUnavailable, "3600 seconds"));
  EXPECT_THAT(server_.TakeRequests(), SizeIs(1));
}

TEST_F(Http, TakesHeadersAlongARedirectOnlyWithinTheOrigin) {
  LoopbackServer first([&](const Request& request) -> Reply {
    return {302, "", {{"Location", request.path == "start" ? "/next" : server_.url() + "/data"}}};
  });
  const RemoteOptions options{.headers = {{"X-Key", "secret"}}};
  const std::unique_ptr<Handle> data = Ok(StoreAt(first.url(), options)->Open("start", {5, 5}));
  EXPECT_EQ(Ok(ReadRange(*data, 5, 5)), bytes_.substr(5, 5));
  EXPECT_EQ(first.TakeRequests().at(1).header("x-key"), "secret");
  EXPECT_EQ(server_.TakeRequests().at(0).header("x-key"), "");
}

TEST_F(Http, FollowsARedirectOnceAndAgainWhenItHasExpired) {
  std::atomic<int> valid = 1;
  LoopbackServer hub([&](const Request&) -> Reply {
    return {302, "", {{"Location", absl::StrCat(server_.url(), "/data?", valid.load())}}};
  });
  server_.SetHook([&](const Request& request, const Bucket::Act& act) {
    return request.query == absl::StrCat(valid.load()) ? act() : Reply{403};
  });
  const std::shared_ptr<Store> store = StoreAt(hub.url(), {.forbidden_is_absent = true});
  for (; valid < 4; ++valid) {
    for (Index offset = 100; offset < 500; offset += 100) {
      const std::unique_ptr<Handle> data = Ok(store->Open("data", {0, 10}));
      ASSERT_NE(data, nullptr);
      EXPECT_EQ(Ok(ReadRange(*data, offset, 10)), bytes_.substr(offset, 10));
    }
    EXPECT_THAT(hub.TakeRequests(), SizeIs(1));
  }
}

TEST_F(Http, LogsInOnceForEachContextWithTheNetrcOfThatHostAlone) {
  const std::string netrc = testing::TempDir() + "netrc";
  const Variable variable("NETRC", netrc);
  LoopbackServer login([&](const Request& request) -> Reply {
    if (request.header("authorization") != "Basic bWU6d29yZA==") return {401};
    return {302, "", {{"Location", server_.url() + "/back"}}};
  });
  server_.SetHook([&](const Request& request, const Bucket::Act& act) -> Reply {
    if (request.path == "back") return {302, "", {{"Location", "/data"}, {"Set-Cookie", "s=1"}}};
    return request.header("cookie") == "s=1" ? act() : Reply{302, "", {{"Location", login.url()}}};
  });
  std::ofstream(netrc) << "machine 127.0.0.1 login me password word\n";
  const Context context = RemoteContext();
  for (const size_t logins : {1, 0}) {
    EXPECT_NE(Ok(StoreAt(server_.url(), context)->Open("data", {0, 1})), nullptr);
    EXPECT_THAT(login.TakeRequests(), SizeIs(logins));
  }
  std::ofstream(netrc) << "machine other login me password word\ndefault login me password word\n";
  EXPECT_THAT(StoreAt(server_.url())->Open("data", {0, 1}), FailsWith(kPermissionDenied, "401"));
  EXPECT_EQ(login.TakeRequests().at(0).header("authorization"), "");
}

TEST_F(Http, SendsItsUrlAsItIsSpelt) {
  for (const std::string path : {"o/runs%2Fa.npy", "t=12:00,a+b%2f%7e"}) {
    Ok(StoreAt(absl::StrCat(server_.url(), "/", path, "?s=a%2fb+c~"))->Open("", {0, 1}));
    const Request request = server_.TakeRequests().at(0);
    EXPECT_EQ(request.path, path);
    EXPECT_EQ(request.query, "s=a%2fb+c~");
  }
}

TEST_F(Http, FollowsARedirectAsItIsSpeltAndEscapesBlanks) {
  server_.SetHook([&](const Request& request, const Bucket::Act& act) {
    if (request.path != "a%20%C3%A9") return act();
    return Reply{302, "", {{"Location", server_.url() + "/b%2fc?s=%3d"}}};
  });
  Ok(StoreAt(server_.url() + "/a é")->Open("", {0, 1}));
  const Request request = server_.TakeRequests().at(1);
  EXPECT_EQ(request.path, "b%2fc");
  EXPECT_EQ(request.query, "s=%3d");
}

TEST_F(Http, RefusesHeadersThatAreNotOneHeader) {
  for (const auto& header : Headers{{"A", "b\r\nC: d"}, {"A: b", "c"}, {"Range", "bytes=0-1"}}) {
    EXPECT_THAT(Open(server_.url(), RemoteContext({.headers = {header}})),
                FailsWith(kInvalidArgument, "header"));
  }
  EXPECT_THAT(server_.TakeRequests(), IsEmpty());
}

TEST_F(Http, TakesForbiddenForAbsentOnlyIfAskedAndTheKeyIsGood) {
  const std::shared_ptr<Store> lenient = StoreAt(server_.url(), {.forbidden_is_absent = true});
  Edit([](Reply& reply) { reply = {403, "<Error><Code>AccessDenied</Code></Error>"}; });
  EXPECT_THAT(StoreAt(server_.url())->Open("data", {0, 1}), FailsWith(kPermissionDenied, "403"));
  EXPECT_EQ(Ok(lenient->Open("data", {0, 1})), nullptr);
  Edit([](Reply& reply) { reply = {403, "<Error><Code>InvalidAccessKeyId</Code></Error>"}; });
  EXPECT_THAT(lenient->Open("data", {0, 1}), FailsWith(kPermissionDenied, "InvalidAccessKeyId"));
}

TEST_F(Http, HasAQueryInItsIdentityButNotInItsLocation) {
  const std::shared_ptr<Store> one = StoreAt(server_.url() + "/a?v=1");
  EXPECT_NE(one->identity(), StoreAt(server_.url() + "/a?v=2")->identity());
  EXPECT_EQ(one->identity(), StoreAt(server_.url() + "?v=1")->identity() + "/a");
  EXPECT_EQ(one->location(), server_.url() + "/a");
}

TEST_F(Http, ReadsOneVersionOfAShardWheneverItIsReplaced) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  const View stored = Counting({40'000}, {.chunks = {10'000}, .shards = {40'000}}, store);
  server_.Upload(*store, "old");
  Ok(Fill(stored, 7));
  server_.Upload(*store, "new");
  for (int replaced_at = 0; replaced_at < 3; ++replaced_at) {
    server_.Upload(*store, "a");
    server_.Put("a/c/0", *server_.Get("old/c/0"));
    server_.SetHook(nullptr);
    const View view = At(Ok(Open(server_.url() + "/a", RemoteContext())), "[1::30000]");
    server_.SetHook([&, count = 0](const Request&, const Bucket::Act& act) mutable {
      if (count++ == replaced_at) server_.Put("a/c/0", *server_.Get("new/c/0"));
      return act();
    });
    EXPECT_THAT(ValuesOf(view), testing::AnyOf(ElementsAre(7, 7), ElementsAre(1, 30'001)));
    server_.SetHook(nullptr);
  }
}

TEST(HttpWave, HasAllRangesOfOneReadInFlightAtOnce) {
  constexpr int kRanges = 8;
  constexpr Index kApart = Index{1} << 30;
  std::mutex mutex;
  std::condition_variable arrived;
  int waiting = 0;
  LoopbackServer server([&](const Request& request) -> Reply {
    const std::string range = request.header("range").substr(6);
    std::unique_lock lock(mutex);
    if (range != "0-0") ++waiting;
    arrived.notify_all();
    const auto may_go = [&] { return range == "0-0" || waiting == kRanges; };
    if (!arrived.wait_for(lock, std::chrono::seconds(10), may_go)) return {403};
    return {206, "x", {{"ETag", "\"1\""}, {"Content-Range", "bytes " + range + "/99999999999"}}};
  });
  std::string bytes(kRanges, '\0');
  std::vector<ReadRequest> requests;
  requests.reserve(kRanges);
  for (int i = 0; i < kRanges; ++i) {
    requests.push_back({(i + 1) * kApart, AsMutableBytes(bytes).subspan(i, 1)});
  }
  Ok(Ok(StoreAt(server.url())->Open("data", {0, 1}))->Read(requests));
  EXPECT_EQ(bytes, "xxxxxxxx");
}

TEST(HttpWave, JoinsNeighboursAndCutsLongRanges) {
  std::string memory(1000, '\0');
  const auto at = [&](Index offset, size_t size) {
    return ReadRequest{offset, AsMutableBytes(memory).first(size)};
  };
  std::vector<std::pair<Index, Index>> ranges;
  for (const ixform::internal::Fetch& fetch : ixform::internal::PlanWave(
           {at(500, 210), at(20, 10), at(0, 10), at(5, 2), at(41, 1), at(60, 0)}, 10, 100)) {
    ranges.emplace_back(fetch.range.offset, fetch.range.size);
  }
  using testing::Pair;
  EXPECT_THAT(ranges,
              ElementsAre(Pair(0, 30), Pair(41, 1), Pair(500, 70), Pair(570, 70), Pair(640, 70)));
}

TEST(HttpWave, SuitsItsRequestsToTheLink) {
  using std::chrono::milliseconds;
  ixform::internal::Link link;
  const ixform::internal::Link::Time start = std::chrono::steady_clock::now();
  // Ten requests share 1 GB/s.
  for (int i = 0; i < 10; ++i) {
    link.Record(start, start + milliseconds(100 + 10 * (i + 1)), milliseconds(100), 10'000'000);
  }
  EXPECT_NEAR(link.speed().latency, 0.1, 1e-6);
  EXPECT_NEAR(link.speed().bandwidth, 1e9, 1e6);
  EXPECT_NEAR(link.speed().MergeGap(64), 1e8 / 64, 1e4);
  const ixform::internal::LinkSpeed near{.latency = 0.001, .bandwidth = 1e8};
  EXPECT_LT(near.MergeGap(64), near.MergeGap(1));
  EXPECT_LT(near.LongestRange(), link.speed().LongestRange());
}

TEST(HttpWave, TakesALongerWayButNotAQueueForLatency) {
  using std::chrono::milliseconds;
  ixform::internal::Link link;
  ixform::internal::Link::Time start = std::chrono::steady_clock::now();
  // The replies to 100 requests queue on a link of 100 MB/s.
  const auto send_waves = [&](milliseconds latency) {
    for (int wave = 0; wave < 20; ++wave, start += std::chrono::seconds(1)) {
      for (milliseconds queued{1}; queued <= milliseconds(100); ++queued)
        link.Record(start, start + latency + queued, latency + queued, 100'000);
    }
  };
  send_waves(milliseconds(20));
  EXPECT_NEAR(link.speed().latency, 0.021, 1e-6);
  EXPECT_NEAR(link.speed().bandwidth, 1e8, 2.1e7);
  send_waves(milliseconds(80));
  EXPECT_NEAR(link.speed().latency, 0.081, 1e-6);
}

TEST(DefaultContext, SaysWhatToAddForAUrl) {
  EXPECT_THAT(Open("http://127.0.0.1/a.zarr"), FailsWith(kUnimplemented, "AddRemoteStores"));
}

}  // namespace
}  // namespace ixform::test
