// Random sequences of changes to one array, with a fault or a second actor at each call of the
// store. The array must always be what some order of the changes makes it, each done wholly or not
// at all, and each that returned OK must be among them. A reader of the consolidated metadata
// sees one of those states, what it saw before, or an error. One that checks nothing, as other
// programs do, sees in each place a value that one of those had there.

#include <algorithm>
#include <numeric>
#include <random>

#include "ixform/storage/store/objects.h"
#include "tests/storage/support.h"
#include "tests/storage/writes/hooked_store.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

constexpr const char* kGroup = "hooked://root";
constexpr const char* kArray = "hooked://root/a";
constexpr Index kColumns = 4;

struct Contents {
  std::vector<int32_t> values;
  nlohmann::json attributes = nlohmann::json::object();

  friend bool operator==(const Contents&, const Contents&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Contents& contents) {
    return out << testing::PrintToString(contents.values) << contents.attributes;
  }
};
using State = std::optional<Contents>;

enum class Kind : std::uint8_t {
  kCreate,
  kOverwrite,
  kCopy,
  kCopyOver,
  kReverseInPlace,
  kResize,
  kAppend,
  kSetAttribute,
  kWrite,  // The first two elements of the last of `rows`. They share a chunk, and may cover it.
};

struct Change {
  Kind kind;
  Index rows;
  int32_t mark;  // No other change writes its values.
  CreateOptions options;

  std::vector<int32_t> Values() const {
    std::vector<int32_t> values(rows * kColumns);
    std::iota(values.begin(), values.end(), 100 * mark);
    return values;
  }

  // Nothing if the change must be refused.
  std::optional<State> Predict(State state) const {
    if (kind == Kind::kOverwrite || (kind == Kind::kCreate && !state))
      return Contents{std::vector<int32_t>(rows * kColumns)};
    if (kind == Kind::kCopyOver || (kind == Kind::kCopy && !state)) return Contents{Values()};
    if (!state || kind == Kind::kCreate || kind == Kind::kCopy) return std::nullopt;
    if (kind == Kind::kWrite) {
      if (std::ssize(state->values) < rows * kColumns) return std::nullopt;
      std::fill_n(&state->values[(rows - 1) * kColumns], 2, -mark);
    }
    if (kind == Kind::kResize) state->values.resize(rows * kColumns);
    if (kind == Kind::kAppend) std::ranges::copy(Values(), std::back_inserter(state->values));
    if (kind == Kind::kSetAttribute) state->attributes[std::to_string(mark)] = mark;
    if (kind == Kind::kReverseInPlace) {
      std::ranges::reverse(state->values);
      state->attributes = nlohmann::json::object();
    }
    return state;
  }

  absl::Status Run(const Context& context) const {
    const std::vector<int32_t> values = Values();
    const ConstArrayRef array = MakeArrayRef(values.data(), {rows, kColumns});
    if (kind == Kind::kCreate || kind == Kind::kOverwrite)
      return Create(kArray, array.shape, array.dtype, options, context).status();
    if (kind == Kind::kCopy || kind == Kind::kCopyOver)
      return Copy(Ok(FromArray(array)), kArray, {options}, context).status();
    const absl::StatusOr<View> view = Open(kArray, {.writable = true}, context);
    if (!view.ok()) return view.status();
    if (kind == Kind::kWrite) {
      const absl::StatusOr<View> pair = view->Select(rows - 1, Slice(0, 2));
      return pair.ok() ? Fill(*pair, -mark) : pair.status();
    }
    if (kind == Kind::kResize) return view->Resize(array.shape).status();
    if (kind == Kind::kAppend) return view->Append(array).status();
    if (kind == Kind::kSetAttribute)
      return view->UpdateAttributes({{std::to_string(mark), mark}}).status();
    return Copy(At(*view, "[::-1, ::-1]"), kArray, {options}, context).status();
  }
};

State Observe(const absl::StatusOr<View>& view) {
  if (!view.ok()) return std::nullopt;
  return Contents{ValuesOf(*view), view->info().attributes.AsStored()};
}

// Nothing if the consolidated metadata gives an error.
State ObserveListed(const std::shared_ptr<Store>& store) {
  const absl::StatusOr<View> view =
      Ok(OpenGroup(kGroup, {.consolidated = true}, HookedContext(store))).OpenArray("a");
  return view.ok() && view->Read().ok() ? Observe(view) : std::nullopt;
}

// What another program reads, which believes the consolidated metadata.
std::vector<int32_t> ObserveBelieved(const Store& store) {
  const bool is_v3 = Ok(store.Open("zarr.json", Store::kWholeObject)) != nullptr;
  const auto stored = Ok(store.Open(is_v3 ? "zarr.json" : ".zmetadata", Store::kWholeObject));
  const auto* text = reinterpret_cast<const char*>(stored->data());
  nlohmann::json document = nlohmann::json::parse(text, text + stored->size());
  const nlohmann::json& entry = is_v3 ? document["consolidated_metadata"]["metadata"]["a"]
                                      : document["metadata"]["a/.zarray"];
  if (entry.is_null()) return {};
  const std::shared_ptr<Store> clone = Clone(store);
  Ok(ixform::internal::Put(*clone, is_v3 ? "a/zarr.json" : "a/.zarray", entry.dump()));
  return ValuesOf(Ok(Open(clone, "a")));
}

