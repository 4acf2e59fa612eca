"""The form that edits a policy, and what is live."""

from layers.core.policy import policy_of

EDIT = "/console/tuning/edit/"


def opened(client):
    """What a browser would send back from the untouched form."""
    fields = client.get(EDIT).context["form"]
    return {field.name: field.value() for field in fields if field.value() is not False}


def live(workspace):
    workspace.refresh_from_db()
    return policy_of(workspace)
