"""The filters and tags that templates get with `{% load console %}`."""

import json
import shlex

from django import template
from django.http import HttpRequest
from django.templatetags.static import static
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext

from dashboard import display, labels, transcripts
from dashboard.admin import messages
from dashboard.turns.reasons import figure

register = template.Library()

register.filter("show", display.show)
register.filter("badge", display.badge)
register.filter("sensitivity_badge", display.sensitivity_badge)
register.filter("skill_badge", display.skill_badge)
register.filter("signed", display.signed)
register.filter("figure", figure)
register.filter("url", display.url_of)
register.filter("entity_url", display.entity_url)
register.filter("lost_words", transcripts.lost_words)
register.filter("kind_label", labels.kind_label)
register.filter("layer_label", labels.layer_label)
register.filter("term_label", labels.term_label)
register.filter("reason_label", labels.reason_label)
register.filter("skill_reason_label", labels.skill_reason_label)
register.filter("actor_label", labels.actor_label)
register.filter("purpose_label", labels.purpose_label)
register.filter("extractor_label", labels.extractor_label)
register.filter("llm_model", labels.llm_model)
register.filter("entity_label", labels.entity_label)
register.filter("speaker_label", labels.speaker_label)
register.inclusion_tag("console/parts/attachments.html", name="attachments")(messages.shown_with)


@register.filter
def percent(number: float) -> str:
    """A number with a percent sign. It is for an SVG attribute, and so never localized."""
    return f"{number:.2f}%"


@register.filter
def share(number: float) -> str:
    """Like `percent`, for a number from 0 to 1."""
    return percent(100 * number)


@register.filter
def compact(value: object) -> str:
    """A value as JSON on one line."""
    return json.dumps(value, ensure_ascii=False)


@register.simple_tag
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("console/icons.svg"), name
    )


@register.simple_tag
def stylesheets(*names: str) -> str:
    return format_html_join(
        "", '<link rel="stylesheet" href="{}">', ([static(f"console/{name}.css")] for name in names)
    )


@register.simple_tag
def curl(request: HttpRequest, route: str, key: str = "") -> str:
    """An example call of an API route, which works as it stands, given a key."""
    said = [{"role": "user", "content": gettext("I am allergic to peanuts.")}]
    steps = [{"tool": tool, "arguments": {"order_id": "1042"}} for tool in ("get_order", "refund_order")]
    bodies = {
        "messages": {"user_id": "ada", "conversation_id": "first", "messages": said},
        "recall": {"user_id": "ada", "query": gettext("What am I allergic to?")},
        "runs": {"user_id": "ada", "task": gettext("Please refund order 1042."), "outcome": "success", "steps": steps},
    }
    lines = [
        f"curl {shlex.quote(request.build_absolute_uri(f'/api/v1/{route}'))}",
        f'-H "Authorization: Bearer {key or "$MEMORYHUB_KEY"}"',
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(json.dumps(bodies[route], ensure_ascii=False))}",
    ]
    return " \\\n  ".join(lines)
