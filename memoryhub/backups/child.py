"""The process that carries the ledger over: `python -m memoryhub.backups.child TAKEN_AT`, with the ledger on stdin.

Erasing a user needs the restored hub's database, files and keys, and Django reads its settings once in a process.
"""

import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from datetime import datetime

import django
from django.core.management import call_command

from layers.core.errors import HubError
from layers.language.model_cache import ModelUnavailable
from memoryhub.backups.ledger import Ledger
from memoryhub.environment import StartupError
from memoryhub.home import Home


def carry_over_in(home: Home, ledger: Ledger, *, taken_at: datetime) -> dict[str, int]:
    """Run `carry_over` on a home in a new process, and return its counts.

    The home's database must be running.
    """
    ended = subprocess.run(
        [sys.executable, "-P", "-m", __name__, taken_at.isoformat()],
        env=os.environ | {"MEMORYHUB_HOME": str(home.path), "DJANGO_SETTINGS_MODULE": "memoryhub.settings"},
        input=ledger.model_dump_json().encode(),
        stdout=subprocess.PIPE,
        check=False,
    )
    if ended.returncode:
        raise StartupError(
            "The erasures and revoked keys could not be carried over, so the restore is not finished. "
            "Run it again before you start the hub."
        )
    return dict(json.loads(ended.stdout))


def main() -> None:
    ledger = Ledger.model_validate_json(sys.stdin.buffer.read())
    django.setup()
    from memoryhub.backups.reapplying import carry_over  # needs the apps to be loaded

    try:
        with redirect_stdout(sys.stderr):
            call_command("migrate", verbosity=0, interactive=False)
            counts = carry_over(ledger, taken_at=datetime.fromisoformat(sys.argv[1]))
    except (StartupError, HubError, ModelUnavailable) as error:
        sys.exit(f"memoryhub: {error}")
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
