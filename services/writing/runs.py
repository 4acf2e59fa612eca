"""The job that learns from one task run: its episode, its credit to a canary, and the mining of its topic."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from django.db import transaction

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.jobs import Lease
from layers.core.models import Memory, Workspace
from layers.core.policy import policy_of
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import draft_run_episode, store_run_episode
from layers.episodic.message_parts import PART_TOKENS
from layers.language.noise import strip_noise
from layers.language.sentences import split
from layers.language.statements.claim import Act
from layers.procedural import drafting, release, runs, topics
from layers.procedural.models import Run, Topic
from layers.procedural.paths import path_of, real_steps
from layers.procedural.proposing import mine_topic
from layers.procedural.skills import CENTRE
from layers.semantic.extraction import UserMessage, read_messages, role_play_in
from layers.semantic.forget_requests import waiting_requests
from layers.semantic.memory_requests import MemoryRequest, first_requests
from layers.working.models import Message, Role
from layers.working.posting import Incoming, post_messages
from services.llm import llm_tasks

# --- A user's requests to forget within a run

# The middle of a longer text is a paste, and would take the reader seconds.
PARTS_AT_EACH_END = 8


def requests_in(run: Run, keep_alive: Callable[[], None]) -> list[MemoryRequest]:
    """Return the requests to forget in a run's task and its user's messages. Nothing is written."""
    limits, role_play = policy_of(run.workspace).cards, ""
    asks: list[MemoryRequest] = []
    for text in dict.fromkeys([run.task, *(one["text"] for one in run.turns)]):
        keep_alive()
        message, said = Message(role=Role.USER, text=text, position=0), strip_noise(text)
        spans = list(split(said, inference.count_tokens, PART_TOKENS))
        del spans[PARTS_AT_EACH_END:-PARTS_AT_EACH_END]
        parts = [UserMessage(Memory(text=span.of(said)), message) for span in spans]
        readings = read_messages(parts, least=limits.least_probability, role_play=role_play)
        role_play = role_play or next(filter(None, map(role_play_in, parts, readings)), "")
        asks += first_requests(parts, readings, least_unnamed=limits.forget_last_at)
    return [ask for ask in asks if ask.request.act != Act.RETRACT]


def means_the_run(ask: MemoryRequest) -> bool:
    """Whether it is about the run's own words. One that names something, as "Delete my account" does, may be a task."""
    return ask.is_off_the_record or ask.forgets_the_last_message


def post_requests(run: Run, asks: Sequence[MemoryRequest], *, actor: str) -> None:
    """Post the user's messages that make a request, so that it is carried out like any other.

    The task is not posted, since an agent may have worded it. Nor is a request that is waiting already: carried out
    again, it would take what has been said since.
    """
    if not asks:
        return
    waiting = {request.message.text for request in waiting_requests(run.end_user) if request.message}
    fresh = {ask.message.text for ask in asks} - waiting
    messages = [
        Incoming(Role.USER, one["text"], name=one["name"], at=datetime.fromisoformat(one["at"]))
        for one in run.turns
        if one["text"] in fresh
    ]
    if messages:
        post_messages(
            workspace=run.workspace,
            user_id=run.end_user.external_id,
            conversation_id=f"run-{run.pk}",
            messages=messages,
            actor=actor,
            agent_id=run.agent_id,
            sensitivity=run.sensitivity,
        )


# --- The job

BATCH = 2000


def step(lease: Lease) -> None:
    """Learn from the job's run, or delete it if its user wants it off the record."""
    job = lease.job
    if (run := job.runs.select_related("end_user", "workspace", "trace").first()) is None:
        lease.finish()
        return
    asks = requests_in(run, lease.keep_alive)
    if any(map(means_the_run, asks)):
        with lease.commit():
            post_requests(run, asks, actor=job.actor)
            run.delete()  # whole, since its task and its calls may tell the same in other words
            lease.count(runs_off_the_record=1)
            lease.finish()
        return
    rules = policy_of(run.workspace).skills
    embeddings = Embeddings(job.workspace_id, job.end_user_id, keep_alive=lease.keep_alive)
    if run.is_encrypted:  # it is not mined, and only its story needs its path
        run.path = list(path_of(real_steps(run.steps, rules.ignored_tools)))
    else:
        runs.read_run(run, rules, embeddings.space_id)
    deed = draft_run_episode(
        end_user=run.end_user,
        text=runs.episode_text_of(run),
        succeeded=run.outcome == Run.Outcome.SUCCESS,
        embeddings=embeddings,
        at=run.at,
        said_on=run.said_on,
        agent_id=run.agent_id,
        metadata=run.metadata,
        sensitivity=run.sensitivity,
    )
    with lease.commit():
        lock_owner(job.workspace_id, None)
        post_requests(run, asks, actor=job.actor)
        run.turns = []
        if not asks:  # its story could tell what is to be forgotten
            run.episode = store_run_episode(deed, actor=job.actor)
        run.save(update_fields=["episode", "turns", *([] if run.is_encrypted else runs.READ_FIELDS)])
        release.credit(run, actor=job.actor)
        for topic in [] if run.is_encrypted else topics.file_runs([run], rules):
            mine_topic(topic, rules, actor=job.actor)
        llm_tasks.after_mining(run.workspace)
        lease.count(
            runs=1,
            episodes=0 if asks else 1,
            embeddings_computed=embeddings.computed,
            embeddings_cached=embeddings.cached,
        )
        lease.finish()


@transaction.atomic
def mine_all(workspace: Workspace, *, actor: str) -> int:
    """Mine every topic again, as after a change of policy, and say how many there are."""
    lock_owner(workspace.pk, None)
    rules = policy_of(workspace).skills
    read = Run.objects.filter(workspace=workspace).exclude(space=None).defer("calls", "task", "metadata").order_by("pk")
    for run in read.defer("vector").iterator(BATCH):
        route = run.route
        runs.set_path(run, rules)
        if run.route != route:
            run.save(update_fields=["path", "broke", "route"])
    while loose := list(read.filter(topic=None).defer("sketches")[:BATCH]):
        topics.file_runs(loose, rules)
    everything = list(Topic.objects.filter(workspace=workspace))
    for topic in everything:
        mine_topic(topic, rules, actor=actor)
    llm_tasks.after_mining(workspace)
    return len(everything)


def reembed_runs(space_id: int) -> Iterator[int]:
    """Yield the size of each topic as it moves into a new embedder's space."""
    for topic in topics.move_topics(space_id):
        for skill in topic.skills.all():
            if (centre := drafting.centre_on(topic, skill.routes)) is not None:
                skill.memory.passages.filter(digest=CENTRE).update(vector=centre)
        yield topic.size
