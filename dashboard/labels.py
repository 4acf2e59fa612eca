"""Names for values that are stored as plain strings. One that we do not know is shown as it is."""

from django.utils.text import capfirst
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from layers.core.llm import LlmPurpose
from layers.core.models import Layer
from layers.core.models.memories import BY_LLM, BY_RULES, ITEM_KIND, VERBATIM
from layers.episodic.models import EpisodeKind
from layers.procedural.models import SKILL_KIND, Skill
from layers.procedural.release import WITHDRAWN
from layers.semantic import rulings
from layers.semantic.models import Card, CardKind, Entity
from layers.working.models import Role
from services.media.models import BY_CAPTION, BY_OCR, BY_SPEECH

# The version of the extractor from which a trained model reads statements.
FIRST_BY_THE_READER = 3
READERS = {
    BY_CAPTION: _("The caller's caption"),
    BY_OCR: _("Text recognition (%(name)s)"),
    BY_SPEECH: _("Speech recognition (%(name)s)"),
}

KINDS = [*CardKind.choices, *EpisodeKind.choices, (SKILL_KIND, _("Skill")), (ITEM_KIND, _("Store item"))]
SPEAKERS = {**dict(Role.choices), "summary": _("Conversation summary")}
DOMAINS = {
    "beauty": _("beauty"),
    "books": _("books"),
    "clothing": _("clothing"),
    "databases": _("databases"),
    "delivery": _("delivery"),
    "family": _("family"),
    "film": _("film"),
    "food": _("food"),
    "gadgets": _("gadgets"),
    "games": _("games"),
    "health": _("health"),
    "home": _("housing"),
    "learning": _("learning"),
    "money": _("money"),
    "music": _("music"),
    "outings": _("outings"),
    "pets": _("pets"),
    "programming": _("programming"),
    "schedule": _("schedule"),
    "shopping": _("shopping"),
    "sport": _("sport"),
    "transport": _("transport"),
    "travel": _("travel"),
    "work": _("work"),
    "writing": _("writing"),
}
# The commonest of the attributes and relations that cards are read into.
TERMS = {
    "address": _("address"),
    "age": _("age"),
    "allergy": _("allergy"),
    "birthday": _("birthday"),
    "blood type": _("blood type"),
    "born_in": _("born in"),
    "brother": _("brother"),
    "cat": _("cat"),
    "colleague": _("colleague"),
    "comes_from": _("comes from"),
    "database": _("database"),
    "daughter": _("daughter"),
    "details": _("details"),
    "diet": _("diet"),
    "does": _("does"),
    "dog": _("dog"),
    "elder brother": _("elder brother"),
    "elder sister": _("elder sister"),
    "employer": _("employer"),
    "father": _("father"),
    "friend": _("friend"),
    "has": _("has"),
    "home": _("home"),
    "hometown": _("hometown"),
    "husband": _("husband"),
    "is": _("is"),
    "likes": _("likes"),
    "lives_in": _("lives in"),
    "manager": _("manager"),
    "mother": _("mother"),
    "name": pgettext_lazy("of a person", "name"),
    "occupation": _("occupation"),
    "prefers": _("prefers"),
    "sister": _("sister"),
    "son": _("son"),
    "studies_at": _("studies at"),
    "uses": _("uses"),
    "wife": _("wife"),
    "works_at": _("works at"),
    "younger brother": _("younger brother"),
    "younger sister": _("younger sister"),
}
# The reasons that the hub itself gives for a new version. A person's own is shown as they wrote it.
REASONS = {
    **dict(Skill.State.choices),
    **dict(Skill.Origin.choices),
    **dict(Card.Origin.choices),
    **dict(Card.Ending.choices),
    "a conflict is open": _("A conflict opened"),
    "accepted in review": _("Accepted in review"),
    "archived": _("Archived"),
    "asked for again": _("Asked for again"),
    "corrected": _("Corrected"),
    "doubted": _("Marked doubtful"),
    "forgotten": _("Forgotten"),
    "its conflict closed": _("Its conflict closed"),
    "its statement ended": _("Its statement no longer holds"),
    "its statement holds again": _("Its statement holds again"),
    "kept in review": _("Kept in review"),
    "lapsed": _("The runs no longer support it, or another version took its place"),
    "metadata changed": _("Its metadata changed"),
    "pinned": _("Pinned"),
    "restored": _("Restored"),
    "revised": _("Edited"),
    "reworded": _("Reworded"),
    "value removed": _("An app removed the value"),
    "said again": _("Said again"),
    "summarised": _("Its conversation closed"),
    "the agent should ask": _("The agent is asking"),
    "undone": _("A decision was undone"),
    "unpinned": _("Unpinned"),
    rulings.WITHHELD: _("A statement in it was ruled out"),
    rulings.RELEASED: _("Served whole again"),
    WITHDRAWN: _("Withdrawn automatically, as clearly worse than the control"),
}
# The same for a change of a skill's state.
SKILL_REASONS = {
    **REASONS,
    **dict(Skill.Origin.choices),
    "replaced": _("Another version became active"),
    "restored": _("The version that had replaced it was taken back"),
}
PURPOSES = {
    LlmPurpose.CARDS.value: _("Cards"),
    LlmPurpose.CLASHES.value: _("Advice on conflicts"),
    LlmPurpose.STAGE.value: _("Digests and stage summaries"),
    LlmPurpose.SUMMARY.value: _("Conversation summary"),
    LlmPurpose.PROFILE.value: _("Short profile"),
    LlmPurpose.SKILL.value: _("Skills' names and cautions"),
    LlmPurpose.QUERY.value: _("Query rewrites"),
    LlmPurpose.IMAGE.value: _("Descriptions of images"),
}
ROLE_MEANINGS = {
    "viewer": _("Reads users' memories and conversations, and tries queries. Changes nothing."),
    "reviewer": _("Reads as a viewer does, corrects memories, decides reviews, releases skills and drafts policy."),
    "admin": _(
        "Does what a reviewer does, publishes policy, erases and exports users, reads the audit, "
        "and manages keys and members."
    ),
}


