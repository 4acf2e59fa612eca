"""The folder that holds one hub's data."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memoryhub.environment import StartupError

# A socket's whole path may take 103 bytes on macOS, and Postgres's file name takes 14 of them.
LONGEST_SOCKET_FOLDER = 85


@dataclass(frozen=True)
class Home:
    """The paths inside MEMORYHUB_HOME."""

    path: Path

    @property
    def cluster(self) -> Path:
        return self.path / "postgres"

    @property
    def postgres_log(self) -> Path:
        return self.path / "postgres.log"

    @property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def sockets(self) -> Path:
        """The folder of Postgres's socket: in the home if that path will do, and otherwise in /tmp."""
        inside = self.path / "sockets"
        # Postgres and libpq both read a comma as the start of another folder.
        if len(os.fsencode(inside)) <= LONGEST_SOCKET_FOLDER and "," not in str(inside):
            return inside
        # Not TMPDIR: every process must arrive at the same folder, whatever its environment.
        return Path("/tmp") / f"memoryhub-{hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]}"

    @property
    def _secret_key_file(self) -> Path:
        return self.path / "secret_key"

    def lock(self, name: str) -> Path:
        return self.path / "locks" / name

    def secret_key(self) -> str:
        """Read the secret key. It is empty until the home is prepared, which makes Django refuse to sign anything."""
        try:
            return self._secret_key_file.read_text().strip()
        except FileNotFoundError:
            return ""

    def prepare(self) -> None:
        """Create the home and its secret key, where they are missing."""
        try:
            # Others may pass through root's home without listing it, because its Postgres is one of them.
            make_folder(self.path, 0o711 if os.geteuid() == 0 else 0o700)
            make_folder(self.path / "locks", 0o700)
            if not self.secret_key():
                self._generate_secret_key()
        except OSError as error:
            raise StartupError(
                f"Cannot keep data in {self.path}: {error.strerror}. Set MEMORYHUB_HOME to a folder of your own."
            ) from error

    def _generate_secret_key(self) -> None:
        with tempfile.NamedTemporaryFile("w", dir=self.path) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            # A link appears whole and never replaces: of two first commands at once, both keep the earlier key.
            with suppress(FileExistsError):
                os.link(draft.name, self._secret_key_file)


def make_folder(path: Path, mode: int) -> None:
    """Create a folder with exactly this mode. One that exists keeps the mode that its owner gave it."""
    with suppress(FileExistsError):
        path.mkdir(mode=mode, parents=True)
        path.chmod(mode)
