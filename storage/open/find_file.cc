#include "ixform/storage/open/find_file.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Enough to tell the format, and for the first metadata of most.
constexpr ByteRange kFirstRead{0, Index{64} << 10};

// A file that is replaced while it is being opened is looked for again.
constexpr int kAttempts = 5;

constexpr int kMostProbesAtOnce = 16;

bool IsNamedLikeFile(const FileCandidate& candidate) {
  constexpr std::string_view kEndings[] = {".h5", ".hdf5", ".hdf", ".he5", ".h5ad", ".nxs",
                                           ".nc", ".nc3",  ".nc4", ".cdf", ".zip",  ".json"};
  return std::ranges::any_of(kEndings, [&](std::string_view ending) {
    return absl::EndsWithIgnoreCase(candidate.key, ending);
  });
}

const FileFormat* Recognize(const Handle& file, const Context& context) {
  for (const auto& [name, format] : context.internal_state().formats) {
    if (format.recognizes(file)) return &format;
  }
  return nullptr;
}

// What to add to the context for a format that ixform has, or an empty string.
std::string AdviceFor(const Handle& file, const Context& context) {
  struct Known {
    std::string_view format, start, description, function;
  };
  constexpr Known kKnown[] = {{"HDF5", "\x89HDF", "an HDF5 or netCDF-4 file", "AddHdf5"},
                              {"netCDF-3", "CDF", "a netCDF-3 file", "AddNetcdf"},
                              {"zip", "PK", "a zip file", "AddZip"},
                              {"Kerchunk references", "{", "JSON", "AddReferences"}};
  std::string start(std::min<Index>(file.size(), 4), '\0');
  if (!file.Read({{0, AsMutableBytes(start)}}).ok()) return "";
  for (const Known& known : kKnown) {
    const bool is_added = context.internal_state().formats.contains(std::string(known.format));
    if (is_added || !start.starts_with(known.start)) continue;
    return absl::StrCat("; it looks like ", known.description, ", so call ", known.function,
                        " on the context, or use FullContext()");
  }
  return "";
}

absl::Status Unrecognized(const std::string& name, const Handle& file, const Context& context) {
  std::vector<std::string> known = {"a Zarr directory"};
  for (const auto& [format_name, format] : context.internal_state().formats) {
    known.push_back(format_name);
  }
  return InvalidArgument(name, " is not ", absl::StrJoin(known, " or "), AdviceFor(file, context));
}

// What is at a candidate's key.
struct Probe {
  static absl::StatusOr<Probe> Of(const FileCandidate& candidate, const Context& context) {
    Probe probe{&candidate};
    IXFORM_ASSIGN_OR_RETURN(probe.store, candidate.open_store());
    if (!probe.store) return InvalidArgument("the store is null");
    IXFORM_ASSIGN_OR_RETURN(probe.file,
                            At(probe.store->Open(candidate.key, kFirstRead), probe.Name()));
    if (probe.file) probe.format = Recognize(*probe.file, context);
    return probe;
  }

  std::string Name() const { return Locate(*store, candidate->key); }

  absl::StatusOr<Node> Open(const Context& context, const OpenOptions& options) const {
    if (format == nullptr) return Unrecognized(Name(), *file, context);
    if (!format->open_in_store) return Unsupported(Name(), ": files of its format must be local");
    return format->open_in_store(store, candidate->key, file, candidate->inner, context, options);
  }

  const FileCandidate* candidate = nullptr;
  std::shared_ptr<Store> store;
  std::shared_ptr<const Handle> file;
  const FileFormat* format = nullptr;
};

absl::StatusOr<Node> TryZarrOrFile(absl::FunctionRef<absl::StatusOr<Node>()> open_zarr,
                                   absl::Span<const FileCandidate> candidates,
                                   const Context& context, const OpenOptions& options) {
  const auto named = std::ranges::find_if(candidates, IsNamedLikeFile);
  absl::StatusOr<Probe> guess = Probe();
  if (named != candidates.end()) {
    guess = Probe::Of(*named, context);
    if (guess.ok() && guess->format != nullptr) return guess->Open(context, options);
    if (absl::IsDeadlineExceeded(guess.status())) return guess.status();
  }

  // A folder may have such a name too. A server that hides what it has says 403 for nothing.
  absl::StatusOr<Node> zarr = open_zarr();
  if (!absl::IsNotFound(zarr.status()) && !absl::IsPermissionDenied(zarr.status())) return zarr;

  // Most of these are folders, for which stores give errors, or pages that no format recognizes.
  std::vector<Probe> probes(context.internal_state().formats.empty() ? 0 : candidates.size());
  IXFORM_RETURN_IF_ERROR(ParallelFor(std::ssize(probes), kMostProbesAtOnce, [&](Index i) {
    if (&candidates[i] != named) probes[i] = Probe::Of(candidates[i], context).value_or(Probe());
    return absl::OkStatus();
  }));
  for (const Probe& probe : probes) {
    if (probe.format != nullptr) return probe.Open(context, options);
  }
  if (guess.ok() && guess->file) return guess->Open(context, options);
  const bool could_not_look =
      absl::IsUnavailable(guess.status()) || absl::IsPermissionDenied(guess.status());
  return could_not_look && absl::IsNotFound(zarr.status()) ? guess.status() : zarr.status();
}

}  // namespace

absl::StatusOr<Node> OpenInLocalFile(const std::string& file, const std::string& inner,
                                     const Context& context, const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle, OpenFile(file));
  const FileFormat* format = Recognize(*handle, context);
  if (format == nullptr) return Unrecognized(file, *handle, context);
  return format->open(file, inner, context, options);
}

absl::StatusOr<Node> OpenZarrOrFile(absl::FunctionRef<absl::StatusOr<Node>()> open_zarr,
                                    absl::Span<const FileCandidate> candidates,
                                    const Context& context, const OpenOptions& options) {
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<Node> node = TryZarrOrFile(open_zarr, candidates, context, options);
    if (!absl::IsAborted(node.status()) || attempt == kAttempts) return node;
  }
}

}  // namespace ixform::internal
