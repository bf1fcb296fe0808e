// One version of an object on a server, read by range requests.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/remote/http_client.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

// `first` is a 200 or a 206 of known total. It pins the version, and serves the reads inside it.
std::unique_ptr<Handle> MakeHttpHandle(std::shared_ptr<const HttpClient> client, std::string key,
                                       HttpResponse first,
                                       std::shared_ptr<Shortcut> shortcut = nullptr);

// Whether an entity tag proves that two replies have the same bytes.
inline bool IsStrongTag(std::string_view tag) { return !tag.empty() && !tag.starts_with("W/"); }

}  // namespace ixform::internal
