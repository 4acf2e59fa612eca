"""What a file leaves unclear about whose words it holds, and a person's answers."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from layers.transfer.formats.records import Role

RoleAnswer = Literal["user", "assistant", "system", "tool", "skip"]
BlankUsers = Literal["nobody", "above"]
ROLE_ANSWERS: tuple[RoleAnswer, ...] = get_args(RoleAnswer)
BLANK_USERS: tuple[BlankUsers, ...] = get_args(BlankUsers)
EVERYONE_ELSE = "*"
MOST_SPEAKERS = 20
MOST_PLACES = 5


@dataclass(frozen=True)
class Answers:
    roles: dict[str, RoleAnswer] = field(default_factory=dict)
    """By the speaker's label, in any case."""
    blank_users: BlankUsers | None = None
    """Whose a row without a user is. Merged cells are saved with their value in the first row alone."""

    def __bool__(self) -> bool:
        return bool(self.roles or self.blank_users)

    def __or__(self, later: "Answers") -> "Answers":
        roles = {label.strip().casefold(): role for label, role in (*self.roles.items(), *later.roles.items())}
        return Answers(roles, later.blank_users or self.blank_users)

    def role_for(self, label: str, shown: Role | None) -> RoleAnswer | None:
        """An answer for the label wins over what the file shows. That for everyone else does not."""
        return self.roles.get(label.casefold()) or shown or self.roles.get(EVERYONE_ELSE)


@dataclass
class UnknownSpeaker:
    label: str
    place: str
    """Of their first message, as `user_id` is."""
    user_id: str
    count: int = 0


@dataclass
class Questions:
    """It quotes the file, and so is kept only where the file is."""

    speakers: dict[str, UnknownSpeaker] = field(default_factory=dict)
    blank_users: int = 0
    """How many rows have no user, below one that has."""

    def __bool__(self) -> bool:
        return bool(self.speakers or self.blank_users)

    def ask_about(self, label: str, place: str, user_id: str) -> None:
        if not label or (label.casefold() not in self.speakers and len(self.speakers) >= MOST_SPEAKERS):
            label = EVERYONE_ELSE
        self.speakers.setdefault(label.casefold(), UnknownSpeaker(label, place, user_id)).count += 1
