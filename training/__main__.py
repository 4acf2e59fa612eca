"""Train an adapter, and print its figures on the examples that are kept aside: `python -m training MODEL FOLDER`."""

import argparse
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import django
import torch

from layers.language.encoders import Embedder
from layers.language.model_cache import BASES, ModelPurpose, obtain
from layers.language.sentences import sentences
from memoryhub.environment import read_environment
from memoryhub.local.postgres import running_database
from training import adapters, unrelated
from training.example_files import EXAMPLES, BadExample, is_kept_aside
from training.judge import Judge
from training.needs import Request, read_needs, read_requests
from training.pairs import Link, Pair, read_pairs
from training.query_encoder import QueryEncoder
from training.reader import Reader
from training.slots import slot_pairs
from training.styles import restyled_pair, restyled_request, restyled_turn
from training.turns import Turn, read_people, read_sentences, read_turns, unmarked

Example = TypeVar("Example")

# Of the pairs that are made, for each written one.
RECOMBINED_SHARE, CLAIMS_SHARE, SLOT_SHARE, CHATS_SHARE, MINED_SHARE = 0.03, 0.02, 0.04, 0.16, 0.03
# From the pairs the reader learns how indirectly people tell a change, and how many kinds of fact they hold.
CHANGES_SHARE, FACTS_SHARE = 0.06, 0.1
# Their old statements need not last.
PASSING = ("en-chats", "en-remarks", "en-incidents", "zh-incidents")


def make_judge(options: argparse.Namespace, chance: random.Random) -> None:
    files, turns = _files("pairs", read_pairs), _all(_files("turns", read_turns))
    people = _all(_files("chats", read_people))
    embedder = _embedder()
    histories = unrelated.read_suite(options.longmemeval) if options.longmemeval else []
    suites = [history for path in options.without for history in unrelated.read_suite(path)]
    without = {message["content"] for history in suites for message in history["messages"]}

    def chats(*, aside: bool) -> list[Pair]:
        chosen = (person for person in people if is_kept_aside(person[0].text) == aside)
        return [pair for person in chosen for pair in unrelated.of_one_person(person, embedder, chance)]

    scored = {"kept aside": [pair for pair in _all(files) if is_kept_aside(pair.old)], "chats": chats(aside=True)}
    scored |= {path.name: read_pairs(path) for path in options.score}
    unseen = {pair.old for pairs in scored.values() for pair in pairs}
    chatted = chats(aside=False)
    mined = [pair for history in histories for pair in unrelated.neighbours(history, embedder, without=without)]

    def epoch() -> list[Pair]:
        pairs = [pair for pair in _chosen(files, options, chance) if pair.old not in unseen]
        pairs += unrelated.of_claims(turns, round(CLAIMS_SHARE * len(pairs)), embedder, chance)
        pairs += unrelated.recombined(pairs, round(RECOMBINED_SHARE * len(pairs)), embedder, chance)
        pairs += slot_pairs(turns, round(SLOT_SHARE * len(pairs)), chance)
        pairs += chance.sample(chatted, min(len(chatted), round(CHATS_SHARE * len(pairs))))
        pairs += chance.sample(mined, min(len(mined), round(MINED_SHARE * len(pairs))))
        return [restyled_pair(pair, chance) for pair in pairs]

    _train(Judge(options.start), epoch, scored, options, chance)


def make_reader(options: argparse.Namespace, chance: random.Random) -> None:
    written, chats = _files("turns", read_turns), _files("chats", read_turns)
    files = written | chats | {"sentences": read_sentences(EXAMPLES / "sentences.txt")}
    scored = {
        name: [turn for turn in _all(some) if is_kept_aside(turn.text)]
        for name, some in (("kept aside", written), ("chats", chats))
    }
    lasting = {name: some for name, some in _files("pairs", read_pairs).items() if name not in PASSING}
    pairs = [pair for pair in _all(lasting) if not is_kept_aside(pair.old)]
    changes = [pair.new for pair in pairs if pair.link is Link.REPLACES and len(sentences(pair.new)) == 1]
    stated = {pair.old for pair in pairs} | {pair.new for pair in pairs if pair.link is Link.REPEATS}
    facts = sorted(text for text in stated if len(sentences(text)) == 1)

    def epoch() -> list[Turn]:
        turns = [turn for turn in _chosen(files, options, chance) if not is_kept_aside(turn.text)]
        for texts, share in ((changes, CHANGES_SHARE), (facts, FACTS_SHARE)):
            drawn = chance.sample(texts, round(share * len(turns)))
            turns += [unmarked(text, is_change=texts is changes) for text in drawn]
        return [restyled_turn(turn, chance) for turn in turns]

    _train(Reader(options.start), epoch, scored, options, chance)


