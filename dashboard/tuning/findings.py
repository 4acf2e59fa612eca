from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """An answer in words, which comes before its figures."""

    tone: str
    headline: str
    detail: str = ""
