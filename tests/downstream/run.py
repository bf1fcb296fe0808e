"""Builds and runs projects that depend on ixform's last commit: run.py [PROJECT...]

Their build files are the blocks of docs/building.md. Nothing is downloaded but NumPy, so they get
the libraries and the stand-ins for Bazel's rules from the environment.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["IXFORM_PREFIX"])
EXAMPLES = ROOT / "docs/examples"
OFFLINE = ROOT / "tools/offline"
BAZEL = ["bazel-real", f"--output_user_root={PREFIX}/share/bazel"]
READ = "7 2 1607 1602 3207 3202"
BUILT_IN_MODULES = [
    "rules_java",
    "rules_license",
    "rules_proto",
    "buildozer",
    "protobuf",
    "zlib",
    "apple_support",
]


def run(*command, cwd=ROOT, env=None):
    done = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def from_manual(title, replacements=()):
    """The block whose first line is the comment `title`."""
    text = re.search(
        rf"^# {title}\n(.*?)```", (ROOT / "docs/building.md").read_text(), re.S | re.M
    )[1]
    commit = run("git", "rev-parse", "HEAD")
    for old, new in [*replacements, ("URL", f"file://{ROOT}"), ("COMMIT", commit)]:
        text = text.replace(f'"{old}"', f'"{new}"')
    return text


def start(folder, files, *examples):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    for name in examples or ["first_read.cc"]:
        shutil.copy(EXAMPLES / name, folder)


def check_program(program, expected):
    assert run(program) == expected
    assert not re.search("hdf5|curl", run("ldd", program))
    return "runs"


def build_with_bazel(folder, program, expected, flags, test=None):
    flags += ["-c", "opt", "--cxxopt=-std=c++20", "--noincompatible_enable_cc_toolchain_resolution"]
    # What is tested is the build's wiring, so it is compiled in the quickest way.
    flags += ["--copt=-O0", "--copt=-U_FORTIFY_SOURCE", "--force_pic", "--spawn_strategy=local"]
    flags += ["--copt=-fvisibility=hidden", "--cxxopt=-fvisibility-inlines-hidden"]
    flags += ["--dynamic_mode=off", f"--disk_cache={folder.parent}/actions"]
    try:
        began = time.monotonic()
        run(*BAZEL, "build", *flags, program, cwd=folder)
        report = f"built in {time.monotonic() - began:.0f} s"
        if test:
            run(*BAZEL, "test", *flags, "--test_output=errors", test, cwd=folder)
        return f"{report}, {check_program(folder / 'bazel-bin' / program, expected)}"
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


def installed(folder):
    start(folder, {"CMakeLists.txt": from_manual("CMakeLists.txt")})
    run("./dev", "install", folder / "before")
    prefix = (folder / "before").rename(folder / "prefix")
    assert run(prefix / "bin/ixform", "read", EXAMPLES / "ramp.zarr", "[1, 2]") == "102"
    assert str(PREFIX) not in run("ldd", prefix / "bin/ixform")
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    run("cmake", "--build", "build", cwd=folder)
    flags = run(
        "pkg-config",
        "--cflags",
        "--libs",
        "ixform",
        env=os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"},
    )
    run("g++", "-std=c++20", "first_read.cc", *flags.split(), "-o", "by_pkg_config", cwd=folder)
    check_program(folder / "by_pkg_config", READ)
    return check_program(folder / "build/first_read", READ)


def by_pip(folder, package):
    path = os.pathsep.join(part for part in os.get_exec_path() if not part.startswith(str(PREFIX)))
    hidden = ("CC", "CXX", "JAVA_HOME", "IXFORM_PREFIX")
    env = {name: value for name, value in os.environ.items() if name not in hidden} | {"PATH": path}
    run(shutil.which("python3", path=path) or sys.executable, "-m", "venv", folder, env=env)
    python = folder / "bin/python"
    run(python, "-m", "pip", "install", package(python), cwd=folder, env=env)
    program = "import ixform, sys; print(*ixform.open(sys.argv[1])[::16, [7, 2]].read().flat)"
    assert run(python, "-c", program, EXAMPLES / "ramp.zarr", cwd=folder, env=env) == READ
    assert str(PREFIX) not in run("ldd", *folder.glob("lib/*/site-packages/ixform/_core.so"))
    return run(python, "--version")


def wheel(folder):
    return by_pip(folder, lambda python: run("./dev", "wheel", python).splitlines()[-1])


def pip_git(folder):
    return by_pip(folder, lambda python: f"git+file://{ROOT}")


PROJECTS = [planner_only, bzlmod, workspace_git, workspace_archive, installed, wheel, pip_git]

if __name__ == "__main__":
    by_name = {project.__name__: project for project in PROJECTS}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or by_name:
            print(f"{name}: {by_name[name](Path(scratch, name))}", flush=True)
