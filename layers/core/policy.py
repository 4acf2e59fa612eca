"""A workspace's policy: every number that decides what is kept and recalled, as one validated and versioned object."""

from functools import lru_cache
from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import PolicyVersion, Workspace

Share = Annotated[float, Field(ge=0, le=1)]
Tokens = Annotated[int, Field(ge=0, le=100_000)]
Days = Annotated[int, Field(ge=0, le=36_500)]
Level = Literal["normal", "medium", "high"]
HEAVIEST_WEIGHT = 1000
Weight = Annotated[float, Field(ge=-HEAVIEST_WEIGHT, le=HEAVIEST_WEIGHT)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Budget(Section):
    """Tokens for each layer, markup included. A recall with another total keeps these proportions."""

    episodic: Tokens = 1200
    semantic: Tokens = 500
    procedural: Tokens = 300
    standing_share: Share = 0.5
    """The share of the whole that pinned memories, instructions and rules are sure of. The layers share the rest."""

    @property
    def proportions(self) -> dict[str, int]:
        return {"episodic": self.episodic, "semantic": self.semantic, "procedural": self.procedural}

    @property
    def total(self) -> int:
        return self.episodic + self.semantic + self.procedural


class Weights(Section):
    """What each signal of `services.recall.signals` counts for. docs/engineer.md says how these were found."""

    meaning: Weight = 5.5
    need: Weight = 8.0
    keywords: Weight = 1.5
    coverage: Weight = 2.6
    entities: Weight = 0.3
    nearby_coverage: Weight = 2.8
    conversation_meaning: Weight = 5.0
    conversation_keywords: Weight = 1.1
    dates: Weight = 3.6
    speaker: Weight = 2.6
    preference: Weight = 3.6
    time_word: Weight = 2.6
    question_meaning: Weight = 1.1
    question_keywords: Weight = 1.6
    earlier_keywords: Weight = 0.8
    next_meaning: Weight = 0.2
    task_coverage: Weight = -1.5
    task_conversation: Weight = -3.0
    task_card: Weight = 0.8
    call: Weight = -3.5
    first_person: Weight = 0.35
    opening: Weight = 1.3
    only_asks: Weight = -1.9
    ends_in_question: Weight = -0.5
    assistant: Weight = -2.0
    long_reply: Weight = -3.7
    asks_assistant: Weight = 2.5
    card: Weight = 0.0
    overview: Weight = 3.0
    hop: Weight = 1.5
    widened: Weight = 1.5
    outdated: Weight = -0.3
    past: Weight = 1.0
    recency: Weight = 0.1
    importance: Weight = 0.4
    use: Weight = 0.1
    last_conversation: Weight = 20.0
    reranker: Weight = 0.3


class OddsWeights(Section):
    """What each factor of `services.recall.odds` adds to the logit of a candidate's odds of being of use."""

    base: Weight = 0.37
    request: Weight = 1.52
    many: Weight = 0.97
    size: Weight = 0.34
    card: Weight = 0.69
    far_knowledge: Weight = -4.0
    share: Weight = 0.63
    place: Weight = -0.43


class Threshold(Section):
    least_odds: Share = 0.065
    """The odds of being of use from which a memory loads. Lower odds find more, for more tokens."""
    silent_below: Share = 0.5
    """With lower odds that any memory helps a request, it gets only what always loads."""


class CardSettings(Section):
    least_probability: Share = 0.8
    """How sure the reader must be that a sentence holds a lasting statement."""
    replace_at: Share = 0.7
    """How sure the judge must be that a new statement replaces an old one."""
    end_vital_at: Share = 0.9
    """The same for an allergy, a medication or a hard rule, or where the reader sees no change."""
    dispute_at: Share = 0.35
    """From these odds that two statements cannot both hold, they are disputed."""
    merge_at: Share = 0.7
    """How sure the judge must be that a new statement repeats an old one."""
    forget_last_at: Share = 0.75
    """How sure the reader must be of a "forget that", which names nothing, before the last message goes."""
    drift_after_days: Annotated[int, Field(ge=1, le=36_500)] = 180
    """After this long, a new value for something that does change replaces the old one without a conflict."""


class SkillSettings(Section):
    least_successes: Annotated[int, Field(ge=2, le=10_000)] = 3
    least_success_rate: Share = 0.6
    same_task: Share = 0.7
    """The cosine at which a run's task joins a group of earlier ones."""
    least_similarity: Share = 0.6
    """The cosine to a skill's trigger that a query needs to load it."""
    return_after: Annotated[int, Field(ge=1, le=100_000)] = 10
    """A path that a person turned down returns after this many new successes, and as many again as it had then."""
    ignored_tools: tuple[str, ...] = (
        *("think", "think_tool", "thinking", "*_thinking", "sequentialthinking", "reason", "reflect", "scratchpad"),
        *("calculate", "calculator", "noop", "no_op", "sleep", "wait", "log", "log_event", "log_message"),
        *("todo_write", "todo_read", "write_todos", "update_plan", "final_answer", "get_current_time"),
    )
    """Bookkeeping, which is no part of a path. `*` stands for anything."""


class WindowSettings(Section):
    """The zones of a `/context` call. A zone's share is its part of the sum, and what it leaves, the others use."""

    system: Share = 0.1
    """The share expected for the system prompt, which is never cut."""
    task: Share = 0.2
    """The share for the query, the scratchpad, and older turns that settled something. Their points may take more."""
    memory: Share = 0.2
    """The most that long-term memory may take from a conversation that does not fit."""
    recent: Share = 0.35
    """The share for the last turns."""
    tools: Share = 0.15
    """The share for tool results. Larger ones are cut."""
    recent_turns: Annotated[int, Field(ge=1, le=1000)] = 10
    """How many of the last turns stay whole before older ones are given a line."""
    idle_minutes: Annotated[int, Field(ge=1, le=525_600)] = 30
    """A conversation closes when nothing has been written to it for this long."""

    def shares(self) -> dict[str, float]:
        parts = {zone: getattr(self, zone) for zone in ("system", "task", "memory", "recent", "tools")}
        return {zone: part / (sum(parts.values()) or 1) for zone, part in parts.items()}


class Forgetting(Section):
    """See `services.forgetting.retention`. A period of 0 days never ends."""

    enabled: bool = True
    importance: Share = 0.4
    time: Share = 0.3
    use: Share = 0.3
    full_use: Annotated[int, Field(ge=1, le=1000)] = 5
    """How many loads count as full use."""
    line: Share = 0.4
    """A memory whose retention is below it is archived, once it has been idle long enough."""
    important: Share = 0.7
    """An episode of this importance stays."""
    project_half_life: Days = 7
    project_idle_days: Days = 30
    experience_half_life: Days = 14
    experience_idle_days: Days = 90
    attribute_half_lives: dict[Annotated[str, Field(min_length=1, max_length=100)], Days] = Field(
        {"address": 180, "price sensitivity": 30}, max_length=200
    )
    """A card of such an attribute may go after one half-life of idleness."""
    wake_relevance: Share = 0.3
    """The relevance at which a query counts as asking for a forgotten memory."""
    grace_days: Days = 365
    """How long a forgotten memory can come back before it is purged."""
    purge_line: Share = 0.08
    """Only what was forgotten with a retention below it is purged. The rest can always come back."""
    undo_days: Annotated[int, Field(ge=1, le=365)] = 7
    """How long what a user asked to have forgotten can be restored, before it is deleted for good."""
    message_days: Days = 365
    trace_days: Days = 90


class Fading(Section):
    """See `services.recall.fading`."""

    enabled: bool = True
    after_turns: Annotated[int, Field(ge=1, le=100)] = 3
    within_turns: Annotated[int, Field(ge=1, le=100)] = 10
    asked_relevance: Share = 0.35
    important: Share = 0.9


class Privacy(Section):
    """The sensitivity of a text in which each kind of thing is found. See `layers.core.sensitive_data`."""

    phone: Level = "normal"
    email: Level = "normal"
    national_id: Level = "medium"
    health: Level = "normal"
    least: Level = "normal"
    """That of every text."""


class Llm(Section):
    """It matters only on a hub that has an LLM."""

    enabled: bool = True
    """Whether this workspace's text may be sent to it."""
    daily_tokens: Annotated[int, Field(ge=0, le=10**12)] = 0
    """Once this many are used, its work waits for the next day. 0 sets no cap."""


class Policy(Section):
    budget: Budget = Budget()
    weights: Weights = Weights()
    odds: OddsWeights = OddsWeights()
    threshold: Threshold = Threshold()
    cards: CardSettings = CardSettings()
    skills: SkillSettings = SkillSettings()
    window: WindowSettings = WindowSettings()
    forgetting: Forgetting = Forgetting()
    fading: Fading = Fading()
    privacy: Privacy = Privacy()
    llm: Llm = Llm()
    agents_share_memories: bool = True
    spot_check_size: Annotated[int, Field(ge=0, le=200)] = 10
    """How many memories a week are drawn at random for a person to check. 0 draws none."""


def policy_of(workspace: Workspace) -> Policy:
    """Return the workspace's live policy."""
    return policy_at(workspace.pk, workspace.policy_version)


@lru_cache(maxsize=1024)
def policy_at(workspace_id: int, version: int) -> Policy:
    """Return one version of a workspace's policy. Versions never change, so they are cached."""
    return Policy.model_validate(PolicyVersion.objects.get(workspace_id=workspace_id, version=version).overrides)


def changed_policy(policy: Policy, changes: Any) -> Policy:
    """Return the policy with these values changed and the others kept, or raise `InvalidInput`."""
    try:
        return Policy.model_validate(_merged(policy, changes))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))[:80] or 'policy'}: {fault['msg']}" for fault in error.errors())
        raise InvalidInput("policy", "; ".join(faults)) from None


