"""What a user's export takes from the store's stand-in: the items that can be nobody else's."""

from django.db.models import Model, Q

from layers.core.models import Feedback, Memory, Revision, Subject, Trace, Usage
from layers.store.models import Item
from layers.store.unassigned import unassigned_of


def unassigned_rows(subject: Subject) -> dict[type[Model], Q]:
    """A condition for each model. The export gives these rows as the user's own.

    A user has one item at an address, so the stand-in's is left out where the user has one too.
    """
    theirs = unassigned_of(subject.workspace, subject.external_id, beyond_doubt=True)
    taken = Item.objects.filter(subject=subject).values("address")
    items = Item.objects.filter(pk__in=theirs.memory_ids).exclude(address__in=taken).values("pk")
    return {
        Memory: Q(pk__in=items),
        Item: Q(pk__in=items),
        Revision: Q(memory__in=items),
        Usage: Q(memory__in=items),
        Trace: Q(pk__in=theirs.trace_ids),
        Feedback: Q(memory__in=items) | Q(trace__in=theirs.trace_ids),
    }
