"""The writing in an image, in English and Chinese. Importing this takes the `media` extra."""

from functools import cache
from importlib.metadata import version
from math import ceil

from PIL import Image, ImageOps
from rapidocr import RapidOCR
from rapidocr.utils.output import RapidOCROutput

from services.media.file_types import UnreadableMedia, picture

MODEL = f"rapidocr-{version('rapidocr')}"
PIXELS = 12_000_000
# The model scales anything longer down to this, at which a long screenshot's writing is lost.
LONGEST_SIDE = 2000
OVERLAP = 200
MOST_BANDS = 20
# The model scales the shorter side up, so a sliver would become enormous.
NARROWEST = 4


def read(data: bytes, *, threads: int) -> str:
    """Return the writing in an image, a line to a line. A tall image is read in bands."""
    image = picture(data, pixels=PIXELS)
    lines: list[str] = []
    for top, kept in _bands(image):
        band = image.crop((0, top, image.width, min(top + _band_height(image), image.height)))
        lines += [text for middle, text in _lines(band, threads) if top + middle in kept]
    return "\n".join(lines)


def _band_height(image: Image.Image) -> int:
    return max(LONGEST_SIDE, 3 * image.width // 2)


def _bands(image: Image.Image) -> list[tuple[int, range]]:
    """Divide an image into bands: the top of each, and the rows whose lines it answers for.

    They overlap, so that each line is whole in one.
    """
    stride = _band_height(image) - OVERLAP
    tops = range(0, max(image.height - OVERLAP, 1), stride)
    if len(tops) > MOST_BANDS:
        raise UnreadableMedia("The image is too tall for its writing to be read. Send it in pieces.")
    edges = [0, *(top + OVERLAP // 2 for top in tops[1:]), image.height]
    return [(top, range(edges[place], edges[place + 1])) for place, top in enumerate(tops)]


def _lines(band: Image.Image, threads: int) -> list[tuple[int, str]]:
    """Read a band's lines, each with the row of its middle."""
    least = ceil(max(band.size) / NARROWEST)
    padded = ImageOps.expand(band, (0, 0, max(least - band.width, 0), max(least - band.height, 0)), "white")
    found = _engine(threads)(padded)
    if not isinstance(found, RapidOCROutput) or found.boxes is None or not found.txts:
        return []
    return [(int(box[:, 1].mean()), text) for box, text in zip(found.boxes, found.txts, strict=True)]


@cache
def _engine(threads: int) -> RapidOCR:
    """Load the OCR engine, whose models come with its package."""
    return RapidOCR(params={"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": threads})
