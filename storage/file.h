// A file, wherever it lies, and the formats that hold arrays in one.
//
//   IXFORM_ASSIGN_OR_RETURN(const File data, header.Beside("frames.raw", context));
//   IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened, data.Open({0, 4096}));
//
// A file on a disk, one on a server and one in a zip differ only in their store.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/storage/store.h"

namespace ixform {

class Context;
struct Node;
struct OpenedFile;
struct OpenOptions;

// A path or URL as an argument: any text, or a std::filesystem::path. A null pointer is empty.
class Location {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Location(const char* text) : text_(text == nullptr ? "" : text) {}
  Location(std::string text) : text_(std::move(text)) {}
  Location(std::string_view text) : text_(text) {}
  template <class Path>
    requires requires(const Path& path) { path.native(); }
  Location(const Path& path) : text_(path.native()) {}
  // NOLINTEND(google-explicit-constructor)

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// A key in a store. It holds nothing open, is cheap to copy, and is safe to share between threads.
class File {
 public:
  // The store must not be null.
  File(std::shared_ptr<Store> store, std::string key);

  // The file that a user names by a path or URL. It need not exist, and may be a link to anywhere.
  static absl::StatusOr<File> At(std::string_view location, const Context& context);

  const std::shared_ptr<Store>& store() const { return store_; }
  const std::string& key() const { return key_; }

  // A path or URL, with no credentials. A file converts to it, as a std::filesystem::path does.
  const std::string& location() const { return location_; }
  operator const std::string&() const { return location_; }  // NOLINT(google-explicit-constructor)

  // Equal for two files only if they are one. It may hold secrets, so it is never shown.
  std::string identity() const;

  // The file as it is now. NotFound if there is none. See Store::Open for `first_read`.
  absl::StatusOr<OpenedFile> Open(ByteRange first_read) const;

  // What this file names by a path or URL, which may be relative to its folder. It is not opened.
  //
  // The rule of trust: a file may lead anywhere in its own store, which is its folder on a disk and
  // its origin on a server, and into the context's trusted places. The rest is PermissionDenied.
  absl::StatusOr<File> Beside(std::string_view name, const Context& context) const;

 private:
  std::shared_ptr<Store> store_;
  std::string key_;
  std::string location_;

  // Where no key can spell a URL, the store starts at the file itself. This then has the folder.
  std::shared_ptr<const File> in_folder_;
};

// One version of a file. A source keeps only the File, so that it holds no descriptor between
// reads, and each read opens it once and compares the version.
struct OpenedFile : File {
  std::shared_ptr<const Handle> handle;
};

// A kind of file that holds arrays, which users name as "file/inner/path".
struct FileFormat {
  std::function<bool(const Handle& file)> recognizes;

  // `inner_path` is empty or starts with a slash.
  std::function<absl::StatusOr<Node>(const OpenedFile& file, const std::string& inner_path,
                                     const Context&, const OpenOptions&)>
      open;

  // How such files' names usually end, as ".tif". On a server, one round trip then finds them.
  std::vector<std::string> endings = {};

  // An archive has this in place of `open`. Zarr and every other format are then found inside it.
  std::function<absl::StatusOr<std::shared_ptr<Store>>(const OpenedFile& file, const Context&)>
      open_archive = nullptr;
};

// A location without its user name, password, query and fragment. A path stays as it is.
std::string RedactUrl(std::string_view location);

// The same for every URL in a message.
std::string RedactUrlsIn(std::string_view text);

// Makes a local file of all that `write` appends. It appears whole or not at all, and has the
// permissions of the file that it replaces. A link is followed. A pipe or device is written to.
using AppendBytes = absl::FunctionRef<absl::Status(std::string_view)>;
absl::Status WriteLocalFile(const std::string& path,
                            absl::FunctionRef<absl::Status(AppendBytes append)> write,
                            bool sync = true);

}  // namespace ixform
