#include "ixform/c/options.h"

#include <algorithm>
#include <map>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/full_context.h"
#include "ixform/transform/internal/status.h"
#ifndef IXFORM_WITHOUT_AWS
#include "ixform/storage/aws.h"
#endif

namespace ixform::c {
namespace {

using internal::Brief;
using internal::InvalidArgument;
using internal::Json;

// Hands out each option once, so that those left over are the unknown ones. Keeps the first error.
class OptionReader {
 public:
  explicit OptionReader(const char* text) {
    if (text == nullptr || *text == '\0') return;
    absl::StatusOr<Json> parsed = internal::ParseJson(text);
    if (parsed.ok() && parsed->is_object()) {
      left_ = *std::move(parsed);
    } else {
      // The parser would quote the text, which may hold a header's secret.
      status_ = InvalidArgument("the options are not a JSON object");
    }
  }

  Json Take(const std::string& name) {
    Json value = std::move(left_[name]);
    left_.erase(name);
    return value;
  }

  template <typename T>
  T Take(const std::string& name, T otherwise, std::string_view expected) {
    const Json value = Take(name);
    if (value.is_null()) return otherwise;
    const absl::StatusOr<T> typed =
        internal::NoThrow([&]() -> absl::StatusOr<T> { return value.get<T>(); });
    // The conversion would cut a fraction or a large number down.
    if (typed.ok() && Json(*typed) == value) return *typed;
    status_.Update(InvalidArgument("the option ", name, " must be ", expected));
    return otherwise;
  }

  bool TakeFlag(const std::string& name, bool otherwise) {
    return Take(name, otherwise, "true or false");
  }

  // Whether it is the second word. By default it is the first.
  bool TakeEither(const std::string& name, const std::string& first, const std::string& second) {
    const std::string expected = absl::StrCat("\"", first, "\" or \"", second, "\"");
    const std::string word = Take(name, first, expected);
    if (word != first && word != second) {
      status_.Update(InvalidArgument("the option ", name, " must be ", expected));
    }
    return word == second;
  }

  std::vector<ChunkSizes> TakeSizes(const std::string& name) {
    const auto is_size = [](const Json& size) { return size.is_number_integer(); };
    std::vector<ChunkSizes> sizes;
    for (const Json& along : Take(name, std::vector<Json>(), "a list of sizes")) {
      if (is_size(along)) {
        sizes.emplace_back(along.get<Index>());
      } else if (along.is_array() && std::ranges::all_of(along, is_size)) {
        sizes.emplace_back(along.get<std::vector<Index>>());
      } else {
        status_.Update(
            InvalidArgument("the option ", name, " holds ", Brief(along), ", not a size"));
      }
    }
    return sizes;
  }

  // Call it last.
  absl::StatusOr<Context> TakeContext() {
    const auto headers = Take("headers", std::map<std::string, std::string>(), "an object of text");
    const int threads = Take("threads", 0, "a whole number");
    const Index cache_bytes = Take("cache_bytes", Index{0}, "a whole number");
    auto trusted = Take("trusted", std::vector<std::string>(), "a list of places");
    IXFORM_RETURN_IF_ERROR(status_);
    if (!left_.empty()) return InvalidArgument("there is no option ", left_.begin().key());
    if (threads < 0 || cache_bytes < 0) {
      return InvalidArgument("the options threads and cache_bytes cannot be negative");
    }
    // Views that share a context share its connections.
    static const auto* const shared_context = new Context(MakeContext({}));
    Context context = headers.empty() ? *shared_context : MakeContext(headers);
    if (threads > 0) context.set_threads(threads);
    if (cache_bytes > 0) context.set_cache_bytes(cache_bytes);
    if (!trusted.empty()) context.set_trusted(std::move(trusted));
    return context;
  }

 private:
  static Context MakeContext(const std::map<std::string, std::string>& headers) {
    RemoteOptions remote{.headers = {headers.begin(), headers.end()}};
#ifndef IXFORM_WITHOUT_AWS
    remote.s3_credentials = FindAwsCredentials;
    remote.s3_profile = FindAwsProfile;
#endif
    return FullContext(remote);
  }

  Json left_ = Json::object();
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Settings<OpenOptions>> ParseOpenSettings(const char* text) {
  OptionReader given(text);
  const OpenOptions options{
      .writable = given.TakeEither("mode", "r", "r+"),
      .sync = given.TakeFlag("sync", true),
      .missing = given.TakeEither("missing", "fill", "raise") ? Missing::kRaise : Missing::kFill,
      .consolidated = given.TakeFlag("consolidated", false)};
  IXFORM_ASSIGN_OR_RETURN(Context context, given.TakeContext());
  return Settings<OpenOptions>{options, std::move(context)};
}

absl::StatusOr<Settings<CreateOptions>> ParseCreateSettings(const char* text) {
  OptionReader given(text);
  CreateOptions options{
      .chunks = given.TakeSizes("chunks"),
      .shards = given.TakeSizes("shards"),
      .zarr_format = given.Take("zarr_format", 3, "2 or 3"),
      .fill_value = given.Take("fill_value"),
      .codecs = given.Take("codecs"),
      .attributes = given.Take("attributes"),
      .labels = given.Take("labels", std::vector<std::string>(), "a list of text"),
      .overwrite = given.TakeFlag("overwrite", false),
      .sync = given.TakeFlag("sync", true)};
  IXFORM_ASSIGN_OR_RETURN(Context context, given.TakeContext());
  return Settings<CreateOptions>{std::move(options), std::move(context)};
}

}  // namespace ixform::c
