"""Files that are encrypted on disk, and can be read from any place without holding them whole, as a zip needs.

AES-GCM encrypts each block under its number and whether it is the last, so none can be moved or cut off unseen.
"""

import errno
import io
import os
import tempfile
from typing import IO, Any, cast

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from layers.language.text_files import UnreadableFile, gettext

BLOCK = 64 * 1024
_NONCE, _TAG = 12, 16
_STORED_BLOCK = _NONCE + BLOCK + _TAG
# `readline` copies what `peek` gives, for each line.
_PEEKED = 4096


def new_key() -> bytes:
    return AESGCM.generate_key(256)


def writing(stored: IO[bytes], key: bytes) -> IO[bytes]:
    """Wrap a file so that what is written is encrypted. The first read or seek, or closing it, ends the writing."""
    return cast(IO[bytes], _Encrypted(stored, key, is_new=True))


def reading(stored: IO[bytes], key: bytes) -> IO[bytes]:
    """Wrap an encrypted file so that it reads as a plain one."""
    return cast(IO[bytes], _Encrypted(stored, key, is_new=False))


def temporary_file(folder: str | os.PathLike[str] | None = None) -> IO[bytes]:
    """Make an encrypted file to write and then read, whose key is only ever in this process's memory."""
    return writing(tempfile.TemporaryFile(dir=folder), new_key())


class _Encrypted(io.BufferedIOBase):
    def __init__(self, stored: IO[bytes], key: bytes, *, is_new: bool) -> None:
        self._stored, self._cipher, self._is_writing = stored, AESGCM(key), is_new
        self._unwritten, self._at = bytearray(), 0
        self._held = (-1, b"")
        # The last block is never full, and may be empty.
        self._full_blocks, rest = divmod(stored.seek(0, os.SEEK_END), _STORED_BLOCK)
        self._size = self._full_blocks * BLOCK + max(rest - _NONCE - _TAG, 0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def writable(self) -> bool:
        return self._is_writing

    def tell(self) -> int:
        return self._at

    def write(self, data: Any) -> int:
        if not self._is_writing:
            raise io.UnsupportedOperation("write")
        self._unwritten += data
        self._size = self._at = self._at + len(data)
        while len(self._unwritten) >= BLOCK:
            self._write_block(is_last=False)
            self._full_blocks += 1
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._end_writing()
        place = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._size}[whence]
        if place < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._at = place
        return place

    def peek(self, size: int = 0) -> bytes:
        return self._ahead(_PEEKED)

    def read(self, size: int | None = -1) -> bytes:
        # Asking for more than there is reaches the last block, which shows that nothing was cut off.
        wanted, parts = self._size + 1 if size is None or size < 0 else size, []
        while wanted and (part := self._ahead(wanted)):
            parts.append(part)
            self._at, wanted = self._at + len(part), wanted - len(part)
        return b"".join(parts)

    def read1(self, size: int = -1) -> bytes:
        return self.read(size)

    def close(self) -> None:
        try:
            if not self.closed:
                self._end_writing()
        finally:
            self._stored.close()
            super().close()

    def _ahead(self, most: int) -> bytes:
        """Return up to `most` bytes from here to the end of this block, without moving."""
        self._end_writing()
        number, start = divmod(min(self._at, self._size), BLOCK)
        if self._held[0] != number:
            self._held = (number, self._read_block(number))
        return self._held[1][start : start + most]

    def _read_block(self, number: int) -> bytes:
        self._stored.seek(number * _STORED_BLOCK)
        stored = self._stored.read(_STORED_BLOCK)
        try:
            return self._cipher.decrypt(stored[:_NONCE], stored[_NONCE:], _label(number, number == self._full_blocks))
        except (InvalidTag, ValueError):
            raise UnreadableFile(gettext("It was damaged while it waited on disk. Send it again.")) from None

    def _write_block(self, *, is_last: bool) -> None:
        nonce, block = os.urandom(_NONCE), bytes(self._unwritten[:BLOCK])
        self._stored.write(nonce + self._cipher.encrypt(nonce, block, _label(self._full_blocks, is_last)))
        del self._unwritten[:BLOCK]

    def _end_writing(self) -> None:
        if self._is_writing:
            self._is_writing = False
            self._write_block(is_last=True)


def _label(number: int, is_last: bool) -> bytes:
    return number.to_bytes(8) + bytes([is_last])
