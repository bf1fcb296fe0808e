"""Where rules_cc keeps cc_test."""

load(":defs.bzl", _cc_test = "cc_test")

cc_test = _cc_test