def layer_label(layer: str) -> str:
    return str(dict(Layer.choices).get(layer, layer))


def kind_label(kind: str) -> str:
    return str(dict(KINDS).get(kind, kind))


def speaker_label(speaker: str) -> str:
    return str(SPEAKERS.get(speaker, speaker))


def domain_label(domain: str) -> str:
    return str(DOMAINS.get(domain, domain))


def term_label(term: str) -> str:
    return str(TERMS.get(term, term))


def reason_label(reason: str) -> str:
    return str(REASONS.get(reason, reason))


def skill_reason_label(reason: str) -> str:
    return str(SKILL_REASONS.get(reason, reason))


def actor_label(actor: str) -> str:
    """An actor's name for a page: an account's own, or "The hub" for a job."""
    return gettext("The hub") if actor.startswith("job:") else actor.removeprefix("user:")


def purpose_label(purpose: str) -> str:
    return str(PURPOSES.get(purpose, purpose))


def extractor_label(extractor: str) -> str:
    """Who or what worded a memory, from its `extractor`."""
    if model := llm_model(extractor):
        return gettext("The LLM (%(model)s)") % {"model": model}
    version = extractor.removeprefix(f"{BY_RULES}-")
    if version.isdecimal() and int(version) >= FIRST_BY_THE_READER:
        return gettext("The hub's reader (%(name)s)") % {"name": extractor}
    if extractor.startswith(BY_RULES):
        return gettext("The hub's rules (%(name)s)") % {"name": extractor}
    reader, _colon, name = extractor.partition(":")
    if reader in READERS:
        return READERS[reader] % {"name": name}
    return gettext("Its author, verbatim") if extractor == VERBATIM else extractor


def llm_model(extractor: str) -> str:
    """The name of the LLM that an extractor stands for. Empty for any other extractor."""
    return extractor.removeprefix(BY_LLM) if extractor.startswith(BY_LLM) else ""


def entity_label(entity: Entity) -> str:
    if entity.is_user:
        return gettext("The user")
    return entity.name if entity.named else capfirst(term_label(entity.name))
