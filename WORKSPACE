# How ./dev builds ixform itself. Projects that depend on it do not read this file:
# see docs/building.md.
workspace(name = "ixform")

local_repository(
    name = "rules_cc",
    path = "tools/offline/rules_cc",
)

local_repository(
    name = "bazel_skylib",
    path = "tools/offline/bazel_skylib",
)

local_repository(
    name = "rules_python",
    path = "tools/offline/rules_python",
)

load("//:dependencies.bzl", "ixform_dependencies")

ixform_dependencies()

load("//tools/bazel:nanobind.bzl", "nanobind_repository")

nanobind_repository(name = "nanobind")