enum class Fault : std::uint8_t { kRefusal, kLostReply, kCrash, kSecondActor };

struct Outcome {
  std::shared_ptr<Store> store;
  bool was_reached = false;  // Whether the change made so many calls.
  std::vector<State> allowed;
  State listed_before;  // An earlier crash may have left it behind the array.
  std::vector<int32_t> believed_before;
};

Outcome RunWithFault(const Store& before, const State& state, const Change& change,
                     const Change& other, Fault fault, Index step) {
  Outcome outcome{Clone(before)};
  outcome.listed_before = ObserveListed(outcome.store);
  outcome.believed_before = ObserveBelieved(*outcome.store);
  Index calls = 0;
  bool other_is_done = false;
  const absl::Status status = change.Run(HookedContext(outcome.store, [&](const StoreCall& call) {
    const Index number = calls++;
    if (number < step || (number > step && fault != Fault::kCrash)) return call.run();
    if (fault == Fault::kSecondActor) {
      other_is_done = other.Run(HookedContext(outcome.store)).ok();
      return call.run();
    }
    if (fault == Fault::kLostReply) call.run().IgnoreError();
    return absl::UnavailableError("injected fault");
  }));
  outcome.was_reached = calls > step;
  if (!outcome.was_reached) {
    EXPECT_EQ(status.ok(), change.Predict(state).has_value()) << status;
  }
  const auto allow = [&](std::initializer_list<const Change*> order) {
    std::optional<State> result = state;
    for (const Change* each : order) {
      if (result) result = each->Predict(*result);
    }
    if (result) outcome.allowed.push_back(*result);
  };
  // Only a fault leaves it open whether a change that failed was made, unless it is a plain write.
  const bool may_be_done =
      status.ok() || fault != Fault::kSecondActor || change.kind == Kind::kWrite;
  if (other_is_done) {
    if (!status.ok()) allow({&other});
    if (may_be_done) allow({&change, &other});
    if (may_be_done) allow({&other, &change});
  } else {
    if (!status.ok()) outcome.allowed.push_back(state);
    if (may_be_done) allow({&change});
  }
  return outcome;
}

// Returns what a writer finds.
State Check(const Outcome& outcome) {
  const Context context = HookedContext(outcome.store);
  if (const State listed = ObserveListed(outcome.store);
      listed && listed != outcome.listed_before) {
    EXPECT_THAT(outcome.allowed, testing::Contains(listed));
  }
  const std::vector<int32_t> believed = ObserveBelieved(*outcome.store);
  for (size_t i = 0; i < believed.size(); ++i) {
    const auto has_it = [&](const State& each) {
      return each && i < each->values.size() && each->values[i] == believed[i];
    };
    EXPECT_TRUE(has_it(Contents{outcome.believed_before}) ||
                std::ranges::any_of(outcome.allowed, has_it))
        << "element " << i << " of " << testing::PrintToString(believed);
  }
  if (const State read = Observe(Open(kArray, context))) {
    EXPECT_THAT(outcome.allowed, testing::Contains(read));
  }
  State state = Observe(Open(kArray, {.writable = true}, context));
  EXPECT_THAT(outcome.allowed, testing::Contains(state));
  return state;
}

// The next change finds nothing hidden past the shape, leaves nothing behind, and consolidates.
void CheckRecovery(const Store& after, const State& state, int version) {
  const std::shared_ptr<Store> store = Clone(after);
  const Context context = HookedContext(store);
  const Change next{
      state ? Kind::kResize : Kind::kCreate, 40, 0, {.chunks = {2, 2}, .zarr_format = version}};
  Ok(next.Run(context));
  EXPECT_EQ(Observe(Open(kArray, context)), *next.Predict(state));
  const Group group = std::get<Group>(Ok(OpenNode(kGroup, {.consolidated = true}, context)).value);
  EXPECT_EQ(Observe(std::get<View>(Ok(group.Open("a")).value)), *next.Predict(state));
  EXPECT_THAT(Ok(ixform::internal::ListRecursively(*store, "")),
              testing::Each(testing::Not(testing::HasSubstr("unfinished"))));
}

class Model : public testing::TestWithParam<int> {
 protected:
  Index Below(Index count) { return static_cast<Index>(random_() % count); }

