#include "ixform/cli/output.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/file.h"

namespace ixform::cli {
namespace {

void AddLocations(const View& view, std::set<std::string>& locations) {
  std::set<const Source*> seen;
  for (std::vector<const Source*> pending = {view.source().get()}; !pending.empty();) {
    const Source* next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    if (!next->info().location.empty()) locations.insert(next->info().location);
    for (const View& member : next->members()) pending.push_back(member.source().get());
  }
}

// References name the files that hold their chunks, which no view shows.
bool RefersTo(const std::filesystem::path& references, const std::filesystem::path& file) {
  std::error_code ignored;
  if (references.extension() != ".json" || !std::filesystem::is_regular_file(references, ignored))
    return false;
  std::ifstream text(references);
  for (std::string quoted; std::getline(text, quoted, '"');) {
    if (quoted.substr(quoted.find_last_of("/}") + 1) == file.filename()) return true;
  }
  return false;
}

}  // namespace

std::string Printable(const std::string& text) {
  const std::string quoted = internal::DumpJson(text);
  return quoted.find("\\u") == std::string::npos ? text : quoted;
}

std::string FormatBytes(Index bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto size = static_cast<double>(bytes);
  int unit = 0;
  for (; bytes >= 1024; bytes /= 1024, ++unit) size /= 1024;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, size, kUnits[unit]);
}

void ShowProgress(Index done_bytes, Index total_bytes) {
  if (isatty(STDERR_FILENO) == 0 || total_bytes == 0) return;
  std::cerr << absl::StrFormat(
      "\r%3.0f%%  %s of %s\033[K%s",
      100.0 * static_cast<double>(done_bytes) / static_cast<double>(total_bytes),
      FormatBytes(done_bytes), FormatBytes(total_bytes), done_bytes == total_bytes ? "\n" : "");
}

absl::Status CheckSuffix(const std::string& output, std::string_view written) {
  constexpr std::string_view kPromising[] = {
      ".bin",  ".bmp",     ".btf",  ".cdf",  ".csv",  ".fits", ".gif",  ".grb", ".grb2",
      ".grib", ".grib2",   ".gz",   ".h5",   ".h5ad", ".hdf",  ".hdf5", ".he5", ".jp2",
      ".jpeg", ".jpg",     ".json", ".mat",  ".nc",   ".nc3",  ".nc4",  ".nii", ".npy",
      ".npz",  ".parquet", ".pdf",  ".png",  ".raw",  ".svg",  ".svs",  ".tar", ".tif",
      ".tiff", ".tsv",     ".txt",  ".xlsx", ".zarr", ".zip"};
  const std::string shown = RedactUrl(output);
  const std::string suffix = absl::AsciiStrToLower(
      std::filesystem::path(absl::StripSuffix(shown, "/")).extension().native());
  if (suffix == written || std::ranges::count(kPromising, suffix) == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(shown, ": the name promises ", suffix, ", but this command writes ", written));
}

absl::Status CheckIsNoSource(const std::string& output, const std::string& source,
                             const Node& node) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_regular_file(output, ignored)) return absl::OkStatus();
  const fs::path replaced = fs::canonical(output, ignored);
  std::set<std::string> locations = IndexFilesRead();
  locations.insert(source);
  if (const View* view = std::get_if<View>(&node.value)) AddLocations(*view, locations);
  std::set<fs::path> searched;
  for (const fs::path location : locations) {
    // The location is a file, something inside one, or a folder of Zarr.
    fs::path existing = location;
    while (existing.has_relative_path() && !fs::exists(existing, ignored))
      existing = existing.parent_path();
    const std::string folder = fs::canonical(location, ignored).native() + "/";
    const bool is_inside = existing == location && replaced.native().starts_with(folder) &&
                           replaced.extension() != ".npy" && replaced.extension() != ".svg" &&
                           !replaced.native().ends_with(".ixform.json");
    const bool is_referred = searched.insert(existing).second && RefersTo(existing, replaced);
    if (is_inside || is_referred || fs::equivalent(existing, output, ignored)) {
      return absl::InvalidArgumentError(
          absl::StrCat(output, " holds what is being read; give the output another name"));
    }
  }
  return absl::OkStatus();
}

}  // namespace ixform::cli
