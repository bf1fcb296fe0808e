"""The rule that every ixform library is declared with."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def ixform_library(name, **kwargs):
    """A cc_library whose headers are included as "ixform/<package>/<file>"."""
    cc_library(
        name = name,
        # At -O2, GCC otherwise leaves the index scans scalar.
        copts = ["-ftree-vectorize"],
        include_prefix = "ixform/" + native.package_name(),
        **kwargs
    )
