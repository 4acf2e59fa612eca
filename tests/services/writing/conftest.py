import io

import pytest
from django.core.management import call_command


@pytest.fixture
def distil(workspace):
    """Run the command for a user, whether or not they have new episodes, and return what it printed."""

    def distil(user="ada"):
        call_command("distil", workspace.name, user=user, stdout=(printed := io.StringIO()))
        return printed.getvalue()

    return distil
