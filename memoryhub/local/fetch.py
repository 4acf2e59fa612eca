"""Installs conda-forge packages: `python -m memoryhub.local.fetch PREFIX MARKER SPEC...`.

A program of its own, because py-rattler can crash the interpreter on exit. The marker file tells of success.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def fetch(prefix: Path, specs: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        gateway = Gateway(cache_dir=Path(downloads, "index"), show_progress=True)
        records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(f"  {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr, flush=True)
        await install(records, prefix, cache_dir=Path(downloads, "packages"), execute_link_scripts=False)


def main() -> None:
    prefix, marker, *specs = sys.argv[1:]
    try:
        asyncio.run(fetch(Path(prefix), specs))
    except Exception as error:  # noqa: BLE001 (py-rattler's errors share no base class)
        print(f"  {error}", file=sys.stderr, flush=True)
        os._exit(1)
    Path(marker).touch()
    os._exit(0)


if __name__ == "__main__":
    main()
