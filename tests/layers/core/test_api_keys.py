import pytest

from layers.core.api_keys import create_key, find_key, revoke_key
from layers.core.errors import InvalidInput
from layers.core.models import ApiKey, AuditEntry
from layers.core.workspaces import ensure_workspace

pytestmark = pytest.mark.smoke


def test_a_key_is_found_by_its_secret_which_is_not_stored(workspace):
    secret = create_key(workspace=workspace, role="reviewer", actor="test")
    assert (find_key(secret).workspace, find_key(secret).role) == (workspace, "reviewer")
    assert find_key(secret[:-1]) is None
    assert secret[12:] not in str([*ApiKey.objects.values(), *AuditEntry.objects.values()])


def test_a_revoked_key_stops_working(workspace):
    secret = create_key(workspace=workspace, role="agent", actor="test")
    revoke_key(key=find_key(secret), actor="test")
    assert find_key(secret) is None


def test_an_unknown_role_is_refused(workspace):
    with pytest.raises(InvalidInput, match="agent, reviewer"):
        create_key(workspace=workspace, role="wizard", actor="test")


@pytest.mark.parametrize("name", ["", " padded", "two\nlines", "x" * 81])
def test_a_workspace_needs_a_plain_name(db, name):
    with pytest.raises(InvalidInput):
        ensure_workspace(name=name, actor="test")
