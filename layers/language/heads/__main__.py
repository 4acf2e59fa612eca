"""Refit the shipped heads after a change to the examples or the cues."""

from argparse import ArgumentParser
from pathlib import Path

from layers.language.embedder import Embedder
from layers.language.heads.store import SHIPPED, refit

if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m layers.language.heads", description=__doc__)
    parser.add_argument("embedder", type=Path, help="the default embedder's folder, under models/ in MEMORYHUB_CACHE")
    refit(Embedder(parser.parse_args().embedder, threads=1), SHIPPED)
