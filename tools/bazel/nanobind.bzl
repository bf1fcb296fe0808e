"""nanobind and Python's headers, from $IXFORM_PREFIX."""

_BUILD = """load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    copts = ["-fno-strict-aliasing"],
    defines = ["Py_LIMITED_API=0x030C0000"],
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
    python = ctx.os.environ["IXFORM_PREFIX"] + "/bin/python"
    ctx.symlink(_ask(ctx, python, "import nanobind; print(*nanobind.__path__)"), "nanobind")
    ctx.symlink(_ask(ctx, python, "import sysconfig; print(sysconfig.get_path('include'))"), "python")
    ctx.file("BUILD.bazel", _BUILD)

nanobind_repository = repository_rule(
    implementation = _nanobind_repository_impl,
    environ = ["IXFORM_PREFIX"],
)
