#include "ixform/storage/open/find_file.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/retry.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/open/saved_text.h"
#include "ixform/storage/zarr/zarr.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Enough to tell the format, and for the first metadata of most.
constexpr ByteRange kFirstRead{0, Index{64} << 10};

constexpr int kMostProbesAtOnce = 16;

bool IsNamedLikeFile(const FileCandidate& candidate, const Context& context) {
  if (absl::EndsWithIgnoreCase(candidate.name, kSavedEnding)) return true;
  for (const auto& [name, format] : context.internal_state().formats) {
    for (const std::string& ending : format.endings) {
      if (absl::EndsWithIgnoreCase(candidate.name, ending)) return true;
    }
  }
  return false;
}

// A file of which only the first read can be had.
class FirstBytes final : public Handle {
 public:
  explicit FirstBytes(const Handle& file) : file_(file) {}

  Index size() const override { return file_.size(); }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    for (const auto& [offset, into] : requests) {
      if (offset + std::ssize(into) > kFirstRead.size) return absl::OutOfRangeError("not in hand");
    }
    return file_.Read(requests);
  }

 private:
  const Handle& file_;
};

const FileFormat* Recognize(const Handle& file, const Context& context) {
  if (const FileFormat& saved = SavedFormat(context); saved.recognizes(file)) return &saved;
  // All see the bytes in hand before any asks for more, as HDF5 does for a user block.
  const FirstBytes start(file);
  for (const Handle* part : {static_cast<const Handle*>(&start), &file}) {
    for (const auto& [name, format] : context.internal_state().formats) {
      if (format.recognizes(*part)) return &format;
    }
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
                              {"TIFF", "II", "a TIFF file", "AddTiff"},
                              {"TIFF", "MM", "a TIFF file", "AddTiff"},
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

// An archive that holds nothing but one folder is opened at that folder.
absl::StatusOr<Node> OpenInArchive(const std::shared_ptr<Store>& archive, const std::string& inner,
                                   const Context& context, const OpenOptions& options) {
  absl::StatusOr<Node> node = OpenInStore(archive, inner, context, options);
  if (!absl::IsNotFound(node.status())) return node;
  const absl::StatusOr<std::vector<std::string>> top = archive->List("");
  if (!top.ok() || top->empty()) return node;
  if (top->size() == 1 && top->front().ends_with('/')) {
    return OpenInStore(archive, top->front() + inner, context, options);
  }
  if (inner.size() > 1) return node;
  return absl::NotFoundError(absl::StrCat(node.status().message(),
                                          "; name one of its entries, as in ", archive->location(),
                                          "/", top->front()));
}

// What is at a file's key.
struct Probe {
  static absl::StatusOr<Probe> Of(const File& file, const std::string& inner,
                                  const Context& context) {
    IXFORM_ASSIGN_OR_RETURN(OpenedFile opened, file.Open(kFirstRead));
    // A tool that rewrites a saved view may move the key by which it is recognized.
    const FileFormat* format = absl::EndsWithIgnoreCase(file.location(), kSavedEnding)
                                   ? &SavedFormat(context)
                                   : Recognize(*opened.handle, context);
    return Probe{std::move(opened), inner, format};
  }

  static absl::StatusOr<Probe> Of(const FileCandidate& candidate, const Context& context) {
    IXFORM_ASSIGN_OR_RETURN(const File file, candidate.file());
    return Of(file, candidate.inner, context);
  }

  absl::StatusOr<Node> Open(const Context& context, const OpenOptions& options) const {
    if (format == nullptr) return Unrecognized(file.location(), *file.handle, context);
    if (!format->open_archive) return format->open(file, inner, context, options);
    if (options.writable) {
      return Error(absl::StatusCode::kFailedPrecondition, file.location(),
                   " is read-only: zip files and references cannot be written");
    }
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<Store> archive,
                            At(format->open_archive(file, context), file.location()));
    return OpenInArchive(archive, inner, context, options);
  }

  OpenedFile file;
  std::string inner;
  const FileFormat* format = nullptr;
};

// How a directory answers for a key that leads through a file.
bool IsBelowFile(const absl::Status& status) {
  return absl::EndsWith(status.message(), SystemError("open", ENOTDIR).message());
}

absl::StatusOr<Node> TryZarrOrFile(absl::FunctionRef<absl::StatusOr<Node>()> open_zarr,
                                   absl::Span<const FileCandidate> candidates,
                                   const Context& context, const OpenOptions& options) {
  const auto named = std::ranges::find_if(
      candidates, [&](const FileCandidate& each) { return IsNamedLikeFile(each, context); });
  absl::StatusOr<Probe> guess = absl::NotFoundError("");
  if (named != candidates.end()) {
    guess = Probe::Of(*named, context);
    if (guess.ok() && guess->format != nullptr) return guess->Open(context, options);
    if (absl::IsDeadlineExceeded(guess.status())) return guess.status();
  }

  // A folder may have such a name too. A server that hides what it has says 403 for nothing.
  absl::StatusOr<Node> zarr = open_zarr();
  if (!absl::IsNotFound(zarr.status()) && !absl::IsPermissionDenied(zarr.status()) &&
      !IsBelowFile(zarr.status())) {
    return zarr;
  }

  // Most of these are folders, for which stores give errors, or pages that no format recognizes.
  std::vector<absl::StatusOr<Probe>> probes(
      context.internal_state().formats.empty() ? 0 : candidates.size());
  IXFORM_RETURN_IF_ERROR(ParallelFor(std::ssize(probes), kMostProbesAtOnce, [&](Index i) {
    if (&candidates[i] != named) probes[i] = Probe::Of(candidates[i], context);
    return absl::OkStatus();
  }));
  for (const absl::StatusOr<Probe>& probe : probes) {
    if (probe.ok() && probe->format != nullptr) return probe->Open(context, options);
  }
  if (guess.ok()) return guess->Open(context, options);
  const bool could_not_look =
      absl::IsUnavailable(guess.status()) || absl::IsPermissionDenied(guess.status());
  return could_not_look && absl::IsNotFound(zarr.status()) ? guess.status() : zarr.status();
}

}  // namespace

absl::StatusOr<Node> OpenInFile(const File& file, const std::string& inner, const Context& context,
                                const OpenOptions& options) {
  return Retry([&]() -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const Probe probe, Probe::Of(file, inner, context));
    return probe.Open(context, options);
  });
}

absl::StatusOr<Node> OpenInStore(const std::shared_ptr<Store>& store, std::string_view path,
                                 const Context& context, const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, ZarrPlace::At(store, path));
  const std::string& folder = place.folder;
  std::vector<FileCandidate> candidates;
  for (size_t end = folder.find('/'); end != std::string::npos; end = folder.find('/', end + 1)) {
    const std::string key = folder.substr(0, end);
    candidates.push_back(
        {[&, key] { return File(store, key); }, key, folder.substr(end, folder.size() - end - 1)});
  }
  return OpenZarrOrFile([&] { return OpenZarr(place, context, options); }, candidates, context,
                        options);
}

absl::StatusOr<Node> OpenZarrOrFile(absl::FunctionRef<absl::StatusOr<Node>()> open_zarr,
                                    absl::Span<const FileCandidate> candidates,
                                    const Context& context, const OpenOptions& options) {
  return Retry([&] { return TryZarrOrFile(open_zarr, candidates, context, options); });
}

}  // namespace ixform::internal
