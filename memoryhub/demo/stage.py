"""What the sample's scripts share."""

import tomllib
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any

from layers.core.models import Subject, Workspace
from layers.core.workspaces import ensure_subject

ACTOR = "demo"
MARK = {"sample": True}
Sample = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    workspace: Workspace
    end: datetime
    """The real time of the load."""

    def ago(self, days: float, *, minutes: float = 0) -> datetime:
        return self.end - timedelta(days=days, minutes=minutes)

    def user(self, user_id: str) -> Subject:
        return ensure_subject(workspace=self.workspace, user_id=user_id)


def read(name: str) -> Sample:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))
