"""Train an adapter, and print its figures on the examples that are kept aside: `python -m training judge|reader`."""

import argparse
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

from layers.language.catalog import obtain
from layers.language.embedder import Embedder
from layers.language.manifest import Purpose
from layers.language.sentences import sentences
from memoryhub.environment import read_environment
from training import judge, reader, unrelated
from training.example_files import EXAMPLES, BadExample, is_kept_aside
from training.pairs import Link, Pair, read_pairs
from training.slots import slot_pairs
from training.turns import Turn, read_sentences, read_turns, unmarked

Example = TypeVar("Example")

RECOMBINED_SHARE, CLAIMS_SHARE = 0.04, 0.07
SLOT_SHARE = 0.1
NEIGHBOURS_A_HISTORY = 150
# The pairs' changes teach the reader how indirectly people tell one.
CHANGES_SHARE = 0.06


def make_judge(options: argparse.Namespace, chance: random.Random) -> None:
    every = _pairs()
    scored = {"kept aside": [pair for pair in every if is_kept_aside(pair.old)]}
    scored |= {path.name: read_pairs(path) for path in options.score}
    unseen = {pair.old for pairs in scored.values() for pair in pairs}
    pairs = [pair for pair in _chosen("pairs", read_pairs, options, chance) if pair.old not in unseen]

    environment = read_environment()
    embedder = Embedder(
        obtain(environment.cache, Purpose.EMBEDDER, environment.embedder, print), torch.get_num_threads()
    )
    pairs += unrelated.of_claims(_turns(), round(CLAIMS_SHARE * len(pairs)), embedder, chance)
    pairs += unrelated.recombined(pairs, round(RECOMBINED_SHARE * len(pairs)), embedder, chance)
    pairs += slot_pairs(_turns(), round(SLOT_SHARE * len(pairs)), chance)
    if options.longmemeval:
        suites = [history for path in options.without for history in unrelated.read_suite(path)]
        without = {message["content"] for history in suites for message in history["messages"]}
        last, *others = (
            unrelated.neighbours(history, NEIGHBOURS_A_HISTORY, embedder, chance, without=without)
            for history in reversed(unrelated.read_suite(options.longmemeval))
        )
        scored["neighbours of a user kept aside"] = last
        pairs += [pair for some in others for pair in some]
    print(f"Training the judge on {len(pairs):,} pairs", flush=True)
    judge.train_judge(pairs, scored, epochs=options.epochs, chance=chance, start=options.start, folder=options.folder)


def make_reader(options: argparse.Namespace, chance: random.Random) -> None:
    every = _turns()
    turns = [turn for turn in _chosen("turns", read_turns, options, chance) if not is_kept_aside(turn.text)]
    aside = [turn for turn in every if is_kept_aside(turn.text)]
    labelled = read_sentences(EXAMPLES / "sentences.txt")
    turns += chance.sample(labelled, round(options.others * len(labelled))) if options.focus else labelled
    changes = [pair.new for pair in _pairs() if pair.link is Link.REPLACES and not is_kept_aside(pair.old)]
    single = [text for text in changes if len(sentences(text)) == 1]
    turns += [unmarked(text, is_change=True) for text in chance.sample(single, round(CHANGES_SHARE * len(turns)))]
    print(f"Training the reader on {len(turns):,} turns", flush=True)
    reader.train_reader(turns, aside, epochs=options.epochs, chance=chance, start=options.start, folder=options.folder)


def _chosen(
    folder: str, read: Callable[[Path], list[Example]], options: argparse.Namespace, chance: random.Random
) -> list[Example]:
    """All of the folder's examples; or those of the files in focus twice, and a share of the others."""
    focus: list[str] = options.focus
    files = {path.stem: read(path) for path in sorted(EXAMPLES.glob(f"{folder}/*.txt"))}
    if unknown := sorted(set(focus) - files.keys()):
        raise BadExample(f"There is no {unknown[0]}.txt among the {folder}.")
    chosen = []
    for name, some in files.items():
        chosen += (
            some * 2 if name in focus else chance.sample(some, round(options.others * len(some))) if focus else some
        )
    return chosen


def _pairs() -> list[Pair]:
    return [pair for path in sorted(EXAMPLES.glob("pairs/*.txt")) for pair in read_pairs(path)]


def _turns() -> list[Turn]:
    return [turn for path in sorted(EXAMPLES.glob("turns/*.txt")) for turn in read_turns(path)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    models = parser.add_subparsers(required=True)
    of_judge, of_reader = models.add_parser("judge"), models.add_parser("reader")
    for command, make, epochs in ((of_judge, make_judge, 3), (of_reader, make_reader, 3)):
        command.add_argument("folder", type=Path, help="where the adapter is saved")
        command.add_argument("--epochs", type=int, default=epochs)
        command.add_argument("--start", type=Path, metavar="FOLDER", help="an adapter to train further")
        command.add_argument("--focus", nargs="+", default=[], metavar="NAME", help="the files that are new to it")
        command.add_argument("--others", type=float, default=0.5, metavar="SHARE", help="to keep beside --focus")
        command.add_argument("--seed", type=int, default=0)
        command.set_defaults(make=make)
    of_judge.add_argument("--longmemeval", type=Path, metavar="SUITE", help="to mine unrelated neighbours from")
    of_judge.add_argument("--without", type=Path, nargs="+", default=[], metavar="SUITE", help="turns not to mine")
    of_judge.add_argument("--score", type=Path, nargs="+", default=[], metavar="FILE", help="more pairs to score")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    try:
        options.make(options, random.Random(options.seed))
    except (BadExample, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
