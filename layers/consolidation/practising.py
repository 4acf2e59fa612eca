"""The job that learns from one run: its episode, its credit to a canary, and the mining of its topic."""

from collections.abc import Iterator

from django.db import transaction

from layers.consolidation.run_requests import asks_in, means_the_run, post_requests
from layers.core.embeddings import Embeddings
from layers.core.jobs.lease import Lease
from layers.core.models import Workspace
from layers.core.policy import policy_of
from layers.core.workspaces import lock_owner
from layers.episodic.deeds import draft_deed, store_deed
from layers.procedural import evidence, reading, topics, trials
from layers.procedural.models import Run, Topic
from layers.procedural.paths import path_of, real_steps
from layers.procedural.proposing import mine_topic
from layers.procedural.skills import CENTRE
from layers.refinement import errands

BATCH = 2000


def step(lease: Lease) -> None:
    job = lease.job
    if (run := job.runs.select_related("subject", "workspace", "trace").first()) is None:
        lease.finish()
        return
    asks = asks_in(run, lease.keep_alive)
    if any(map(means_the_run, asks)):
        with lease.commit():
            post_requests(run, asks, actor=job.actor)
            run.delete()  # whole, since its task and its calls may tell the same in other words
            lease.count(runs_off_the_record=1)
            lease.finish()
        return
    rules = policy_of(run.workspace).skills
    embeddings = Embeddings(job.workspace_id, job.subject_id, keep_alive=lease.keep_alive)
    if run.is_sealed:  # it is not mined, and only its story needs its path
        run.path = list(path_of(real_steps(run.steps, rules.ignored_tools)))
    else:
        reading.read_run(run, rules, embeddings.space_id)
    deed = draft_deed(
        subject=run.subject,
        text=reading.story_of(run),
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
            run.episode = store_deed(deed, actor=job.actor)
        run.save(update_fields=["episode", "turns", *([] if run.is_sealed else reading.READ_FIELDS)])
        trials.credit(run, actor=job.actor)
        for topic in [] if run.is_sealed else topics.file_runs([run], rules):
            mine_topic(topic, rules, actor=job.actor)
        errands.after_mining(run.workspace)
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
        reading.trace_path(run, rules)
        if run.route != route:
            run.save(update_fields=["path", "broke", "route"])
    while loose := list(read.filter(topic=None).defer("sketches")[:BATCH]):
        topics.file_runs(loose, rules)
    everything = list(Topic.objects.filter(workspace=workspace))
    for topic in everything:
        mine_topic(topic, rules, actor=actor)
    errands.after_mining(workspace)
    return len(everything)


def reembed_runs(space_id: int) -> Iterator[int]:
    """Yield the size of each topic as it moves into a new embedder's space."""
    for topic in topics.move_topics(space_id):
        for skill in topic.skills.all():
            if (centre := evidence.centre_on(topic, skill.routes)) is not None:
                skill.memory.passages.filter(digest=CENTRE).update(vector=centre)
        yield topic.size
