"""A user's profile, arranged for reading."""

from dataclasses import dataclass

from django.utils.translation import gettext

from layers.core.models import Subject
from layers.refinement.keeping import portrait_of
from layers.semantic.graph import known_entities
from layers.semantic.models import Card
from layers.semantic.profile import Profile, profile_of

# Of each section. The list of memories has the rest.
SHOWN = 12


@dataclass(frozen=True)
class Section:
    heading: str
    cards: list[Card]
    unshown: int


@dataclass(frozen=True)
class Glance:
    speakers: list[str]
    """Those who can have a profile. An empty name stands for the user."""
    speaker: str
    profile: Profile
    sections: list[Section]
    portrait: Card | None


def glance_at(subject: Subject, speaker: str) -> Glance:
    """Where every message names its speaker, there is no profile of "the user", and the first speaker's is shown."""
    has_own = (
        not subject.speakers
        or known_entities(workspace=subject.workspace).filter(subject=subject, is_user=True).exists()
    )
    speakers = ["", *subject.speakers] if has_own else subject.speakers
    speaker = speaker if speaker in speakers else speakers[0]
    profile = profile_of(subject=subject, speaker=speaker)
    sections = {
        gettext("Standing instructions"): profile.instructions,
        gettext("Constraints"): profile.constraints,
        gettext("Likes"): profile.likes,
        gettext("Dislikes"): profile.dislikes,
        gettext("Plans"): profile.plans,
        gettext("For the time being"): profile.states,
        gettext("Also known"): profile.other,
    }
    return Glance(
        speakers,
        speaker,
        profile,
        [Section(name, cards[:SHOWN], len(cards[SHOWN:])) for name, cards in sections.items() if cards],
        None if speaker else portrait_of(subject),
    )
