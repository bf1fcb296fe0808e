// Writing to buckets, and the dialects of S3 and Google.

#include "tests/storage/remote/bucket.h"

#include <atomic>
#include <thread>

#include "absl/strings/match.h"
#include "ixform/storage/remote/url.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/zarr/writers_lease.h"
#include "ixform/testing/contracts/store_contract.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using ixform::internal::Put;
using testing::HasSubstr;
using testing::SizeIs;

// An update that must not be applied twice.
absl::Status Append(Store& store, const std::string& text) {
  return store.Update("key", true, [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    return std::vector{current ? Ok(ReadRange(*current, 0, current->size())) : "", text};
  });
}

// One that may.
absl::Status Capitalize(Store& store) {
  return store.Update("key", true, [](const Handle* current) -> absl::StatusOr<Store::Contents> {
    return std::vector{"A" + Ok(ReadRange(*current, 1, current->size() - 1))};
  });
}

// The first write that would change the object gets no reply. `meanwhile` stands for the bucket.
Bucket::Hook LoseReply(const std::function<void(const Bucket::Act&)>& meanwhile) {
  return [meanwhile, is_lost = false](const Request& request, const Bucket::Act& act) mutable {
    const bool commits = (request.method == "PUT" && request.query.empty()) ||
                         (request.method == "POST" && request.query.starts_with("uploadId"));
    if (!commits || std::exchange(is_lost, true)) return act();
    meanwhile(act);
    return Reply{Reply::kHangUp};
  };
}

class EachBucket : public testing::TestWithParam<std::pair<std::string, Index>> {
 protected:
  std::string Url(std::string_view path) const {
    return absl::StrCat(GetParam().first, "://", path);
  }

  Bucket bucket_;
  const RemoteOptions options_{.part_bytes = GetParam().second};
  const std::shared_ptr<Store> store_ = StoreAt(Url("b"), options_);
};

INSTANTIATE_TEST_SUITE_P(, EachBucket,
                         testing::Values(std::pair("s3", 1 << 20), std::pair("s3", 2),
                                         std::pair("gs", 2)));

TEST_P(EachBucket, StoresListsAndDeletes) {
  Ok(Put(*store_, "a/one", "12345"));
  Ok(Put(*store_, "a/below/two", ""));
  EXPECT_EQ(bucket_.Get("b/a/one"), "12345");
  EXPECT_THAT(Ok(store_->List("a/")), ElementsAre("below/", "one"));
  EXPECT_THAT(Ok(StoreAt(Url("b/./a/."))->List("")), ElementsAre("below/", "one"));
  Ok(Put(*store_, "a/one", std::nullopt));
  Ok(Put(*store_, "a/one", std::nullopt));
  EXPECT_EQ(Ok(store_->Open("a/one", {0, 1})), nullptr);
}

TEST_P(EachBucket, LosesNoneOfSeveralWritersAtOnce) {
  {
    std::vector<std::jthread> writers;
    for (const char* text : {"a", "b", "c", "d"}) {
      writers.emplace_back([this, text] { EXPECT_EQ(Append(*store_, text), absl::OkStatus()); });
    }
  }
  EXPECT_THAT(*bucket_.Get("b/key"), testing::UnorderedElementsAre('a', 'b', 'c', 'd'));
  EXPECT_EQ(bucket_.CountUploads(), 0);
}

TEST_P(EachBucket, AppliesAWriteOnceWhetherOrNotItsLostRequestArrived) {
  bucket_.SetHook(LoseReply([](const Bucket::Act& act) { act(); }));
  Ok(Append(*store_, "abc"));
  bucket_.SetHook(LoseReply([](const Bucket::Act&) {}));
  Ok(Append(*store_, "def"));
  EXPECT_EQ(bucket_.Get("b/key"), "abcdef");
}

TEST_P(EachBucket, SaysSoIfAnotherWriterHidesWhetherAnAppendArrived) {
  bucket_.SetHook(LoseReply([&](const Bucket::Act& act) {
    act();
    bucket_.Put("b/key", *bucket_.Get("b/key") + "+");
  }));
  EXPECT_THAT(Append(*store_, "abc"), FailsWith(kUnknown, "not known whether"));
  EXPECT_EQ(bucket_.Get("b/key"), "abc+");
}

