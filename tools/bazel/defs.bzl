"""The rules that ixform's libraries are declared with."""

load("@rules_cc//cc:defs.bzl", "cc_library")

# At -O2, GCC otherwise leaves the index scans scalar. Fused multiplications would round
# differently from NumPy.
_NUMERICS = ["-ftree-vectorize", "-ffp-contract=off"]

def joined(name, srcs):
    """Joins the .cc files among `srcs` into one, which compiles in a third of their time.

    Each of them would instantiate the same templates again. The price is that names in anonymous
    namespaces must differ within a target.

    Args:
      name: the target that the result is for.
      srcs: its sources and private headers.

    Returns:
      What to give it as `srcs`.
    """
    parts = [source for source in srcs if source.endswith(".cc")]
    if len(parts) < 2:
        return srcs
    native.genrule(
        name = name + "_joined",
        srcs = parts,
        outs = [name + ".joined.cc"],
        cmd = """for part in $(SRCS); do echo "#line 1 \\"$$part\\""; cat $$part; done > $@""",
        visibility = ["//visibility:private"],
    )
    return [name + ".joined.cc"] + [source for source in srcs if source not in parts]

def ixform_library(name, srcs = [], **kwargs):
    """A cc_library whose headers are included as "ixform/<package>/<file>"."""
    cc_library(
        name = name,
        srcs = joined(name, srcs),
        copts = _NUMERICS,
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
        srcs = joined(name, native.glob(["*.cc"], exclude = textual_sources)) + textual_sources,
        hdrs = native.glob(["*.h"], allow_empty = True) + textual_sources +
               ["//storage:" + header for header in public_headers],
        copts = _NUMERICS,
        include_prefix = "ixform",
        strip_include_prefix = "/",
        visibility = [
            "//c:__pkg__",
            "//cli:__pkg__",
            "//python:__pkg__",
            "//storage:__subpackages__",
            "//testing:__subpackages__",
            "//tests:__subpackages__",
        ],
        **kwargs
    )
