"""ixform's dependencies, for projects that use WORKSPACE."""

load("//tools/bazel:installed.bzl", "INSTALLED", "installed_library")

def ixform_dependencies(download = True):
    for name in INSTALLED:
        if not native.existing_rule(name):
            installed_library(name = name, library = name)
