"""Presents libraries under their Bazel Central Registry names.

They come from $IXFORM_PREFIX. Without it they are downloaded or, lacking an archive, come from /usr.
"""

load(":archives.bzl", "LIBRARY_ARCHIVES", "TARGETS_IN_ARCHIVES")

_ABSEIL_TARGETS = [
    "absl/algorithm:container",
    "absl/base:core_headers",
    "absl/cleanup:cleanup",
    "absl/container:flat_hash_map",
    "absl/container:flat_hash_set",
    "absl/container:inlined_vector",
    "absl/crc:crc32c",
    "absl/functional:function_ref",
    "absl/hash:hash",
    "absl/log:check",
    "absl/log:log",
    "absl/numeric:int128",
    "absl/status:status",
    "absl/status:statusor",
    "absl/strings:str_format",
    "absl/strings:strings",
    "absl/time:time",
    "absl/types:span",
]

def _library(headers, targets, folder = ""):
    return struct(headers = headers, targets = targets, folder = folder)

# Headers are files or folders below include/<folder>. A library name that ends in * is a prefix.
LIBRARIES = {
    "abseil-cpp": _library(["absl"], {target: ["absl_*"] for target in _ABSEIL_TARGETS}),
    "aws-c-auth": _library(["aws"], {
        ":aws-c-auth": ["aws-c-auth", "aws-c-sdkutils", "aws-c-io", "aws-c-common"],
    }),
    "bzip2": _library(["bzlib.h"], {":bz2": ["bz2"]}),
    "c-blosc": _library(["blosc.h", "blosc-export.h"], {":blosc": ["blosc"]}),
    "cli11": _library(["CLI"], {":cli11": []}),
    "curl": _library(["curl"], {":curl": ["curl"]}),
    "eigen": _library(["Eigen", "unsupported"], {":eigen": []}, folder = "eigen3"),
    "google_benchmark": _library(["benchmark"], {":benchmark": ["benchmark"]}),
    "googletest": _library(["gmock", "gtest"], {
        ":gtest": ["gmock", "gtest"],
        ":gtest_main": ["gmock_main", "gmock", "gtest"],
    }),
    "hdf5": _library(["hdf5.h", "H5*"], {":hdf5": ["hdf5"]}),
    "highway": _library(["hwy"], {":hwy": ["hwy"]}),
    "libdeflate": _library(["libdeflate.h"], {":deflate": ["deflate"]}),
    "libjpeg_turbo": _library(["jconfig.h", "jerror.h", "jmorecfg.h", "jpeglib.h"], {":jpeg": ["jpeg"]}),
    "liblzf": _library(["liblzf"], {":lzf": ["lzf"]}),
    "libtiff": _library(["tiff*"], {":tiff": ["tiff"]}),
    "lz4": _library(["lz4.h"], {":lz4": ["lz4"]}),
    "nlohmann_json": _library(["nlohmann"], {":json": []}),
    "openjpeg": _library(["openjpeg.h", "opj_*"], {":openjp2": ["openjp2"]}, folder = "openjpeg-2.5"),
    "pugixml": _library(["pugiconfig.hpp", "pugixml.hpp"], {":pugixml": ["pugixml"]}),
    "rapidcheck": _library(["rapidcheck", "rapidcheck.h"], {
        ":rapidcheck": ["rapidcheck"],
        ":rapidcheck_gtest": ["rapidcheck"],
    }),
    "utfcpp": _library(["utf8", "utf8.h"], {":utfcpp": []}),
    "xz": _library(["lzma", "lzma.h"], {":lzma": ["lzma"]}),
    "zstd": _library(["zstd.h", "zstd_errors.h"], {":zstd": ["zstd"]}),
}

_BUILD_HEADER = """load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])
"""

_HEADERS = """
cc_library(name = "headers", hdrs = glob(["include/**"], allow_empty = True), includes = ["include"])
"""

def _matching(folder, patterns, before = "", after = ""):
    """Expands the patterns that end in * to the names in `folder`, less `before` and `after`."""
    names = []
    for pattern in patterns:
        if not pattern.endswith("*"):
            names.append(pattern)
        elif folder.exists:
            for file in sorted([entry.basename for entry in folder.readdir()]):
                if file.startswith(before + pattern[:-1]) and file.endswith(after):
                    names.append(file[len(before):len(file) - len(after)])
    return names

def _present_installed(ctx, prefix):
    library = LIBRARIES[ctx.attr.library]
    include = ctx.path("/".join([prefix or "/usr", "include", library.folder]))
    for name in _matching(include, library.headers):
        if include.get_child(name).exists:
            ctx.symlink(include.get_child(name), "include/" + name)

    lib = (prefix or "/usr") + "/lib"
    search = ["-L" + lib, "-Wl,-rpath," + lib] if prefix else []
    builds = {"": _BUILD_HEADER + _HEADERS}
    for label, libraries in library.targets.items():
        package, name = label.split(":")
        flags = ["-l" + each for each in _matching(ctx.path(lib), libraries, "lib", ".so")]
        linkopts = search + ["-Wl,--as-needed"] + flags if flags else []
        builds[package] = builds.get(package, _BUILD_HEADER) + (
            '\ncc_library(name = %r, linkopts = %r, deps = ["//:headers"])\n' % (name, linkopts)
        )
    for package, text in builds.items():
        ctx.file((package or ".") + "/BUILD.bazel", text)

def _library_repository_impl(ctx):
    prefix = ctx.os.environ.get("IXFORM_PREFIX", "")
    archive = LIBRARY_ARCHIVES.get(ctx.attr.library)
    if prefix or not archive:
        _present_installed(ctx, prefix)
        return
    ctx.download_and_extract(archive["url"], integrity = archive["integrity"], stripPrefix = archive["strip_prefix"])
    if ctx.attr.library in TARGETS_IN_ARCHIVES:
        ctx.file("BUILD.bazel", _BUILD_HEADER + TARGETS_IN_ARCHIVES[ctx.attr.library])

library_repository = repository_rule(
    implementation = _library_repository_impl,
    attrs = {"library": attr.string(mandatory = True, values = LIBRARIES.keys())},
    environ = ["IXFORM_PREFIX"],
)

def _unregistered_impl(_ctx):
    for name in ["aws-c-auth", "c-blosc", "hdf5", "libjpeg_turbo", "liblzf", "libtiff", "openjpeg"]:
        library_repository(name = name, library = name)

# The libraries that the Bazel Central Registry lacks, and the JPEG library that libtiff itself uses.
unregistered = module_extension(implementation = _unregistered_impl)