def make_query_encoder(options: argparse.Namespace, chance: random.Random) -> None:
    files = _files("needs", read_needs) | _files("requests", read_requests)

    def is_aside(request: Request) -> bool:
        return is_kept_aside(request.statement or request.text)

    def epoch() -> list[Request]:
        return [restyled_request(one, chance) for one in _chosen(files, options, chance) if not is_aside(one)]

    statements = sorted({one.statement for one in _all(files) if one.statement and not is_aside(one)})
    scored = {"kept aside": [one for one in _all(files) if is_aside(one)]}
    _train(QueryEncoder(options.start, statements, _embedder()), epoch, scored, options, chance)


def fit_odds(options: argparse.Namespace, chance: random.Random) -> None:
    """In a scratch workspace of the hub's database."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
    django.setup()
    from training.odds import print_defaults  # needs the apps to be loaded

    with running_database():
        print_defaults()


def _embedder() -> Embedder:
    """The default one."""
    folder = obtain(read_environment().cache, ModelPurpose.EMBEDDER, BASES[ModelPurpose.QUERY_ENCODER], print)
    return Embedder(folder, torch.get_num_threads())


def _train(
    learner: adapters.Learner[Example],
    epoch: Callable[[], list[Example]],
    scored: dict[str, list[Example]],
    options: argparse.Namespace,
    chance: random.Random,
) -> None:
    epochs = [epoch() for _ in range(options.epochs)]
    adapters.fit(learner, epochs, scored, folder=options.folder, is_further=options.start is not None, chance=chance)


def _chosen(files: dict[str, list[Example]], options: argparse.Namespace, chance: random.Random) -> list[Example]:
    """The examples of the files in focus, and a share of the others."""
    if unknown := sorted(set(options.focus) - files.keys()):
        raise BadExample(f"There is no {unknown[0]}.txt among the examples.")
    shares = {name: 1 if name in options.focus else options.share for name in files}
    return [one for name, some in files.items() for one in chance.sample(some, round(shares[name] * len(some)))]


def _files(folder: str, read: Callable[[Path], list[Example]]) -> dict[str, list[Example]]:
    return {path.stem: read(path) for path in sorted(EXAMPLES.glob(f"{folder}/*.txt"))}


def _all(files: dict[str, list[Example]]) -> list[Example]:
    return [one for some in files.values() for one in some]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    models = parser.add_subparsers(required=True)
    of_judge, of_reader, of_encoder = (
        models.add_parser(purpose) for purpose in (ModelPurpose.JUDGE, ModelPurpose.READER, ModelPurpose.QUERY_ENCODER)
    )
    for command, make, share in (
        (of_judge, make_judge, 0.1),
        (of_reader, make_reader, 1),
        (of_encoder, make_query_encoder, 1),
    ):
        command.add_argument("folder", type=Path, help="where the adapter is saved")
        command.add_argument("--epochs", type=int, default=3)
        command.add_argument("--start", type=Path, metavar="FOLDER", help="an adapter to train further")
        command.add_argument("--focus", nargs="+", default=[], metavar="NAME", help="files to take whole")
        command.add_argument("--share", type=float, default=share, help="of the examples, drawn anew for each epoch")
        command.add_argument("--seed", type=int, default=0)
        command.set_defaults(make=make)
    of_judge.add_argument("--longmemeval", type=Path, metavar="SUITE", help="to mine unrelated neighbours from")
    of_judge.add_argument("--without", type=Path, nargs="+", default=[], metavar="SUITE", help="turns not to mine")
    of_judge.add_argument("--score", type=Path, nargs="+", default=[], metavar="FILE", help="more pairs to score")
    models.add_parser("odds").set_defaults(make=fit_odds, seed=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    try:
        options.make(options, random.Random(options.seed))
    except (BadExample, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
