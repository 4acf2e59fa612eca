"""The sample shop's rules and cases, and what its CRM reports."""

from collections.abc import Iterator

from layers.semantic.declared import declare, write_value
from layers.semantic.knowhow import FORMS
from layers.semantic.knowledge import write_knowledge
from memoryhub.demo.clock import Script
from memoryhub.demo.stage import ACTOR, MARK, Sample, Stage


def scripts(stage: Stage, sample: Sample) -> Iterator[Script]:
    yield _write(stage, sample)
    for fields in sample["attribute"]:
        yield _report(stage, **fields)


def _write(stage: Stage, sample: Sample) -> Script:
    yield stage.ago(sample["days_ago"])
    for kind, form in FORMS.items():
        for fields in sample[kind]:
            write_knowledge(workspace=stage.workspace, content=form(**fields), actor=ACTOR, metadata=MARK)


def _report(stage: Stage, *, key: str, many: bool, description: str, reported: list[Sample]) -> Script:
    yield stage.ago(reported[0]["days_ago"])
    attribute = declare(workspace=stage.workspace, actor=ACTOR, key=key, many=many, description=description)
    for report in reported:
        yield (at := stage.ago(report["days_ago"]))
        subject = stage.user(report["user"])
        write_value(subject=subject, attribute=attribute, value=report["value"], at=at, actor=ACTOR, metadata=MARK)
