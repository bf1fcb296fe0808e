"""ixform's dependencies, for projects that use WORKSPACE."""

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//tools/bazel:archives.bzl", "RULE_ARCHIVES")
load("//tools/bazel:libraries.bzl", "LIBRARIES", "library_repository")

def ixform_dependencies():
    """Declares each repository that ixform needs, unless the workspace already has it.

    The C++ libraries are downloaded, and the C libraries are taken from /usr. If $IXFORM_PREFIX is
    set, all of them are taken from there. Only those that a build uses need to exist.
    """
    for name, archive in RULE_ARCHIVES.items():
        maybe(http_archive, name = name, **archive)
    for name in LIBRARIES:
        maybe(library_repository, name = name, library = name)
