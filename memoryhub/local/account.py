"""The user that Postgres runs as: ourselves, unless we are root, which it refuses."""

import os
import pwd
import stat
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from memoryhub.errors import StartupError
from memoryhub.home import make_folder

UNPRIVILEGED_USERS = ("memoryhub", "postgres", "nobody")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_cluster(cls, cluster: Path) -> Self:
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        if cluster.exists() and (owner := cluster.stat()).st_uid != 0:
            return cls(owner.st_uid, owner.st_gid)
        users = {user.pw_name: user for user in pwd.getpwall()}
        for name in UNPRIVILEGED_USERS:
            if name in users:
                return cls(users[name].pw_uid, users[name].pw_gid)
        raise StartupError("Postgres cannot run as root. Add a user named memoryhub, or start as another user.")

    @property
    def is_ours(self) -> bool:
        return self.uid == os.geteuid()

    def spawn(self, command: Sequence[str | Path], *, output: IO[bytes] | int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            user=None if self.is_ours else self.uid,
            group=None if self.is_ours else self.gid,
            extra_groups=None if self.is_ours else [],
            cwd="/",
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # Out of reach of the terminal's Ctrl-C: Postgres has to outlast its clients.
            start_new_session=True,
        )

    def require_access(self, folder: Path, *, setting: str) -> None:
        if self.is_ours:
            return
        for step in (*reversed(folder.parents), folder):
            if self.spawn(["test", "-x", step], output=subprocess.DEVNULL).wait() != 0:
                raise StartupError(
                    f"Postgres cannot run as root, and the user that it runs as (uid {self.uid}) may not enter {step}. "
                    f"Set {setting} to a folder that other users can reach, or start as another user."
                )

    def make_private_folder(self, path: Path) -> None:
        make_folder(path, 0o700)
        found = path.lstat()
        # Whoever can reach the socket is let in, and in /tmp anybody could have made its folder first.
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in {self.uid, os.geteuid()} or found.st_mode & 0o077:
            raise StartupError(f"{path} must be a folder that only uid {self.uid} can open. Remove it and try again.")
        if found.st_uid != self.uid:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)
