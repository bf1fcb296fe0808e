#include "tests/fuzz/targets.h"

#include <cstdlib>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/netcdf.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/open.h"
#include "ixform/storage/references.h"
#include "ixform/storage/remote/bucket_xml.h"
#include "ixform/storage/saved.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/tiff.h"
#include "ixform/storage/zarr/recovery.h"
#include "ixform/storage/zip.h"
#include "ixform/transform/json.h"

namespace ixform::test {
namespace {

constexpr Index kMostBytes = 1 << 20;

// Reads a corner, unless its chunks are so large that this would only test the allocator.
bool ReadSome(const View& view) {
  const std::vector<Term> terms(view.rank(), Slice(0, 4));
  const View corner = view.Select(Selection().Then(Selection::Mode::kNumPy, terms)).value();
  const absl::StatusOr<Cost> cost = corner.Explain();
  return cost.ok() && std::max(cost->bytes_decoded, cost->bytes_selected) < kMostBytes &&
         corner.Read().ok();
}

bool SelectionText(std::string_view input) {
  static const std::vector<int16_t> values(size_t{4} * 50 * 3);
  const View whole = FromArray(MakeArrayRef(values.data(), {4, 50, 3})).value();
  if (input.starts_with('{')) {
    const auto transform = TransformFromJson(internal::ParseJson(input).value_or(nullptr));
    const absl::StatusOr<View> view = transform.ok() ? whole.Apply(*transform) : transform.status();
    return view.ok() && view->Select(Ellipsis()).ok() && ReadSome(*view);
  }
  const absl::StatusOr<Selection> selection = Selection::Parse(input);
  const absl::StatusOr<View> view = selection.ok() ? whole.Select(*selection) : selection.status();
  return view.ok() && ReadSome(*view);
}

// A downsampled element of a grown view may rightly take any amount of work, so that is not read.
bool ComputedSteps(std::string_view input) {
  static const std::vector<int16_t> values(size_t{4} * 50 * 3, 7);
  const absl::StatusOr<View> view =
      FromArray(MakeArrayRef(values.data(), {4, 50, 3})).value().Select(input);
  const size_t grown = std::min(input.find("pad"), input.find("windows"));
  return view.ok() &&
         (input.find("downsample", grown) != std::string_view::npos || ReadSome(*view));
}

bool ReadStored(const std::map<std::string, std::string_view>& objects) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  for (const auto& [key, value] : objects) {
    if (!internal::Put(*store, key, std::string(value)).ok()) std::abort();
  }
  Context context;
  context.set_threads(1);
  const absl::StatusOr<View> view = Open(store, "", context);
  return view.ok() && ReadSome(*view);
}

// The first chunk, if there is one, follows a zero byte.
bool Metadata(std::string_view input) {
  const std::string_view text = input.substr(0, input.find('\0'));
  std::map<std::string, std::string_view> objects;
  objects[text.find("dtype") == std::string_view::npos ? "zarr.json" : ".zarray"] = text;
  for (const char* key : {"0", "0.0", "c/0", "c/0/0"}) {
    if (text.size() < input.size()) objects[key] = input.substr(text.size() + 1);
  }
  return ReadStored(objects);
}

// A shard with its index at the end, whose chunks are shards with theirs at the start.
bool ShardIndex(std::string_view input) {
  constexpr std::string_view kMetadata = R"({
    "zarr_format": 3, "node_type": "array", "shape": [4], "data_type": "int16", "fill_value": 0,
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
    "chunk_key_encoding": "default",
    "codecs": [{"name": "sharding_indexed", "configuration": {
      "chunk_shape": [2], "index_codecs": ["bytes"],
      "codecs": [{"name": "sharding_indexed", "configuration": {
        "chunk_shape": [1], "index_codecs": ["bytes"], "index_location": "start",
        "codecs": ["bytes"]}}]}}]})";
  return ReadStored({{"zarr.json", kMetadata}, {"c/0", input}});
}

