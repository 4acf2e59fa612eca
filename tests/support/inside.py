"""Reaching into a running hub's database from this process, which spares starting a command."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from django.db import connections
from django.db.models import F
from django.db.utils import ConnectionHandler

from layers.core.api_keys import create_key
from layers.core.jobs import LEASE
from layers.core.models import Job
from layers.core.workspaces import ensure_workspace
from memoryhub.database import database_settings
from memoryhub.home import Home
from tests.support.hub import Client, Hub


class OpenHub(Hub):
    def __init__(self, folder, *, blocker, **options):
        super().__init__(folder, **options)
        self._blocker = blocker

    def inside(self, action):
        """Call `action` with the models bound to this hub's database, and return its result."""
        database = database_settings(url=self.environment.get("DATABASE_URL", ""), home=Home(self.home))

        def connected():
            connections["default"] = ConnectionHandler({"default": database})["default"]
            with closing(connections["default"]):
                return action()

        # Django keeps a connection for each thread, so the test's own stays as it is.
        with self._blocker.unblock(), ThreadPoolExecutor(1) as thread:
            return thread.submit(connected).result()

    def client(self, workspace="default", role="agent"):
        def new_key():
            return create_key(workspace=ensure_workspace(name=workspace, actor="command"), role=role, actor="command")

        return Client(self.url, self.inside(new_key))

    def age_jobs(self):
        """As if a lease's time had passed. Taking the jobs back is still up to the hub's own sweeper."""
        unfinished = Job.objects.filter(state__in=Job.OPEN_STATES)
        self.inside(lambda: unfinished.update(lease_until=F("lease_until") - LEASE, woken_at=F("woken_at") - LEASE))
