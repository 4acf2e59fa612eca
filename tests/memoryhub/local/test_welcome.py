import io
from contextlib import redirect_stdout

import pytest

from memoryhub.local.up import welcome


class ClosedTerminal(io.StringIO):
    def write(self, text):
        raise BrokenPipeError


@pytest.mark.django_db
def test_credentials_are_given_until_they_have_been_printed_and_never_again(capsys):
    with pytest.raises(BrokenPipeError), redirect_stdout(ClosedTerminal()):
        welcome("http://hub")

    welcome("http://hub")
    assert "API key" in capsys.readouterr().out

    welcome("http://hub")
    later = capsys.readouterr().out
    assert "API key" not in later
    assert "changepassword admin" in later
