"""Every text that can be had of an image or a clip, guarded, and the reason for each that cannot."""

import threading
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from io import BytesIO

from django.conf import settings
from pydantic import BaseModel

from layers.core import llm
from layers.core.models import Sensitivity, Workspace
from layers.core.models.encryption import highest
from layers.core.models.memories import EXTRACTOR_LENGTH
from layers.core.policy import policy_of
from layers.core.sensitive_data import guard
from layers.language.llm_replies import BadReply, LlmFailure
from layers.language.model_cache import ModelUnavailable
from layers.language.text import storable
from services.media.file_types import Media, UnreadableMedia, picture
from services.media.models import BY_CAPTION, BY_OCR, BY_SPEECH, Attachment, Extract

LONGEST_CLIP_SECONDS = 600
PIXELS_FOR_THE_LLM = 1_000_000
INSTALL = "{} takes the `media` extra: pip install -c constraints.txt -e '.[media]', and restart the hub."
NO_VISION = "If the model cannot see images, set MEMORYHUB_LLM_VISION=false."

Method = Extract.Method
# One file at a time in a process: the models are large, and each takes every core.
_models = threading.Lock()


class ImageDescription(BaseModel):
    description: str


@dataclass(frozen=True)
class TranscribedText:
    """One text of a file, and how it was had."""

    method: Method
    extractor: str
    words: str


@dataclass
class Transcription:
    """The texts that have been read from one file so far, and the faults that stood in the way of others."""

    workspace: Workspace
    sensitivity: str
    """It rises with what is found."""
    texts: list[TranscribedText] = field(default_factory=list)
    faults: list[Exception] = field(default_factory=list)
    held_secrets: bool = False

    def add(self, method: Method, extractor: str, words: str) -> None:
        """Pass a text through the privacy guard, and keep it if any words are left."""
        guarded = guard(storable(words).strip(), rules=policy_of(self.workspace).privacy, asked=self.sensitivity)
        self.sensitivity = highest(self.sensitivity, guarded.sensitivity)
        self.held_secrets |= bool(guarded.kinds)
        if any(letter.isalnum() for letter in guarded.text):
            self.texts.append(TranscribedText(method, extractor[:EXTRACTOR_LENGTH], guarded.text))

    @property
    def is_unreadable(self) -> bool:
        """Whether the file itself is at fault."""
        return any(isinstance(fault, UnreadableMedia) for fault in self.faults)

    @property
    def may_go_to_the_llm(self) -> bool:
        """Whether the LLM may be shown the image, which still shows whatever the guard took out of its text."""
        is_plain = self.sensitivity == Sensitivity.NORMAL and not self.held_secrets
        return is_plain and not self.is_unreadable and settings.MEMORYHUB_LLM_VISION and llm.is_on(self.workspace)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Note a reader's failure in `faults` and go on, so that it costs no other reader's text."""
        try:
            yield
        except (UnreadableMedia, ModelUnavailable, LlmFailure, llm.CapReached) as fault:
            self.faults.append(fault)


def read(
    media: Media,
    *,
    workspace: Workspace,
    sensitivity: str,
    most_seconds: int = LONGEST_CLIP_SECONDS,
    keep_alive: Callable[[], None] = lambda: None,
) -> Transcription:
    """Read a file's texts: its caption, then a clip's transcript, or an image's writing and the LLM's description."""
    reading = Transcription(workspace, sensitivity)
    reading.add(Method.CAPTION, BY_CAPTION, media.caption)
    keep_alive()
    if media.format.kind == Attachment.Kind.AUDIO:
        with reading.attempt(), _models:
            reading.add(Method.TRANSCRIPT, *_transcript(media, most_seconds, keep_alive))
        return reading
    with reading.attempt(), _models:
        reading.add(Method.OCR, *_writing(media))
    if reading.may_go_to_the_llm:
        keep_alive()
        with reading.attempt():
            reading.add(Method.DESCRIPTION, llm.extractor(), _description(media, reading))
    return reading


def _require(module: str, purpose: str) -> None:
    """Refuse with a hint to install the `media` extra, if a module of it is missing."""
    try:
        import_module(module)
    except ImportError:
        raise ModelUnavailable(INSTALL.format(purpose)) from None


def _writing(media: Media) -> tuple[str, str]:
    """Read an image's writing. Return the extractor's name and the words."""
    _require("rapidocr", "Reading the text in an image")
    from services.media import ocr

    return f"{BY_OCR}:{ocr.MODEL}", ocr.read(media.data, threads=settings.MEMORYHUB_THREADS)


def _transcript(media: Media, most_seconds: int, keep_alive: Callable[[], None]) -> tuple[str, str]:
    """Transcribe a clip. Return the extractor's name and the words."""
    _require("av", "Transcribing audio")
    from services.media import speech

    model, threads = settings.MEMORYHUB_WHISPER, settings.MEMORYHUB_THREADS
    words = speech.transcribe(media, model=model, threads=threads, most_seconds=most_seconds, keep_alive=keep_alive)
    return f"{BY_SPEECH}:{model}", words


def _description(media: Media, reading: Transcription) -> str:
    """Have the LLM describe an image. It is sent as a new JPEG, without the place and camera in a photo's metadata."""
    picture(media.data, pixels=PIXELS_FOR_THE_LLM).save(jpeg := BytesIO(), "JPEG", quality=85)
    image = f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"
    known = {text.method.value: text.words[:1000] for text in reading.texts}
    try:
        return llm.ask(reading.workspace, llm.LlmPurpose.IMAGE, known, ImageDescription, image=image).description
    except BadReply as failure:
        raise BadReply(f"{failure} {NO_VISION}") from None
