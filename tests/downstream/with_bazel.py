"""Bazel projects. They get the libraries and the stand-ins for rules from the environment."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from common import READ, ROOT, check_program, from_manual, run, start

OFFLINE = ROOT / "tools/offline"
BAZEL = ["bazel-real", f"--output_user_root={os.environ['IXFORM_BAZEL']}/share/bazel"]
BUILT_IN_MODULES = [
    "rules_java",
    "rules_license",
    "rules_proto",
    "buildozer",
    "protobuf",
    "zlib",
    "apple_support",
]


def build_with_bazel(folder, program, expected, flags, test=None):
    flags += ["-c", "opt", "--cxxopt=-std=c++20", "--noincompatible_enable_cc_toolchain_resolution"]
    flags += ["--copt=-O0", "--copt=-U_FORTIFY_SOURCE", "--force_pic", "--spawn_strategy=local"]
    flags += ["--copt=-fvisibility=hidden", "--cxxopt=-fvisibility-inlines-hidden"]
    flags += ["--dynamic_mode=off", f"--disk_cache={folder.parent}/actions"]
    try:
        run(*BAZEL, "build", *flags, program, cwd=folder)
        if test:
            run(*BAZEL, "test", *flags, "--test_output=errors", test, cwd=folder)
        return check_program(folder / "bazel-bin" / program, expected)
    finally:
        run(*BAZEL, "clean", "--expunge", "--noenable_bzlmod", cwd=folder)


def by_workspace(folder, declaration, flags):
    stand_ins = "".join(
        f'local_repository(name = "{name}", path = "{OFFLINE / name}")\n'
        for name in ("rules_cc", "bazel_skylib", "rules_python")
    )
    start(folder, {"WORKSPACE": stand_ins + declaration, "BUILD.bazel": from_manual("BUILD.bazel")})
    # The Bzlmod project shows that the sources compile without this header.
    flags += ["--cxxopt=-includeixform_common_headers.h"]
    return build_with_bazel(folder, "first_read", READ, ["--noenable_bzlmod", *flags])


def workspace_git(folder):
    return by_workspace(
        folder, from_manual("WORKSPACE"), ["--experimental_repository_disable_download"]
    )


def workspace_archive(folder):
    archive = Path(run("./dev", "dist"))
    values = [
        ("ARCHIVE", archive.as_uri()),
        ("SHA256", hashlib.sha256(archive.read_bytes()).hexdigest()),
    ]
    return by_workspace(folder, from_manual("WORKSPACE, from an archive", values), [])


def module_overrides(folder):
    """Flags that put a local module in place of each of the registry's."""
    names = re.findall(
        r'bazel_dep\(name = "(.+?)", version = "[^"]+"\)', (ROOT / "MODULE.bazel").read_text()
    )
    libraries = [name for name in names if name != "rules_cc"]
    run("./dev", "bazel", "build", "--nobuild", "//...")
    external = Path(run("./dev", "bazel", "info", "output_base")) / "external"
    modules = {
        name: folder / "modules" / name for name in [*libraries, *BUILT_IN_MODULES, "platforms"]
    }
    for name, path in modules.items():
        text = f'module(name = "{name}")\n'
        if name in libraries:
            shutil.copytree(external / name, path, symlinks=True)
            text += 'bazel_dep(name = "rules_cc")\n'
        elif name == "platforms":
            shutil.copytree(Path(run("./dev", "bazel", "info", "install_base")) / name, path)
            text += 'host = use_extension("//host:extension.bzl", "host_platform")\n'
            text += 'use_repo(host, "host_platform")\n'
        path.mkdir(parents=True, exist_ok=True)
        (path / "MODULE.bazel").write_text(text)
    modules |= {name: OFFLINE / name for name in ("rules_cc", "rules_python")}
    (folder / ".bazelignore").write_text("modules\n")
    # Keeps Bazel from adding the repositories of its default WORKSPACE.
    (folder / "WORKSPACE.bzlmod").touch()
    flags = [f"--override_module={name}={path}" for name, path in modules.items()]
    return [
        *flags,
        f"--registry=file://{folder}/modules",
        "--experimental_repository_disable_download",
    ]


def planner_only(folder):
    module = (
        from_manual("MODULE.bazel") + 'bazel_dep(name = "googletest", version = "1.17.0.bcr.2")\n'
    )
    files = {
        "MODULE.bazel": module,
        "BUILD.bazel": from_manual("BUILD.bazel, for the planner alone"),
    }
    start(folder, files, "first_plan.cc", "tiles.h", "tiles_test.cc")
    return build_with_bazel(
        folder, "first_plan", "7000 999999000 2000", module_overrides(folder), "tiles_test"
    )


def bzlmod(folder):
    start(
        folder,
        {"MODULE.bazel": from_manual("MODULE.bazel"), "BUILD.bazel": from_manual("BUILD.bazel")},
    )
    return build_with_bazel(folder, "first_read", READ, module_overrides(folder))
