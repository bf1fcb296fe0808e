#include "ixform/cli/output.h"

#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace ixform::cli {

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

absl::Status SaveFile(const std::string& path, absl::FunctionRef<absl::Status(Appender)> produce) {
  std::error_code ignored;
  const std::filesystem::file_status before = std::filesystem::symlink_status(path, ignored);
  // A pipe, a device or a link cannot be replaced by renaming.
  const bool in_place =
      std::filesystem::exists(before) && !std::filesystem::is_regular_file(before);
  const std::string draft = in_place ? path : absl::StrCat(path, ".", getpid(), ".part");
  const auto failure = [&](const char* action) {
    const int error = errno;
    return absl::ErrnoToStatus(error, absl::StrCat(path, ": cannot ", action));
  };
  std::FILE* file = std::fopen(draft.c_str(), "wb");
  if (file == nullptr) return failure("create");
  const absl::Cleanup remove_draft = [&] {
    if (!in_place) unlink(draft.c_str());
  };
  absl::Cleanup closer = [file] { std::fclose(file); };
  absl::Status produced = produce([&](std::string_view bytes) {
    const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
    return is_written ? absl::OkStatus() : failure("write");
  });
  if (!produced.ok()) return produced;
  std::move(closer).Cancel();
  if (std::fclose(file) != 0) return failure("write");
  if (!in_place && std::rename(draft.c_str(), path.c_str()) != 0) return failure("rename");
  return absl::OkStatus();
}

}  // namespace ixform::cli
