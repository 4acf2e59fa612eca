"""Which items a request of the store may read, overwrite and delete."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from layers.core.models import Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.store.models import Item
from layers.store.unassigned import STAND_IN, unassigned_items


@dataclass(frozen=True)
class Reach:
    workspace: Workspace
    user_id: str
    fallback_user_id: str = ""
    """Who holds the items that fit none of the caller's templates. With it, the reach is all that any templates could
    have done with an item: left it to this user, or given it to one whom its namespace names."""
    all_users: bool = False
    """Read every user's items. The trace is still that of `user_id`."""
    is_bound: bool = False
    """The caller may see nothing but what is `user_id`'s."""

    def stored(self) -> QuerySet[Item]:
        """Whatever their state. Several users may hold one address."""
        return Item.objects.filter(self._holders, subject__workspace=self.workspace)

    def current(self) -> QuerySet[Item]:
        """Of the items at one address, only the last that was put counts."""
        items = Item.objects.filter(subject__workspace=self.workspace) if self.all_users else self.stored()
        if self.fallback_user_id:
            later = self.stored().filter(address=OuterRef("address"), updated_at__gt=OuterRef("updated_at"))
            items = items.exclude(Exists(later))
        return items.filter(memory__state__in=CURRENT_STATES)

    @cached_property
    def _holders(self) -> Q:
        own = Q(subject__external_id=self.user_id)
        if not self.fallback_user_id:
            return own
        if not self.is_bound:
            named = Q(namespace__contains=[F("subject__external_id")])
            return own | Q(subject__external_id=self.fallback_user_id) | named
        if self.fallback_user_id == STAND_IN:
            return own | Q(pk__in=unassigned_items(self.workspace, self.user_id, beyond_doubt=True))
        return own
