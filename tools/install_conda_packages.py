"""Creates a conda-forge environment with py-rattler, for machines that have no conda."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Platform, VirtualPackage, install, solve


async def create(prefix: Path, specs: list[str]) -> None:
    platforms = [os.environ.get("CONDA_SUBDIR", str(Platform.current())), "noarch"]
    records = await solve(
        ["conda-forge"], specs, platforms=platforms, virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2:]))