  Change Draw(Kind kind, const State& state) {
    CreateOptions options{.chunks = {2 + Below(3), 2 + Below(3)},
                          .zarr_format = version_,
                          .fill_value = 0,
                          .attributes = nlohmann::json::object(),
                          .overwrite = kind != Kind::kCreate && kind != Kind::kCopy};
    if (version_ == 3 && Below(3) == 0) options.shards = {12, 12};
    if (kind == Kind::kWrite && state)
      return {kind, std::ssize(state->values) / kColumns, ++marks_};
    return {kind, 1 + Below(6), ++marks_, options};
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  const int version_ = 2 + GetParam() % 2;
  int32_t marks_ = 0;
};

TEST_P(Model, NoArrayOpensWithValuesThatNobodyWrote) {
  std::shared_ptr<Store> store = MakeMemoryStore();
  Ok(Ok(CreateGroup(kGroup, {.zarr_format = version_}, HookedContext(store))).Consolidate());
  std::vector<Kind> kinds = {Kind::kCreate,   Kind::kOverwrite,      Kind::kCopy,
                             Kind::kCopyOver, Kind::kReverseInPlace, Kind::kResize,
                             Kind::kAppend,   Kind::kSetAttribute,   Kind::kWrite};
  std::ranges::shuffle(kinds, random_);
  std::vector<Kind> sequence = {Kind::kCopy, Kind::kCopyOver};
  sequence.insert(sequence.end(), kinds.begin(), kinds.end());
  State state;
  for (const Kind kind : sequence) {
    const Change change = Draw(kind, state);
    std::vector<std::pair<std::shared_ptr<Store>, State>> results;
    for (const Fault fault :
         {Fault::kRefusal, Fault::kLostReply, Fault::kCrash, Fault::kSecondActor}) {
      for (Index step = 0;; ++step) {
        const Change other = Draw(kinds[Below(std::ssize(kinds))], state);
        SCOPED_TRACE(absl::StrCat("change ", kind, ", fault ", fault, " at call ", step, ", other ",
                                  other.kind));
        const Outcome outcome = RunWithFault(*store, state, change, other, fault, step);
        results.emplace_back(outcome.store, Check(outcome));
        CheckRecovery(*outcome.store, results.back().second, version_);
        ASSERT_FALSE(HasFailure());
        if (!outcome.was_reached) break;
      }
    }
    // The next change starts from what one of these left.
    std::tie(store, state) = results[Below(std::ssize(results))];
  }
}

// Random draws seldom bring these pairs together on a chunk at the edge.
TEST_P(Model, APlainWriteAndAnyOtherChangeLoseNothingToEachOther) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  Ok(Ok(CreateGroup(kGroup, {.zarr_format = version_}, HookedContext(store))).Consolidate());
  const auto with_chunks = [&](Kind kind, Index rows, Index chunk_rows) {
    Change change = Draw(kind, std::nullopt);
    change.rows = rows;
    change.options.chunks = {chunk_rows, 2};
    change.options.shards = {};
    return change;
  };
  const Change first = with_chunks(Kind::kCopy, 3, 2);
  Ok(first.Run(HookedContext(store)));
  const State state = *first.Predict(std::nullopt);
  const Change write = Draw(Kind::kWrite, state);
  for (const Change& change :
       {with_chunks(Kind::kAppend, 2, 2), with_chunks(Kind::kResize, 1, 2),
        with_chunks(Kind::kOverwrite, 3, 3), with_chunks(Kind::kReverseInPlace, 3, 2),
        with_chunks(Kind::kReverseInPlace, 3, 3)}) {
    for (const auto& [outer, inner] : {std::pair(write, change), std::pair(change, write)}) {
      for (Index step = 0;; ++step) {
        SCOPED_TRACE(absl::StrCat(inner.kind, " at call ", step, " of ", outer.kind));
        const Outcome outcome =
            RunWithFault(*store, state, outer, inner, Fault::kSecondActor, step);
        CheckRecovery(*outcome.store, Check(outcome), version_);
        ASSERT_FALSE(HasFailure());
        if (!outcome.was_reached) break;
      }
    }
  }
}

TEST_P(Model, TheSuccessorOfAKilledShrinkMayBeKilledToo) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  Ok(Ok(CreateGroup(kGroup, {.zarr_format = version_}, HookedContext(store))).Consolidate());
  const Change first{Kind::kCopy, 5, 1, {.chunks = {2, 4}, .zarr_format = version_}};
  Ok(first.Run(HookedContext(store)));
  const Change shrink{Kind::kResize, 1, 2};
  bool is_dead = false;
  const absl::Status killed = shrink.Run(HookedContext(store, [&](const StoreCall& call) {
    is_dead |= call.is_update && !call.key.starts_with("a/");
    return is_dead ? absl::UnavailableError("injected fault") : call.run();
  }));
  ASSERT_THAT(killed, FailsWith(kUnavailable, "has its new shape"));
  const State state = *shrink.Predict(*first.Predict(std::nullopt));
  const Change next{Kind::kSetAttribute, 0, 3};
  for (Index step = 0;; ++step) {
    const Outcome outcome = RunWithFault(*store, state, next, next, Fault::kCrash, step);
    Check(outcome);
    ASSERT_FALSE(HasFailure()) << step;
    if (!outcome.was_reached) break;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Model, testing::Range(0, 2));

}  // namespace
}  // namespace ixform::test
