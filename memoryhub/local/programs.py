"""Postgres and pgvector, downloaded once into the cache and shared by every home."""

import shutil
import subprocess
import sys
from pathlib import Path

from memoryhub.errors import StartupError
from memoryhub.home import make_folder
from memoryhub.local import locks
from memoryhub.local.progress import announce

# A cluster can be opened only by the major version that made it.
MAJOR_VERSION = 17
PACKAGES = (f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8")


def postgres_programs(cache: Path) -> Path:
    """Return the folder that holds `postgres` and `initdb`, downloading them if need be."""
    prefix = cache / f"postgres-{MAJOR_VERSION}"
    marker = prefix / ".complete"
    try:
        if not marker.exists():
            make_folder(cache, 0o755)
            with locks.exclusive(cache / f"{prefix.name}.lock"):
                if not marker.exists():
                    _download(prefix, marker)
    except OSError as error:
        raise StartupError(
            f"Cannot keep programs in {cache}: {error.strerror}. Set MEMORYHUB_CACHE to a folder of your own."
        ) from error
    return prefix / "bin"


def _download(prefix: Path, marker: Path) -> None:
    announce(f"Downloading Postgres {MAJOR_VERSION} and pgvector into {prefix} (only once)")
    # The programs have their own path written into them, so they cannot be installed elsewhere and moved here.
    if prefix.exists():
        shutil.rmtree(prefix)
    command = [sys.executable, "-P", "-m", "memoryhub.local.fetch", str(prefix), str(marker), *PACKAGES]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, umask=0o022, check=False)
    if not marker.exists():
        raise StartupError(
            "Could not download Postgres from conda-forge. The first start needs the network: check the connection "
            "and try again, or set DATABASE_URL to a Postgres that has pgvector."
        )
