// The requests and bytes that reads of a distant store take.

#include <map>
#include <random>
#include <thread>

#include "gtest/gtest.h"
#include "ixform/storage/advise.h"
#include "ixform/storage/read_stats.h"
#include "tests/storage/engine/far_store.h"

namespace ixform::test {
namespace {

// Values that compress to about half, or less with fewer bits.
std::vector<int32_t> Noise(size_t size, int bits) {
  std::mt19937 random(bits);
  std::vector<int32_t> values(size);
  for (int32_t& value : values) value = static_cast<int32_t>(random() >> (32 - bits));
  return values;
}

class RemoteRead : public testing::Test {
 protected:
  static constexpr Index kLevels = 64;
  static constexpr Index kPoints = 1 << 14;

  View Make(const CreateOptions& options) {
    View view = Create(store_, "", {kLevels, kPoints}, DataType::Of<int32_t>(), options).value();
    Write(view, 16);
    store_->Reset();
    return view;
  }

  void Write(const View& view, int bits) {
    if (!noise_.contains(bits)) noise_[bits] = Noise(kLevels * kPoints, bits);
    values_ = noise_[bits];
    ASSERT_EQ(view.Write(MakeArrayRef(values_.data(), view.shape())), absl::OkStatus());
  }

  std::vector<int32_t> Levels(const std::vector<Index>& levels) const {
    std::vector<int32_t> picked;
    for (const Index level : levels) {
      const auto start = values_.begin() + level * kPoints;
      picked.insert(picked.end(), start, start + kPoints);
    }
    return picked;
  }

  const CreateOptions one_blosc_chunk_{.chunks = {kLevels, kPoints}, .codecs = {"blosc"}};
  const CreateOptions one_shard_{.chunks = {1, kPoints}, .shards = {kLevels, kPoints}};
  const std::shared_ptr<FarStore> store_ = std::make_shared<FarStore>();
  std::map<int, std::vector<int32_t>> noise_;
  std::vector<int32_t> values_;
};

TEST_F(RemoteRead, FetchesOnlyTheBloscBlocksThatItNeedsAndKeepsTheirTable) {
  const View view = Make(one_blosc_chunk_);
  EXPECT_EQ(ValuesOf(view), values_);
  EXPECT_EQ(store_->requests, 1);
  const Index whole = store_->bytes;
  store_->Reset();
  EXPECT_EQ(ValuesOf(At(view, "[5]")), Levels({5}));
  EXPECT_EQ(store_->requests, 2);
  EXPECT_LT(store_->bytes, whole / 6);
  store_->Reset();
  EXPECT_EQ(ValuesOf(At(view, "[60]")), Levels({60}));
  EXPECT_EQ(store_->requests, 1);
  EXPECT_LT(store_->bytes, whole / 6);
}

TEST_F(RemoteRead, FetchesAChunkWholeWhereThePartsWouldNotPay) {
  const View view = Make(one_blosc_chunk_);
  EXPECT_EQ(ValuesOf(At(view, "[:, 7]")).size(), kLevels);
  EXPECT_EQ(store_->requests, 1);
}

TEST_F(RemoteRead, FetchesTheChunksOfAShardInOneWaveAndJoinsNeighbours) {
  const View view = Make(one_shard_);
  // The index comes first. Then no request ends until all three have begun.
  store_->before_request = [&](std::string_view, Index number) {
    return Await([&] { return number == 0 || store_->requests == 4; });
  };
  EXPECT_EQ(ValuesOf(At(view, "[[3, 4, 5, 20, 40]]")), Levels({3, 4, 5, 20, 40}));
  EXPECT_EQ(store_->requests, 4);
  store_->before_request = nullptr;
  store_->Reset();
  EXPECT_EQ(ValuesOf(At(view, "[9]")), Levels({9}));
  EXPECT_EQ(store_->requests, 1);
}

TEST_F(RemoteRead, ChecksTheMetadataOnceForEachRead) {
  const View view = Make(one_shard_);
  EXPECT_EQ(ValuesOf(At(view, "[[3, 40]]")), Levels({3, 40}));
  EXPECT_EQ(store_->metadata_requests, 1);
}

TEST_F(RemoteRead, SeesOneVersionIfTheObjectIsReplacedBeforeAnyRequest) {
  for (CreateOptions options : {one_blosc_chunk_, one_shard_}) {
    options.overwrite = true;
    store_->before_request = nullptr;
    const View view = Make(options);
    const View picked = At(view, "[[1, 62]]");
    // Every other round starts with an index that an earlier read has kept.
    for (int round = 0; round < 6; ++round) {
      store_->before_request = nullptr;
      if (round % 2 == 0) {
        Write(view, 16);
      } else {
        EXPECT_EQ(ValuesOf(picked), Levels({1, 62}));
      }
      const std::vector<int32_t> before = Levels({1, 62});
      store_->Reset();
      store_->before_request = [&](std::string_view, Index number) {
        // On a thread of its own, or the write would be cancelled along with this request.
        if (number == round / 2) std::thread([&] { Write(view, 2 + round % 2); }).join();
        return absl::OkStatus();
      };
      const std::vector<int32_t> read = ValuesOf(picked);
      EXPECT_TRUE(read == before || read == Levels({1, 62})) << round;
      store_->before_request = nullptr;
      EXPECT_EQ(ValuesOf(picked), Levels({1, 62})) << round;
    }
  }
}

TEST_F(RemoteRead, DoesNotTrustAKeptIndexThatSaysAChunkIsAbsent) {
  const View view = Make(one_shard_);
  const View level = At(view, "[2]");
  ASSERT_TRUE(Fill(level, 0).ok());
  EXPECT_EQ(ValuesOf(level), std::vector<int32_t>(kPoints, 0));
  ASSERT_TRUE(Fill(level, 4).ok());
  EXPECT_EQ(ValuesOf(level), std::vector<int32_t>(kPoints, 4));
  ASSERT_TRUE(Fill(view, 0).ok());
  EXPECT_EQ(ValuesOf(level), std::vector<int32_t>(kPoints, 0));
}

TEST_F(RemoteRead, ReportsWhatItDid) {
  Context context;
  context.set_cache_bytes(1 << 20);
  Make(one_shard_);
  const View view = Open(store_, "", context).value();
  store_->Reset();
  const ReadStatsScope outer;
  ValuesOf(At(view, "[[1, 30]]"));
  {
    const ReadStatsScope inner;
    ValuesOf(At(view, "[[1, 30, 50]]"));
    EXPECT_EQ(inner.stats().chunks_decoded, 1);
    EXPECT_EQ(inner.stats().cache_hits, 2);
    EXPECT_EQ(inner.stats().requests, 1);
  }
  EXPECT_EQ(outer.stats().chunks_decoded, 3);
  EXPECT_EQ(outer.stats().requests, store_->requests);
  EXPECT_EQ(outer.stats().bytes_fetched, store_->bytes);
}

TEST_F(RemoteRead, AdviceCountsPartialFetchesAndSeesThroughWrappers) {
  const View view = Make(one_blosc_chunk_);
  const auto price = [&](const View& read) {
    const Advice advice = Advise({{read}}, {.candidates = {{kLevels, kPoints}}}).value();
    const double requests = advice.seconds_per_request;
    // In chunks, leaving out the cost of up to two round trips.
    return (advice.ranking[0].seconds - 2 * requests) / advice.seconds_per_byte /
           (4 * kLevels * kPoints);
  };
  EXPECT_LT(price(At(view, "[5]")), 0.25);
  EXPECT_LT(price(Stack({At(view, "[5]")}).value()), 0.25);
}

}  // namespace
}  // namespace ixform::test