TEST_P(EachBucket, RepeatsAHarmlessWriteAfterAnotherWriter) {
  bucket_.Put("b/key", "abc");
  bucket_.SetHook(LoseReply([&](const Bucket::Act&) { bucket_.Put("b/key", "abc+"); }));
  Ok(Capitalize(*store_));
  EXPECT_EQ(bucket_.Get("b/key"), "Abc+");
}

// The first request that would store or delete the chunk is on its way for a whole replacement.
TEST_P(EachBucket, AStalledWriteLeavesNothingInTheArrayThatReplacesIts) {
  const Context context = RemoteContext(options_);
  const std::shared_ptr<Store> next = MakeMemoryStore();
  for (const auto& [before, written, after] :
       {std::tuple(0, 7, 0.0F), {0, 7, 2.0F}, {1, 7, 0.0F}, {1, 7, 2.0F}, {1, 0, 2.0F}}) {
    const std::string path = absl::StrCat("b/", before, written, after);
    const View old = Ok(Create(Url(path), {2}, DataType::Of<int32_t>(), {}, context));
    Ok(Fill(old, before));
    Ok(Ok(Create(next, "", {2}, DataType::Of<float>(), {.overwrite = true})).Write(after));
    bool has_stalled = false;
    bucket_.SetHook([&](const Request& request, const Bucket::Act& act) {
      if (request.method == "GET" || std::exchange(has_stalled, true)) return act();
      std::this_thread::sleep_for(ixform::internal::WritersLease::LengthIn(*store_));
      bucket_.Erase(path + "/c/0");
      bucket_.Upload(*next, path);
      bucket_.Put(path + "/zarr.json", *bucket_.Get(path + "/zarr.json") + "\n");
      return act();
    });
    EXPECT_THAT(Fill(old, written), FailsWith(kFailedPrecondition, "replaced"));
    bucket_.SetHook(nullptr);
    EXPECT_THAT(Ok(Ok(Open(Url(path), context)).Read<float>()).span(), ElementsAre(after, after));
  }
}

TEST(S3, AnOverwritingCopyDeletesNoKeyThatItFills) {
  Bucket bucket;
  Ok(Copy(Counting({4}, {.chunks = {2}}), "s3://b/a", {}, RemoteContext()));
  bucket.TakeRequests();
  const View copy = Ok(Copy(Counting({2}, {}), "s3://b/a", {{.overwrite = true}}, RemoteContext()));
  std::vector<std::string> deleted;
  for (const Request& request : bucket.TakeRequests()) {
    if (request.method == "DELETE" && request.path.starts_with("b/a/c/"))
      deleted.push_back(request.path);
  }
  EXPECT_THAT(deleted, ElementsAre("b/a/c/1"));
  EXPECT_THAT(ValuesOf(copy), ElementsAre(0, 1));
}

TEST(S3, StoresANewWholeChunkWithOneRequest) {
  Bucket bucket;
  const View view = Ok(Create("s3://b/a", {2}, DataType::Of<int32_t>(), {}, RemoteContext()));
  const auto count_requests = [&](int32_t value) {
    bucket.TakeRequests();
    Ok(Fill(view, value));
    return std::ranges::count(bucket.TakeRequests(), "b/a/c/0", &Request::path);
  };
  EXPECT_EQ(count_requests(1), 1);
  EXPECT_EQ(count_requests(2), 3);
  EXPECT_EQ(count_requests(3), 2);
  EXPECT_THAT(ValuesOf(view), ElementsAre(3, 3));
}

TEST(S3, WithoutConditionsReplacesAnArrayOnlyByOneThatIsStoredAlike) {
  Bucket bucket;
  bucket.SetHook([](const Request& request, const Bucket::Act& act) {
    const bool has_condition =
        request.headers.contains("if-match") || request.headers.contains("if-none-match");
    return has_condition ? Reply{501} : act();
  });
  const auto make = [](const DataType& dtype, const RemoteOptions& options) {
    return Create("s3://b/a", {2}, dtype, {.overwrite = true}, RemoteContext(options));
  };
  Ok(make(DataType::Of<int32_t>(), {}));
  const View alike = Ok(make(DataType::Of<int32_t>(), {}));
  Ok(Fill(alike, 3));
  EXPECT_THAT(make(DataType::Of<float>(), {}), FailsWith(kFailedPrecondition, "sole_writer"));
  EXPECT_THAT(ValuesOf(alike), ElementsAre(3, 3));
  Ok(make(DataType::Of<float>(), {.sole_writer = true}));
}

