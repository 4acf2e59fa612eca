"""Vectors on their way into Postgres."""

from typing import Any

import numpy as np
import orjson
from django.db.models import Field
from pgvector.django import HalfVectorField

from layers.language.runtime import Vector


def vector_literal(vector: Vector) -> str:
    """pgvector's text form. Its own package writes one in a Python loop, which shows in the write rate."""
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()


class EmbeddingField(HalfVectorField):
    def get_prep_value(self, value: Any) -> str | None:
        return vector_literal(value) if isinstance(value, np.ndarray) else super().get_prep_value(value)


class BitsField(Field[str, str]):
    """pgvector's own field needs a length, and ours depends on the embedder."""

    def db_type(self, connection: Any) -> str:
        return "varbit"
