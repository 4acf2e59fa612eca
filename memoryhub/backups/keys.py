"""The keys in an archive, and whether the restored hub will use them."""

import re
from collections.abc import Sequence
from zipfile import ZipFile

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from memoryhub.backups.archive import MASTER_KEY, SECRET_KEY, Manifest
from memoryhub.environment import FERNET_KEY, Environment
from memoryhub.errors import StartupError


def can_decrypt(keys: Sequence[str], manifest: Manifest) -> bool:
    if not manifest.wrapped_key or not keys:
        return not manifest.wrapped_key
    try:
        MultiFernet([Fernet(key) for key in keys]).decrypt(manifest.wrapped_key)
    except InvalidToken:
        return False
    return True


def master_keys_in(archive: ZipFile) -> list[str]:
    return archive.read(MASTER_KEY).decode().split() if MASTER_KEY in archive.namelist() else []


def master_keys_after(archive: ZipFile, environment: Environment) -> list[str]:
    """A key that the home has is never dropped: other backups may need it. The home's file may be damaged."""
    file = environment.home / MASTER_KEY
    own = re.findall(FERNET_KEY, file.read_text(errors="replace")) if file.exists() else []
    return environment.master_key or list(dict.fromkeys([*master_keys_in(archive), *own]))


def require_no_override(archive: ZipFile, manifest: Manifest, environment: Environment) -> None:
    """A variable would win over the restored file."""
    if environment.secret_key.strip() not in ("", archive.read(SECRET_KEY).decode().strip()):
        raise StartupError(
            "MEMORYHUB_SECRET_KEY is not the backup's. Unset it, or set it to what "
            f"`unzip -p {archive.filename} {SECRET_KEY}` prints."
        )
    if can_decrypt(master_keys_in(archive), manifest) and not can_decrypt(
        master_keys_after(archive, environment), manifest
    ):
        raise StartupError(
            "MEMORYHUB_MASTER_KEY does not open the backup's encrypted text. Unset it, or add what "
            f"`unzip -p {archive.filename} {MASTER_KEY}` prints."
        )