TEST_P(EachBucket, HasItsEndpointInItsIdentity) {
  const Bucket other;
  EXPECT_NE(StoreAt(Url("b"))->identity(), store_->identity());
  EXPECT_EQ(store_->location(), Url("b"));
}

TEST(S3, DoesNotTakeTheSameBytesFromAnotherWriterForItsOwn) {
  Bucket bucket;
  bucket.SetHook([lose = LoseReply([&](const Bucket::Act&) { bucket.Put("b/key", "abc"); })](
                     const Request& request, const Bucket::Act& act) {
    Reply reply = lose(request, act);
    reply.headers["x-amz-meta-ixform-write"] = "another";
    return reply;
  });
  EXPECT_THAT(Append(*StoreAt("s3://b"), "abc"), FailsWith(kUnknown, "not known whether"));
}

TEST(S3, RetriesWhatAmazonAsksToBeRetried) {
  Bucket bucket;
  bucket.SetHook([seen = std::map<std::string, int>()](const Request& request,
                                                       const Bucket::Act& act) mutable -> Reply {
    if (seen[request.query]++ > 0) return act();
    if (request.method == "PUT") return {400, "<Error><Code>RequestTimeout</Code></Error>"};
    return {200, "<Error><Code>InternalError</Code></Error>"};
  });
  Ok(Put(*StoreAt("s3://b", {.part_bytes = 2}), "key", "12345"));
  EXPECT_EQ(bucket.Get("b/key"), "12345");
  EXPECT_THAT(bucket.TakeRequests(), SizeIs(2 * (1 + 3 + 1)));
}

TEST(S3, LeavesNoPartsAndTheOldObjectAfterAFailedUpload) {
  Bucket bucket;
  bucket.Put("b/key", "old");
  bucket.SetHook([](const Request& request, const Bucket::Act& act) {
    return request.query.starts_with("partNumber=2") ? Reply{403} : act();
  });
  EXPECT_THAT(Put(*StoreAt("s3://b", {.part_bytes = 2}), "key", "12345"),
              FailsWith(kPermissionDenied, "part 2"));
  EXPECT_EQ(bucket.Get("b/key"), "old");
  EXPECT_EQ(bucket.CountUploads(), 0);
}

TEST(S3, BelievesNoCompletionWithoutItsResult) {
  Bucket bucket;
  for (const char* body : {"", "<?xml version=\"1.0\"?>  ", "<CompleteMultipartUploadResult><E"}) {
    bucket.SetHook([body](const Request& request, const Bucket::Act& act) {
      const bool completes = request.method == "POST" && request.query.starts_with("uploadId");
      return completes ? Reply{200, body} : act();
    });
    EXPECT_THAT(Put(*StoreAt("s3://b", {.part_bytes = 2}), "key", "12345"),
                FailsWith(kUnavailable, "CutShort"));
    EXPECT_EQ(bucket.CountUploads(), 0);
  }
}

S3Credentials SomeKey(bool /*may_ask_metadata*/) { return {"id", "secret"}; }

TEST(S3, FindsTheRegionOnceForEachContext) {
  Bucket bucket;
  bucket.Put("far/key", "abc");
  bucket.SetHook([&](const Request& request, const Bucket::Act& act) {
    if (absl::StrContains(request.header("authorization"), "/eu-north-1/s3/")) return act();
    return Reply{307, "", {{"x-amz-bucket-region", "eu-north-1"}, {"Location", bucket.url()}}};
  });
  const auto count_requests = [&](const Context& context) {
    EXPECT_NE(Ok(StoreAt("s3://far", context)->Open("key", {0, 1})), nullptr);
    return bucket.TakeRequests().size();
  };
  const Context context = RemoteContext({.s3_credentials = SomeKey});
  EXPECT_EQ(count_requests(context), 2);
  EXPECT_EQ(count_requests(context), 1);
  EXPECT_EQ(count_requests(RemoteContext({.s3_credentials = SomeKey})), 2);
  const auto profile = [] { return S3Profile{.region = "eu-north-1"}; };
  EXPECT_EQ(count_requests(RemoteContext({.s3_credentials = SomeKey, .s3_profile = profile})), 1);
}

