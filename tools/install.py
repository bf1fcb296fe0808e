"""Installs what Bazel has built, with the libraries that it needs: install.py PREFIX"""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bundle import bundle, needed_libraries
from checkout import PREFIX, PROJECT, ROOT

BUILT = ROOT / "bazel-bin"


@dataclass(frozen=True)
class Component:
    archives: tuple[str, ...]  # Bazel's, which are joined into one.
    requires: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()  # Patterns for the names of shared libraries.


def floors(names: str) -> tuple[str, ...]:
    return tuple(f"storage/{name}/lib{name}" for name in names.split())


COMPONENTS = {
    "transform": Component(("transform/libinternal",), (), ("absl_*", "stdc++")),
    "resolve": Component(("resolve/libinternal",), ("transform",)),
    "storage": Component(
        floors("base element scatter store codec context view chunked zarr npy ops"),
        ("resolve",),
        ("blosc", "bz2", "deflate", "hwy", "lz4", "lzma", "zstd"),
    ),
    "eigen": Component(("transform/libeigen",), ("transform",)),
    "hdf5": Component(floors("hdf5"), ("storage",), ("hdf5", "lzf")),
    "remote": Component(floors("remote"), ("storage",), ("curl", "pugixml")),
    "zip": Component(floors("zip"), ("storage",)),
    "netcdf": Component(floors("netcdf"), ("storage",)),
    "references": Component(floors("references"), ("storage",)),
    "aws": Component(
        floors("aws"), ("remote",), ("aws-c-auth", "aws-c-sdkutils", "aws-c-io", "aws-c-common")
    ),
    "full_context": Component((), ("hdf5", "netcdf", "references", "remote", "zip")),
}


def install_headers(include: Path) -> None:
    for layer in ("transform", "resolve", "storage"):
        (include / "ixform" / layer).mkdir(parents=True, exist_ok=True)
        for header in (ROOT / layer).glob("*.h"):
            shutil.copy(header, include / "ixform" / layer)
    for folder in map(Path, ("absl", "nlohmann", "eigen3/Eigen", "eigen3/unsupported")):
        target = include / "ixform-dependencies" / folder.name
        shutil.copytree(PREFIX / "include" / folder, target, dirs_exist_ok=True)


def join_archives(archives: tuple[str, ...], target: Path) -> None:
    # ar's scripts cannot quote a path, so the result is made beside the parts.
    script = ["create joined.a", *(f"addlib {archive}.a" for archive in archives), "save", "end"]
    subprocess.run(["ar", "-M"], input="\n".join(script), text=True, cwd=BUILT, check=True)
    shutil.move(BUILT / "joined.a", target)


def link_line(name: str, lib: Path) -> list[str]:
    """Paths below lib/, in the order that a linker needs."""
    component = COMPONENTS[name]
    shared = [
        path
        for pattern in component.libraries
        for path in sorted(lib.glob(f"ixform/lib{pattern}.so*"))
    ]
    return [f"libixform_{name}.a"] * bool(component.archives) + [
        f"ixform/{path.name}" for path in shared
    ]


def write_pkg_config(lib: Path) -> None:
    (lib / "pkgconfig").mkdir(exist_ok=True)
    about = f"Description: {PROJECT['description']}\nVersion: {PROJECT['version']}\n"
    for name, component in COMPONENTS.items():
        files = " ".join(f"${{prefix}}/lib/{path}" for path in link_line(name, lib))
        (lib / f"pkgconfig/ixform-{name}.pc").write_text(
            "prefix=${pcfiledir}/../..\n"
            f"Name: ixform-{name}\n{about}"
            f"Requires: {' '.join(f'ixform-{other}' for other in component.requires)}\n"
            "Cflags: -I${prefix}/include -isystem ${prefix}/include/ixform-dependencies\n"
            f"Libs: -pthread -Wl,--as-needed -Wl,-rpath,${{prefix}}/lib/ixform {files}\n"
        )
    (lib / "pkgconfig/ixform.pc").write_text(f"Name: ixform\n{about}Requires: ixform-storage\n")


def write_cmake(lib: Path) -> None:
    lines = [
        "if(TARGET ixform::storage)\n  return()\nendif()",
        'get_filename_component(_ixform "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)',
    ]
    for name, component in COMPONENTS.items():
        linked = [f'"${{_ixform}}/lib/{path}"' for path in link_line(name, lib)]
        linked += [f"ixform::{other}" for other in component.requires]
        lines.append(f"add_library(ixform::{name} INTERFACE IMPORTED)")
        lines.append(f"target_link_libraries(ixform::{name} INTERFACE {' '.join(linked)})")
    lines += [
        "target_compile_features(ixform::transform INTERFACE cxx_std_20)",
        "target_link_options(ixform::transform INTERFACE -pthread LINKER:--as-needed)",
        "target_include_directories(ixform::transform INTERFACE",
        '  "${_ixform}/include" "${_ixform}/include/ixform-dependencies")',
    ]
    folder = lib / "cmake/ixform"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ixformConfig.cmake").write_text("\n".join(lines) + "\n")
    # A later release serves any program that an earlier one did.
    (folder / "ixformConfigVersion.cmake").write_text(
        f"set(PACKAGE_VERSION {PROJECT['version']})\n"
        "if(NOT PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)\n"
        "  set(PACKAGE_VERSION_COMPATIBLE TRUE)\nendif()\n"
    )


def main(target: Path) -> None:
    lib = target / "lib"
    command = BUILT / "cli/ixform"
    # All of Abseil, since its headers are installed too.
    abseil = [path for path in PREFIX.glob("lib/libabsl_*.so.*.*.*") if "test" not in path.name]
    bundle(
        command,
        target / "bin/ixform",
        needed_libraries(command, *abseil).union(abseil),
        lib / "ixform",
    )
    for name, component in COMPONENTS.items():
        if component.archives:
            join_archives(component.archives, lib / f"libixform_{name}.a")
    install_headers(target / "include")
    write_pkg_config(lib)
    write_cmake(lib)
    print(f"Installed ixform in {target}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
