import pytest

from memoryhub.environment import StartupError
from memoryhub.home import Home


def test_each_home_generates_its_own_secret_once_and_keeps_it_private(tmp_path):
    first, second = Home(tmp_path / "first"), Home(tmp_path / "second")
    first.prepare()
    secret = first.secret_key()

    first.prepare()
    second.prepare()

    assert first.secret_key() == secret != second.secret_key()
    assert (first.path / "secret_key").stat().st_mode & 0o077 == 0


def test_a_folder_that_exists_keeps_its_permissions(tmp_path):
    tmp_path.chmod(0o700)

    Home(tmp_path).prepare()

    assert tmp_path.stat().st_mode & 0o777 == 0o700


def test_a_home_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(StartupError, match="Set MEMORYHUB_HOME"):
        Home(tmp_path / "file").prepare()