TEST(S3, SignsAgainOnlyAfterItsOwnKindOfRedirect) {
  Bucket home;
  home.SetHook([](const Request& request, const Bucket::Act& act) {
    return request.header("authorization").empty() ? Reply{403} : act();
  });
  Bucket front;
  const auto redirect = [&](const std::string& body) {
    front.SetHook([&home, body](const Request& request, const Bucket::Act&) {
      return Reply{307, body, {{"Location", home.url() + "/" + request.path}}};
    });
  };
  const std::shared_ptr<Store> store =
      StoreAt("s3://b", {.forbidden_is_absent = true, .s3_credentials = SomeKey});
  redirect("<Error><Code>TemporaryRedirect</Code></Error>");
  Ok(Append(*store, "abc"));
  EXPECT_EQ(home.Get("b/key"), "abc");
  redirect("");
  EXPECT_THAT(store->Open("key", {0, 1}), FailsWith(kPermissionDenied, "403"));
}

TEST_P(EachBucket, ProbesConditionsOnceAndLeavesNothing) {
  Ok(store_->CheckExclusion("a/"));
  EXPECT_TRUE(store_->traits().deletes_exclusively);
  EXPECT_THAT(Ok(store_->List("a/")), IsEmpty());
  bucket_.TakeRequests();
  Ok(store_->CheckExclusion("b/"));
  EXPECT_THAT(bucket_.TakeRequests(), IsEmpty());
}

TEST(S3, FindsOutAServerThatIgnoresOrRefusesACondition) {
  for (const std::string condition : {"if-match", "if-none-match"}) {
    for (const int status : {200, 501}) {
      Bucket bucket;
      bucket.SetHook([&](const Request& request, const Bucket::Act& act) {
        return request.headers.contains(condition) ? Reply{status} : act();
      });
      EXPECT_THAT(StoreAt("s3://b")->CheckExclusion(""),
                  FailsWith(kFailedPrecondition, "conditional writes"));
      Ok(StoreAt("s3://b", {.sole_writer = true})->CheckExclusion(""));
      EXPECT_THAT(Ok(StoreAt("s3://b")->List("")), IsEmpty());
    }
  }
}

TEST(S3, SendsInOnePieceWhereACompletionIgnoresItsCondition) {
  for (const bool ignores : {false, true}) {
    Bucket bucket;
    bucket.SetHook([&](const Request& request, const Bucket::Act& act) {
      const bool completes = request.method == "POST" && request.query.starts_with("uploadId");
      return completes && ignores ? Reply{200, "<CompleteMultipartUploadResult/>"} : act();
    });
    const std::shared_ptr<Store> store = StoreAt("s3://b", {.part_bytes = 2});
    Ok(store->CheckExclusion(""));
    Ok(Append(*store, "12345"));
    bucket.TakeRequests();
    Ok(Append(*store, "6"));
    EXPECT_THAT(bucket.TakeRequests(), SizeIs(ignores ? 2 : 6));
    EXPECT_EQ(bucket.Get("b/key"), "123456");
    EXPECT_THAT(Ok(store->List("")), ElementsAre("key"));
  }
}

TEST(S3, AnAppendStoresAChunkOnlyIfNoLaterOwnerHas) {
  Bucket bucket;
  const View view =
      Ok(Create("s3://b/a", {0}, DataType::Of<int32_t>(), {.chunks = {1}}, RemoteContext()));
  bucket.TakeRequests();
  Ok(view.Append(std::vector{5}));
  const std::vector<Request> requests = bucket.TakeRequests();
  const auto put = std::ranges::find(requests, "b/a/c/0", &Request::path);
  ASSERT_NE(put, requests.end());
  EXPECT_EQ(put->header("if-none-match"), "*");
}

TEST(S3, KeepsTheThreadsOfASoleWriterApartWithoutConditions) {
  Bucket bucket;
  bucket.SetHook([](const Request& request, const Bucket::Act& act) {
    const bool has_condition =
        request.headers.contains("if-match") || request.headers.contains("if-none-match");
    return has_condition ? Reply{501} : act();
  });
  const std::shared_ptr<Store> store = StoreAt("s3://b", {.sole_writer = true});
  {
    std::vector<std::jthread> writers;
    for (const char* text : {"a", "b", "c", "d"}) {
      writers.emplace_back([&, text] { EXPECT_EQ(Append(*store, text), absl::OkStatus()); });
    }
  }
  EXPECT_THAT(*bucket.Get("b/key"), testing::UnorderedElementsAre('a', 'b', 'c', 'd'));
}

