"""Values as HTML. Whatever is not markup of our own is escaped."""

import json
import re
from datetime import date, datetime

from django.db.models import Model
from django.utils import timezone
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.translation import gettext

from dashboard.links import anchor, url_of
from layers.core.models.sealing import Sensitive, Sensitivity
from layers.procedural.models import Skill

NOTHING = "—"
TONES = {
    "good": {"active", "remembered", "done", "loaded", "success"},
    "warning": {"disputed", "pending", "queued", "running", "over_budget", "candidate", "reading"},
    "bad": {"failed", "failure", "rejected"},
    "accent": {"playground", "canary", "high", "ready"},
}


def show(value: object) -> str:
    match value:
        case None | "" | []:
            return NOTHING
        case bool():
            return gettext("Yes") if value else gettext("No")
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.2f}"
        case datetime():
            return moment(value)
        case date():
            return value.isoformat()
        case Model():
            return anchor(url_of(value), value)
        case list() | dict():
            return _structure(value)
    return conditional_escape(str(value))


def moment(value: datetime) -> str:
    local = timezone.localtime(value)
    exact = local.isoformat(timespec="seconds")
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', exact, f"{local:%Y-%m-%d %H:%M}")


def badge(value: str, label: object) -> str:
    tone = next((tone for tone, values in TONES.items() if value in values), "neutral")
    return format_html('<span class="badge {}">{}</span>', tone, label)


def sensitivity_badge(row: Sensitive) -> str:
    """Nothing for the normal level."""
    if row.sensitivity == Sensitivity.NORMAL:
        return ""
    return badge(row.sensitivity, Sensitivity(row.sensitivity).label)


def skill_badge(skill: Skill) -> str:
    state = gettext("Lapsed") if skill.lapsed else skill.get_state_display()
    share = f" {skill.canary_percent}%" if skill.state == Skill.State.CANARY else ""
    return badge(skill.state, f"v{skill.version} · {state}{share}")


def code(value: object) -> str:
    return format_html("<code>{}</code>", value)


def highlighted(text: str, pattern: str) -> str:
    """With the matches marked, in any case. The pattern has no groups of its own."""
    parts = enumerate(re.split(f"({pattern})", text, flags=re.I))
    return format_html_join(
        "", "{}", ([format_html("<mark>{}</mark>", part) if at % 2 else part] for at, part in parts)
    )


def signed(number: float) -> str:
    return f"{number:+.3f}".replace("-", "−")


def _structure(value: list[object] | dict[str, object]) -> str:
    if not value:
        return NOTHING
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return format_html_join(" ", '<span class="chip">{}</span>', ([item] for item in value))
    return format_html('<pre class="json" tabindex="0">{}</pre>', json.dumps(value, indent=2, ensure_ascii=False))
