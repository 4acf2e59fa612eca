import pytest
from django.contrib.auth.models import User
from django.test import Client

from layers.core.workspaces import ensure_workspace


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def staff(db):
    """Logged in to an account with no permissions of Django's own."""
    client = Client()
    client.force_login(User.objects.create_user("sam", password="the old password", is_staff=True))
    return client


@pytest.fixture
def superuser(db):
    client = Client()
    client.force_login(User.objects.create_superuser("root"))
    return client


@pytest.fixture
def other(workspace):
    return ensure_workspace(name="other", actor="test")
