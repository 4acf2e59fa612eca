"""Starting the judge on a batch's likely pairs, so that it works while the first cards are being written.

It is only a guess at the pairs. A wrong one costs time, and changes nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from layers.core import inference
from layers.language.statements.judge import Odds
from layers.semantic.candidates import nearest
from layers.semantic.comparison import Fact, Rules, for_the_judge

Pair = tuple[str, str]


def foresee(new: Iterable[Fact], held: Iterable[Fact], rules: Rules) -> Rules:
    """Return rules whose judge has begun on what `new` would ask of it, were each to make a card and end none."""
    begun: dict[Pair, Callable[[], Odds]] = {}

    def begin(pairs: Sequence[Pair]) -> None:
        unbegun = [pair for pair in pairs if pair not in begun]
        begun.update(zip(unbegun, inference.judge().start(unbegun), strict=True))

    def judge(pairs: list[Pair]) -> list[Odds]:
        begin(pairs)
        return [begun[pair]() for pair in pairs]

    facts = list(held)
    for fact in new:
        begin(for_the_judge([(facts[place], fact) for place in nearest(fact, facts, rules)], rules))
        if not fact.is_doubtful:
            facts.append(fact)
    return replace(rules, judge=judge)
