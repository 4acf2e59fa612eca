"""What a file is, going by its bytes alone. None of these formats can hold a script or name another file."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO

from PIL import Image, ImageOps

from layers.core.errors import HubError

LARGEST_FILE = 14 * 2**20  # in base64, it still fits in a request's body
MOST_PIXELS = 50_000_000
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class UnreadableMedia(HubError):
    """A file is damaged, too large or of a type that is not taken."""


@dataclass(frozen=True)
class Format:
    """A type of file, with the pattern of its first bytes."""

    content_type: str
    extension: str
    """For audio, it is also FFmpeg's name for the container."""
    signature: bytes

    @property
    def kind(self) -> str:
        return self.content_type.partition("/")[0]


FORMATS = [
    Format("image/png", "png", rb"\x89PNG\r\n\x1a\n"),
    Format("image/jpeg", "jpg", rb"\xff\xd8\xff"),
    Format("image/webp", "webp", rb"RIFF....WEBP"),
    Format("image/gif", "gif", rb"GIF8[79]a"),
    Format("audio/wav", "wav", rb"RIFF....WAVE"),
    Format("audio/mpeg", "mp3", rb"ID3[\x02-\x04]\x00|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"),
    Format("audio/flac", "flac", rb"fLaC"),
    Format("audio/ogg", "ogg", rb"OggS"),
    Format("audio/mp4", "m4a", rb"....ftyp(M4A |mp4[12]|iso[m2-6]|3gp|dash)"),
    Format("audio/webm", "webm", rb"\x1a\x45\xdf\xa3"),
]


@dataclass(frozen=True)
class Media:
    """An image or a clip whose type is known."""

    data: bytes = field(repr=False)
    format: Format
    caption: str = ""

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the bytes, in letters, so that the guard never takes it for a key or a card's number."""
        return hashlib.blake2b(self.data, digest_size=16).hexdigest().translate(_AS_LETTERS)


def format_of(data: bytes) -> Format:
    if found := next((one for one in FORMATS if re.match(one.signature, data, re.DOTALL)), None):
        return found
    raise UnreadableMedia("It is not a PNG, JPEG, WebP or GIF image, nor WAV, MP3, FLAC, Ogg, M4A or WebM audio.")


def identify(data: bytes, *, caption: str = "") -> Media:
    """Find a file's type, and check it against the limits. Nothing is decoded but an image's header."""
    if len(data) > LARGEST_FILE:
        raise UnreadableMedia(f"A file may be {LARGEST_FILE // 2**20} MB at most.")
    if (found := format_of(data)).kind == "image":
        _opened(data).close()
    return Media(data, found, caption)


def picture(data: bytes, *, pixels: int) -> Image.Image:
    """Decode an image's first frame, upright and opaque, scaled down to about that many pixels."""
    try:
        with _opened(data) as image:
            scale = min((pixels / (image.width * image.height)) ** 0.5, 1)
            image.thumbnail((max(image.width * scale, 1), max(image.height * scale, 1)))
            clear = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, SyntaxError):
        raise UnreadableMedia("The image is damaged or cut off.") from None
    # On grey, both black and white writing can be read.
    return Image.alpha_composite(Image.new("RGBA", clear.size, "darkgrey"), clear).convert("RGB")


def _opened(data: bytes) -> Image.Image:
    too_large = UnreadableMedia(f"An image may have {MOST_PIXELS // 10**6} million pixels at most.")
    try:
        image = Image.open(BytesIO(data), formats=IMAGE_FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError):
        raise UnreadableMedia("The image is damaged or cut off.") from None
    if image.width * image.height > MOST_PIXELS:
        raise too_large
    return image