TEST(S3, LearnsThatCephWantsTagsWithoutQuotes) {
  Bucket bucket;
  bucket.Put("b/key", "a");
  bucket.SetHook([&](const Request& request, const Bucket::Act& act) {
    if (request.method != "PUT") return act();
    if (request.header("if-match").starts_with('"')) return Reply{412};
    bucket.Put("b/key", request.body);
    return Reply{200};
  });
  const std::shared_ptr<Store> store = StoreAt("s3://b");
  Ok(Append(*store, "b"));
  EXPECT_THAT(bucket.TakeRequests(), SizeIs(4));
  Ok(Append(*store, "c"));
  EXPECT_THAT(bucket.TakeRequests(), SizeIs(2));
  EXPECT_EQ(bucket.Get("b/key"), "abc");
  bucket.SetHook([](const Request& request, const Bucket::Act& act) {
    return request.method == "PUT" ? Reply{412} : act();
  });
  EXPECT_THAT(Append(*store, "d"), FailsWith(kFailedPrecondition, "has not changed"));
}

TEST(S3, SignsEachRequestWithTheKeyOfTheMoment) {
  Bucket bucket;
  std::atomic<int> calls = 0;
  const std::shared_ptr<Store> store =
      StoreAt("s3://b", {.requester_pays = true, .s3_credentials = [&](bool) {
                           return S3Credentials{absl::StrCat("id", ++calls), "secret", "token"};
                         }});
  for (const char* id : {"id1/", "id2/"}) {
    Ok(store->Open("key", {0, 1}));
    const Request request = bucket.TakeRequests().at(0);
    EXPECT_THAT(request.header("authorization"), HasSubstr(id));
    EXPECT_THAT(request.header("authorization"), HasSubstr("x-amz-request-payer"));
    EXPECT_EQ(request.header("x-amz-request-payer"), "requester");
    EXPECT_EQ(request.header("x-amz-security-token"), "token");
  }
}

TEST(S3, NeverAsksAMetadataServiceForAnotherEndpoint) {
  Bucket bucket;
  bucket.SetHook([](const Request&, const Bucket::Act&) { return Reply{403}; });
  std::vector<bool> permissions;
  const std::shared_ptr<Store> store = StoreAt("s3://b", {.s3_credentials = [&](bool may_ask) {
                                                 permissions.push_back(may_ask);
                                                 return S3Credentials();
                                               }});
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(store->Open("key", {0, 1}), FailsWith(kPermissionDenied, "403"));
  }
  EXPECT_THAT(permissions, ElementsAre(false, false));
}

TEST(S3, NamesAMissingBucket) {
  Bucket bucket;
  bucket.SetHook([](const Request&, const Bucket::Act&) {
    return Reply{404, "<Error><Code>NoSuchBucket</Code></Error>"};
  });
  EXPECT_THAT(Open("s3://b/a", RemoteContext()), FailsWith(kNotFound, "NoSuchBucket"));
  EXPECT_THAT(Put(*StoreAt("s3://b"), "key", std::nullopt), FailsWith(kNotFound, "NoSuchBucket"));
}

TEST(Gcs, IsAnonymousOrBearsAToken) {
  Bucket bucket;
  const View written =
      Ok(Create("gs://b/a", {4}, DataType::Of<int32_t>(), {.chunks = {2}}, RemoteContext()));
  Ok(Fill(At(written, "[1:]"), 5));
  EXPECT_EQ(bucket.TakeRequests().back().header("authorization"), "");
  const Variable token("GOOGLE_OAUTH_ACCESS_TOKEN", "secret\n");
  EXPECT_THAT(ValuesOf(Ok(Open("gs://b/a", RemoteContext()))), ElementsAre(0, 5, 5, 5));
  EXPECT_EQ(bucket.TakeRequests().back().header("authorization"), "Bearer secret");
}

// The bucket stays until the next is made, for the handles that outlive their store.
std::shared_ptr<Store> BucketWith(const std::string& scheme, const Objects& objects) {
  static std::optional<Bucket> bucket;
  bucket.emplace();
  for (const auto& [key, bytes] : objects) {
    bucket->Put("b/" + ixform::internal::UrlEscape(key, /*keep_slashes=*/true), bytes);
  }
  return StoreAt(scheme + "://b");
}

}  // namespace
}  // namespace ixform::test

IXFORM_TEST_STORE(S3, [](const auto& objects) { return ixform::test::BucketWith("s3", objects); });
IXFORM_TEST_STORE(Gcs, [](const auto& objects) { return ixform::test::BucketWith("gs", objects); });
