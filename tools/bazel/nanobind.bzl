"""nanobind from $IXFORM_PREFIX, with the headers of $IXFORM_PYTHON (default: the prefix's)."""

_BUILD = """load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    copts = ["-fno-strict-aliasing"],
    defines = %r,
    includes = ["nanobind/ext/robin_map/include", "nanobind/include", "python"],
    textual_hdrs = glob(["nanobind/**/*.h", "nanobind/src/*.cpp", "python/**/*.h"]),
    visibility = ["//visibility:public"],
)
"""

def _ask(ctx, python, program):
    result = ctx.execute([python, "-I", "-c", program])
    if result.return_code:
        fail(result.stderr)
    return result.stdout.strip()

def _nanobind_repository_impl(ctx):
    own = ctx.os.environ["IXFORM_PREFIX"] + "/bin/python"
    target = ctx.os.environ.get("IXFORM_PYTHON", own)
    ctx.symlink(_ask(ctx, own, "import nanobind; print(*nanobind.__path__)"), "nanobind")
    ctx.symlink(_ask(ctx, target, "import sysconfig; print(sysconfig.get_path('include'))"), "python")

    # From 3.12 on, one binary serves every later Python.
    stable = _ask(ctx, target, "import sys; print(sys.version_info >= (3, 12))") == "True"
    ctx.file("BUILD.bazel", _BUILD % (["Py_LIMITED_API=0x030C0000"] if stable else []))

nanobind_repository = repository_rule(
    implementation = _nanobind_repository_impl,
    environ = ["IXFORM_PREFIX", "IXFORM_PYTHON"],
)