def _merged(old: Any, new: Any) -> Any:
    """Lay new values over old ones. A setting that is a mapping is replaced whole, or no key of it could be removed."""
    if isinstance(old, Section) and isinstance(new, dict):
        kept = dict(old)
        return kept | {key: _merged(kept.get(key), value) for key, value in new.items()}
    return new


@transaction.atomic
def publish_policy(*, workspace: Workspace, policy: Policy, actor: str, reason: str = "") -> PolicyVersion:
    """Store the policy as the workspace's next version, which is live at once."""
    workspace.policy_version = Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk).policy_version + 1
    workspace.save(update_fields=["policy_version"])
    published = PolicyVersion.objects.create(
        workspace=workspace,
        version=workspace.policy_version,
        overrides=policy.model_dump(mode="json", exclude_defaults=True),
        actor=actor,
        reason=reason,
    )
    audit.record(workspace_id=workspace.pk, actor=actor, action="policy.publish", target=published)
    return published


# --- Opening a policy that the first release stored

# The settings that the first release had and this one lacks.
RETIRED = {
    "threshold": ("floor", "rise", "least_relevance", "margin"),
    "weights": ("domain",),
    "cards": ("most_by_domain",),
}
LONGEST_REASON = 500


def without_retired(policy: dict[str, Any]) -> dict[str, Any]:
    """Return a stored policy without the settings that no longer exist."""
    kept = {
        section: {name: one for name, one in values.items() if name not in RETIRED.get(section, ())}
        if isinstance(values, dict)
        else values
        for section, values in policy.items()
    }
    return {section: values for section, values in kept.items() if values != {}}


def with_retired_told(reason: str, overrides: dict[str, Any]) -> str:
    """Return a version's reason, followed by the values that it loses if there is room for them."""
    lost = [
        f"{section}.{name} = {overrides[section][name]}"
        for section, names in RETIRED.items()
        for name in names
        if name in overrides.get(section, {})
    ]
    told = f"{reason} (No longer settings: {', '.join(lost)})".strip()
    return told if lost and len(told) <= LONGEST_REASON else reason
