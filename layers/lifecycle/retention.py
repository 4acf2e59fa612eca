"""How strongly a memory is held. No database is involved."""

from dataclasses import dataclass
from typing import Any

from layers.core.policy import Forgetting

# Changes to the policy's `forgetting`. Each sets the same keys, so that any can follow another.
PRESETS: dict[str, dict[str, Any]] = {
    "assistant": {"importance": 0.4, "time": 0.3, "use": 0.3, "experience_half_life": 14, "experience_idle_days": 90},
    "support": {"importance": 0.35, "time": 0.2, "use": 0.45, "experience_half_life": 30, "experience_idle_days": 180},
    "news": {"importance": 0.2, "time": 0.6, "use": 0.2, "experience_half_life": 3, "experience_idle_days": 14},
}


@dataclass(frozen=True)
class Retention:
    importance: float
    loads: int
    half_life: int
    """In days. With 0, time takes nothing."""
    rules: Forgetting

    def parts(self, idle_days: float) -> dict[str, float]:
        """What each of the three adds."""
        fresh = 0.5 ** (max(idle_days, 0) / self.half_life) if self.half_life else 1
        return {
            "importance": self.rules.importance * self.importance,
            "time": self.rules.time * fresh,
            "use": self.rules.use * min(self.loads / self.rules.full_use, 1),
        }

    def after(self, idle_days: float) -> float:
        return sum(self.parts(idle_days).values())
