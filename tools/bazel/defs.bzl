"""The rules that ixform's libraries are declared with."""

load("@rules_cc//cc:defs.bzl", "cc_library")

# At -O2, GCC otherwise leaves the index scans scalar.
_VECTORIZE = ["-ftree-vectorize"]

def ixform_library(name, **kwargs):
    """A cc_library whose headers are included as "ixform/<package>/<file>"."""
    cc_library(
        name = name,
        copts = _VECTORIZE,
        include_prefix = "ixform/" + native.package_name(),
        **kwargs
    )

def storage_floor(name, public_headers = [], textual_sources = [], **kwargs):
    """All of one folder of storage/, as a private library.

    A floor finds only the headers of the floors that it depends on, and a dependency on a later
    floor is a cycle. So Bazel refuses any include against the order.

    Args:
      name: the folder's name.
      public_headers: the headers at the top of storage/ that this floor implements.
      textual_sources: sources that are also included.
      **kwargs: for cc_library.
    """
    cc_library(
        name = name,
        srcs = native.glob(["*.cc"]),
        hdrs = native.glob(["*.h"], allow_empty = True) + textual_sources +
               ["//storage:" + header for header in public_headers],
        copts = _VECTORIZE,
        include_prefix = "ixform",
        strip_include_prefix = "/",
        visibility = [
            "//cli:__pkg__",
            "//python:__pkg__",
            "//storage:__subpackages__",
            "//testing:__subpackages__",
            "//tests:__subpackages__",
        ],
        **kwargs
    )
