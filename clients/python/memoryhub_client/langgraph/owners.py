"""Which of the hub's users a namespace belongs to."""

from collections.abc import Iterable, Sequence
from typing import Any

USER, ANY_LABEL = "{user_id}", "*"
# The hub knows this id: erasing a user takes the items that it holds under their namespaces.
STAND_IN = "langgraph"


class Owners:
    def __init__(self, templates: Iterable[Sequence[str]], otherwise: str) -> None:
        self._templates = [tuple(template) for template in templates]
        self._otherwise = otherwise
        if any(template.count(USER) != 1 for template in self._templates):
            raise ValueError(f"user_namespaces takes a list of tuples, each with {USER!r} once: [('notes', {USER!r})].")

    def of(self, namespace: Sequence[str]) -> str:
        whole = (one for one in self._fitting(namespace) if len(one) <= len(namespace))
        return next((namespace[template.index(USER)] for template in whole), self._otherwise)

    def reach(self) -> dict[str, str]:
        """What lets a request find items that were stored under other templates. One user's store keeps to them."""
        is_one_users = self._otherwise != STAND_IN and not self._templates
        return {} if is_one_users else {"fallback_user_id": self._otherwise}

    def under(self, prefix: Sequence[str]) -> dict[str, Any]:
        """Whose items a read must cover. A prefix that stops short of a template may lead to anyone's."""
        first = next(iter(self._fitting(prefix)), ())
        return {"user_id": self.of(prefix), "all_users": len(first) > len(prefix)}

    def _fitting(self, labels: Sequence[str]) -> list[tuple[str, ...]]:
        """The templates that agree with these labels as far as both go."""
        return [
            template
            for template in self._templates
            if all(wanted in (label, USER, ANY_LABEL) for wanted, label in zip(template, labels, strict=False))
        ]