bool ReadTree(const absl::StatusOr<Node>& node, bool (*read)(const View&) = ReadSome,
              int depth = 0) {
  constexpr int kDeepest = 3;
  constexpr size_t kMostMembers = 8;
  if (!node.ok()) return false;
  if (const View* view = std::get_if<View>(&node->value)) return read(view->Transpose().value());
  const auto& group = std::get<Group>(node->value);
  const absl::StatusOr<std::vector<std::string>> names = group.ListMembers();
  if (!names.ok() || depth == kDeepest) return false;
  bool all = true;
  for (const std::string& name : absl::MakeConstSpan(*names).subspan(0, kMostMembers))
    all &= ReadTree(group.Open(name), read, depth + 1);
  return all;
}

// One file of the format that `Add` adds. The context knows no URL, so nothing leaves the store.
template <void (*Add)(Context&)>
bool File(std::string_view input) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  if (!internal::Put(*store, "file.json", std::string(input)).ok()) std::abort();
  Context context;
  context.set_threads(1);
  Add(context);
  return ReadTree(OpenNode(store, "file.json", context));
}

// A group of either version, whose members are known only from its consolidated metadata.
bool ConsolidatedGroup(std::string_view input) {
  const std::shared_ptr<Store> store = MakeMemoryStore();
  const bool is_v2 = input.find(".zgroup") != std::string_view::npos;
  if (!internal::Put(*store, is_v2 ? ".zmetadata" : "zarr.json", std::string(input)).ok() ||
      !internal::Put(*store, ".zgroup", R"({"zarr_format": 2})").ok()) {
    std::abort();
  }
  // A read finds that no array is behind the entry.
  const auto try_to_read = [](const View& view) {
    ReadSome(view);
    return true;
  };
  return ReadTree(OpenNode(store, "", {.consolidated = true}), try_to_read);
}

// The file by which a writer claims a folder, with the work that the next one is to finish.
bool ClaimFile(std::string_view input) {
  const absl::StatusOr<internal::ClaimMark> mark = internal::ClaimMark::Parse(input);
  if (!mark.ok()) return false;
  const absl::StatusOr<internal::Work> work = internal::Work::From(mark->work);
  if (work.ok() && !internal::Work::From(work->ToJson()).ok()) std::abort();
  return work.ok();
}

bool BucketReply(std::string_view input) {
  const bool is_listing = internal::ParseListingPage(input, "folder/").ok();
  const bool is_error = !internal::ErrorField(input, "Code").empty();
  const bool begins_upload = !internal::ParseUploadId(input).empty();
  return internal::IsCompletedUpload(input) || is_listing || is_error || begins_upload;
}

bool SavedView(std::string_view input) {
  Context context;
  context.set_threads(1);
  // Nothing can be below this folder, and a saved view may not leave it.
  return ReadTree(FromJson(input, "/dev/null/saved", {}, context));
}

}  // namespace

const std::map<std::string_view, FuzzTarget>& FuzzTargets() {
  static const auto* const targets =
      new std::map<std::string_view, FuzzTarget>{{"selection", SelectionText},
                                                 {"metadata", Metadata},
                                                 {"shard_index", ShardIndex},
                                                 {"group", ConsolidatedGroup},
                                                 {"npy", File<AddNpy>},
                                                 {"netcdf", File<AddNetcdf>},
                                                 {"references", File<AddReferences>},
                                                 {"zip", File<AddZip>},
                                                 {"steps", ComputedSteps},
                                                 {"tiff", File<AddTiff>},
                                                 {"claim", ClaimFile},
                                                 {"bucket_xml", BucketReply},
                                                 {"saved", SavedView}};
  return *targets;
}

}  // namespace ixform::test

// libFuzzer's entry. $IXFORM_FUZZ_TARGET names the target, so that one program serves them all.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto target = ixform::test::FuzzTargets().at(std::getenv("IXFORM_FUZZ_TARGET"));
  target({data, size});
  return 0;
}
