"""Where rules_cc keeps cc_library."""

load(":defs.bzl", _cc_library = "cc_library")

cc_library = _cc_library
