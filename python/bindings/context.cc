// The context that the package uses.

#include <nanobind/stl/pair.h>

#include "ixform/storage/aws.h"
#include "ixform/storage/file.h"
#include "ixform/storage/full_context.h"
#include "python/bindings/codecs.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

Context MakeContext(int threads, Index cache_bytes, Index bytes_in_flight,
                    const std::vector<nb::bytes>& trusted, RemoteOptions remote) {
#ifndef IXFORM_WITHOUT_AWS
  remote.s3_credentials = FindAwsCredentials;
  remote.s3_profile = FindAwsProfile;
#endif
  Context context = FullContext(remote);
  context.set_codec_finder(FindPythonCodec);
  if (threads > 0) context.set_threads(threads);
  context.set_cache_bytes(cache_bytes);
  context.set_bytes_in_flight(bytes_in_flight);
  std::vector<std::string> places;
  places.reserve(trusted.size());
  for (const nb::bytes& place : trusted) places.push_back(ToPath(place));
  context.set_trusted(std::move(places));
  return context;
}

RemoteOptions MakeRemoteOptions(int requests_in_flight, int timeout,
                                std::vector<std::pair<std::string, std::string>> headers,
                                bool forbidden_is_absent, bool requester_pays, Index part_bytes,
                                bool sole_writer) {
  return {.requests_in_flight = requests_in_flight,
          .timeout = std::chrono::seconds(timeout),
          .headers = std::move(headers),
          .forbidden_is_absent = forbidden_is_absent,
          .requester_pays = requester_pays,
          .part_bytes = part_bytes,
          .sole_writer = sole_writer};
}

}  // namespace

void BindContext(nb::module_& module) {
  module.def("redact_url",
             [](const nb::bytes& location) { return FromPath(RedactUrl(ToPath(location))); });
  nb::class_<RemoteOptions>(module, "RemoteOptions").def_static("create", MakeRemoteOptions);
  nb::class_<Context>(module, "Context")
      .def_static("create", MakeContext)
      .def("owned_by", [](Context self, nb::object owner) {
        self.internal_owner = ShareWithThreads<nb::object>(std::move(owner));
        return self;
      });
}

}  // namespace ixform::python
