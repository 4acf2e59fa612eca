"""The words in a clip, by Whisper, in the language spoken. Importing this takes the `media` extra."""

from collections.abc import Callable, Iterator
from functools import cache
from io import BytesIO
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from layers.language.model_cache import ModelUnavailable
from services.media.file_types import Media, UnreadableMedia

RATE = 16_000
WINDOW = 30 * RATE
# A window ends at the quietest tenth of a second in its last five, and so rarely within a word.
PAUSE, PAUSE_WITHIN = RATE // 10, 5 * RATE
# Whisper hears "Thank you." in silence.
SILENCE = 0.003
MOST_TOKENS = 400

Sound = NDArray[np.float32]


def transcribe(media: Media, *, model: str, threads: int, most_seconds: int, keep_alive: Callable[[], None]) -> str:
    """Return the words in a clip, hearing it window by window. Silent windows are skipped."""
    heard = []
    for window in windows(_decoded(media, most_seconds)):
        if np.abs(window).max() > SILENCE:
            processor, network = _whisper(model, threads)
            with network.register_forward_hook(lambda *_: keep_alive()):  # at each token
                heard.append(_words(window, processor, network))
    return " ".join(words for words in heard if any(letter.isalnum() for letter in words))


def windows(sound: Sound) -> Iterator[Sound]:
    """Cut sound into pieces that Whisper can take, each ending at a pause."""
    while len(sound) > WINDOW:
        loudness = np.abs(sound[WINDOW - PAUSE_WITHIN : WINDOW]).reshape(-1, PAUSE).mean(axis=1)
        end = WINDOW - PAUSE_WITHIN + int(loudness.argmin()) * PAUSE + PAUSE // 2
        yield sound[:end]
        sound = sound[end:]
    yield sound


def _decoded(media: Media, most_seconds: int) -> Sound:
    """Decode a clip to mono samples at Whisper's rate."""
    pieces, length = [], 0
    resampler = av.AudioResampler(format="flt", layout="mono", rate=RATE)
    try:
        # Left to guess the format, FFmpeg could take the file for a playlist and open what it lists.
        with av.open(BytesIO(media.data), "r", format=media.format.extension, metadata_errors="ignore") as container:
            for frame in container.decode(audio=0) if container.streams.audio else []:
                for piece in resampler.resample(frame):
                    pieces.append(piece.to_ndarray()[0])
                    length += piece.samples
                if length > most_seconds * RATE:
                    raise UnreadableMedia(f"The clip is longer than {most_seconds} seconds. Send it in pieces.")
    except (av.FFmpegError, ValueError):
        raise UnreadableMedia("The clip is damaged or cut off.") from None
    if not length:
        raise UnreadableMedia("The file holds no sound.")
    return np.concatenate(pieces, dtype=np.float32)


def _words(window: Sound, processor: Any, network: Any) -> str:
    features = processor(window, sampling_rate=RATE, return_tensors="pt").input_features
    # Given the sound itself, `generate` would encode it twice: once for its language, and again for its words.
    encoded = network.get_encoder()(features)
    # Noise can make it repeat itself for as long as it is let.
    room = min(20 + 12 * len(window) // RATE, MOST_TOKENS)
    task = {"task": "transcribe"} if getattr(network.generation_config, "is_multilingual", False) else {}
    tokens = network.generate(encoder_outputs=encoded, **task, max_new_tokens=room)
    return str(processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()


@cache
def _whisper(name: str, threads: int) -> tuple[Any, Any]:
    """Load a Whisper model: its processor and its network."""
    import torch  # seconds, and hundreds of megabytes
    from transformers import WhisperForConditionalGeneration, WhisperProcessor
    from transformers.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    torch.set_num_threads(threads)
    try:
        network = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
        return WhisperProcessor.from_pretrained(name), network
    except (OSError, ValueError) as error:
        raise ModelUnavailable(
            f"The speech model {name} could not be loaded. Its first use needs the network; "
            "or name a folder in MEMORYHUB_WHISPER."
        ) from error
