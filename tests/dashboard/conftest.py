import pytest
from django.contrib.auth.models import User
from django.db.models.signals import post_save
from django.test import Client

from layers.core.models import Membership, Workspace
from layers.core.workspaces import ensure_workspace


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def staff(db):
    """Logged in as an admin of every workspace, present or to come, with no permissions of Django's own."""
    account = User.objects.create_user("sam", password="the old password", is_staff=True)

    def join(instance, **_):
        Membership.objects.get_or_create(workspace=instance, account=account, defaults={"role": "admin"})

    for workspace in Workspace.objects.all():
        join(workspace)
    post_save.connect(join, sender=Workspace)
    client = Client()
    client.force_login(account)
    yield client
    post_save.disconnect(join, sender=Workspace)


@pytest.fixture
def superuser(db):
    client = Client()
    client.force_login(User.objects.create_superuser("root"))
    return client


@pytest.fixture
def other(workspace):
    return ensure_workspace(name="other", actor="test")
