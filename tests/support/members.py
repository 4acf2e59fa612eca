from django.contrib.auth.models import User
from django.test import Client

from layers.core.models import Membership


def member(name, roles, **fields):
    """Logged in to a new account, which has these roles by workspace."""
    client = Client()
    client.account = User.objects.create_user(name, is_staff=True, **fields)
    for workspace, role in roles.items():
        Membership.objects.create(workspace=workspace, account=client.account, role=role)
    client.force_login(client.account)
    return client
