"""CMake and pkg-config projects, which also bring in Clang and Arm."""

import os
import shutil
from pathlib import Path

from common import EXAMPLES, PREFIX, QUICK, READ, ROOT, check_program, from_manual, run, start

CORES = str(len(os.sched_getaffinity(0)))


def build(source, folder, *options, env=None):
    run("cmake", "-G", "Ninja", "-S", source, "-B", folder, *options, env=env)
    run("cmake", "--build", folder, "--parallel", CORES, env=env)


def run_tests(folder, *options):
    build(ROOT / "tests/platforms", folder, *options)
    run("ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error", "-j", CORES)


def use_prefix(folder, prefixes, *link_flags):
    """Builds the first program by CMake and by pkg-config, which search only `prefixes`."""
    env = os.environ | {
        "CMAKE_PREFIX_PATH": os.pathsep.join(map(str, prefixes)),
        "PKG_CONFIG_LIBDIR": os.pathsep.join(
            f"{prefix}/{part}/pkgconfig" for prefix in prefixes for part in ("lib", "share")
        ),
    }
    only = ["-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF", f"-DCMAKE_MAKE_PROGRAM={PREFIX}/bin/ninja"]
    only.append("-DCMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH=OFF")
    build(folder, folder / "build", *only, env=env)
    flags = run("pkg-config", "--cflags", "--libs", "ixform", env=env).split()
    program = folder / "by_pkg_config"
    run("g++", "-std=c++20", folder / "first_read.cc", *flags, *link_flags, "-o", program)
    check_program(program, READ)
    return check_program(folder / "build/first_read", READ)


def use_c_api(folder, prefix):
    """Runs the C API's tests from C and from Fortran, with the flags that pkg-config gives."""
    env = os.environ | {"PKG_CONFIG_LIBDIR": f"{prefix}/lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "ixform-c", env=env).split()
    gfortran = Path(os.environ["IXFORM_FORTRAN"], "bin/gfortran")
    for compiler, source in ("gcc", "api_test.c"), (gfortran, "fortran_test.f90"):
        scratch = folder / source
        scratch.mkdir()
        command = [compiler, ROOT / "tests/c" / source, *flags, f"-Wl,-rpath,{prefix}/lib"]
        run(*command, "-o", "program", cwd=scratch)
        run(scratch / "program", scratch)
    exported = run("nm", "--dynamic", "--defined-only", "-j", prefix / "lib/libixform_c.so")
    assert all(name.startswith("ixform_") for name in exported.split()), exported


def installed(folder):
    start(folder, {"CMakeLists.txt": from_manual("CMakeLists.txt")})
    run("./dev", "install", folder / "before", env=os.environ | QUICK)
    prefix = (folder / "before").rename(folder / "prefix")
    assert run(prefix / "bin/ixform", "read", EXAMPLES / "ramp.zarr", "[1, 2]") == "102"
    assert str(PREFIX) not in run("ldd", prefix / "bin/ixform")
    assert any((prefix / "lib/ixform/licenses/hdf5").iterdir())
    use_c_api(folder, prefix)
    return use_prefix(folder, [prefix])


def fetch_content(folder):
    start(folder, {"CMakeLists.txt": from_manual("CMakeLists.txt, from source")}, "own_abseil.cc")
    build(folder, folder / "build", env=os.environ | QUICK)
    assert run("ldd", folder / "build/own_abseil").count("libabsl_status.so") == 2  # Name and path.
    return check_program(folder / "build/own_abseil", "2 dimensions")


def shared_by_clang(folder):
    """Everything but Python as shared libraries, with no call that is particular to Linux."""
    start(folder, {"CMakeLists.txt": from_manual("CMakeLists.txt")})
    target = run("gcc", "-dumpmachine")
    flags = f"--driver-mode=g++ --target={target} --gcc-toolchain={PREFIX} -DNDEBUG"
    run_tests(
        folder / "tests",
        f"-DCMAKE_CXX_COMPILER={shutil.which('clang-22')}",
        f"-DCMAKE_CXX_FLAGS={flags} --sysroot={PREFIX}/{target}/sysroot -DIXFORM_POSIX_ONLY",
        f"-DCMAKE_INSTALL_RPATH={PREFIX}/lib",
        "-DCMAKE_INSTALL_LIBDIR=lib",
        *(f"-DIXFORM_{name}=ON" for name in ("AWS", "CLI", "INSTALL")),
        "-DBUILD_SHARED_LIBS=ON",
    )
    prefix = folder / "prefix"
    run("cmake", "--install", folder / "tests", "--prefix", prefix)
    assert run(prefix / "bin/ixform", "read", EXAMPLES / "ramp.zarr", "[1, 2]") == "102"
    report = use_prefix(folder, [prefix, PREFIX], f"-Wl,-rpath,{prefix}/lib")
    assert "libixform_storage.so" in run("ldd", folder / "build/first_read")
    return f"passes its tests, {report}"


def arm(folder):
    """The algebra, the planner and the kernels, for aarch64 under qemu."""
    tools, libraries = Path(os.environ["IXFORM_ARM"]), Path(os.environ["IXFORM_ARM_LIBRARIES"])
    debian = libraries / "usr/lib/aarch64-linux-gnu/cmake"
    sysroot = tools / "aarch64-conda-linux-gnu/sysroot"
    run_tests(
        folder,
        "-DIXFORM_STORAGE=OFF",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        f"-DCMAKE_CXX_COMPILER={tools}/bin/aarch64-conda-linux-gnu-g++",
        "-DCMAKE_CXX_FLAGS=-DNDEBUG",
        f"-DCMAKE_CROSSCOMPILING_EMULATOR={tools}/bin/qemu-execve-aarch64;-L;{sysroot}",
        f"-DCMAKE_PREFIX_PATH={libraries};{debian}",
    )
    return "passes its tests"
