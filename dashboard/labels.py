"""Names for values that are stored as plain strings. One that we do not know is shown as it is."""

from layers.core.models import Layer
from layers.episodic.models import Kind
from layers.working.models import Role


def layer_label(layer: str) -> str:
    return str(dict(Layer.choices).get(layer, layer))


def kind_label(kind: str) -> str:
    return str(dict(Kind.choices).get(kind, kind))


def speaker_label(speaker: str) -> str:
    return str(dict(Role.choices).get(speaker, speaker))
