"""A restore undoes no erasure, and gives back no access that was taken away."""

from contextlib import contextmanager, nullcontext
from datetime import timedelta
from io import StringIO
from unittest.mock import Mock

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from dashboard.display import url_of
from layers.core import api_keys, members
from layers.core.models import ApiKey, EndUser, Membership
from layers.core.workspaces import ensure_end_user, ensure_workspace
from memoryhub.backups import commands
from memoryhub.backups.ledger import Ledger, file_in
from memoryhub.backups.reapplying import carry_over
from memoryhub.environment import StartupError
from memoryhub.home import Home
from memoryhub.local.postgres import PrivatePostgres
from services.forgetting.erasing import erase_user
from services.store.items import Put, write_items
from services.store.models import Item
from services.store.owners import STAND_IN, Reach
from services.transfer.imports.pieces import erased_since
from services.transfer.models import Import
from tests.support.media import attach, picture
from tests.support.members import member


class Timeline:
    """A savepoint plays the backup, and rolling back to it the loading."""

    def __init__(self):
        self.ledger = Ledger()

    @contextmanager
    def undone(self):
        self.taken_at = timezone.now()
        with transaction.atomic():
            yield
            self.ledger.add_from_database()
            transaction.set_rollback(True)

    def carry(self):
        ledger = Ledger.model_validate_json(self.ledger.model_dump_json())
        return {what: count for what, count in carry_over(ledger, taken_at=self.taken_at).items() if count}


@pytest.fixture
def timeline(db):
    return Timeline()


def erase(workspace, user_id):
    erase_user(workspace=workspace, user_id=user_id, actor="test")


def users():
    return sorted(EndUser.objects.values_list("external_id", flat=True))


def new_key(workspace, **options):
    return api_keys.find_key(api_keys.create_key(workspace=workspace, role="agent", actor="test", **options))


def test_only_those_erased_since_the_backup_go_and_only_from_that_workspace(timeline, workspace, post):
    other = ensure_workspace(name="other", actor="test")
    post("Hello.", user="returned")
    erase(workspace, "returned")
    for user_id in ("ada", "bo", "returned"):
        post("Hello.", user=user_id)
    post("Hello.", user="ada", workspace=other)
    EndUser.objects.update(created_at=timezone.now() - timedelta(days=9))  # as an export dates them
    with timeline.undone():
        erase(workspace, "ada")
        post("I am back.", user="ada")
    assert timeline.carry() == {"users erased again": 1}
    assert users() == ["ada", "bo", "returned"] and EndUser.objects.get(external_id="ada").workspace == other
    assert timeline.carry() == {}


def test_erasures_reach_a_hub_with_another_secret_key_and_other_numbers(timeline, settings):
    timeline.ledger.secret_keys.add(settings.SECRET_KEY)
    with timeline.undone():
        for user_id in ("ada", "later"):
            erase(ensure_workspace(name="shop", actor="test"), user_id)
    settings.SECRET_KEY = "another" * 8
    shop = ensure_workspace(name="shop", actor="test")
    for user_id in ("ada", "bo", "later"):
        ensure_end_user(workspace=shop, user_id=user_id)
    EndUser.objects.exclude(external_id="later").update(created_at=timeline.taken_at)
    assert timeline.carry() == {"users erased again": 1} and users() == ["bo", "later"]


def test_an_erasure_whose_secret_key_is_gone_is_known_by_the_audit_and_never_by_a_number(
    timeline, workspace, post, settings
):
    post("Hello.", user="ada")
    own = settings.SECRET_KEY
    with timeline.undone():
        settings.SECRET_KEY = "lost" * 9
        post("Hello.", user="newcomer")
        number = EndUser.objects.get(external_id="newcomer").pk
        erase(workspace, "ada")
        erase(workspace, "newcomer")
    settings.SECRET_KEY = own
    EndUser.objects.create(pk=number, workspace=workspace, external_id="bo", created_at=timeline.taken_at)
    post("Hello.", user="bo")
    assert timeline.carry() == {"users erased again": 1} and users() == ["bo"]


def test_a_user_whom_only_the_stores_namespaces_name_is_erased_again(timeline, workspace):
    puts = [Put(("memories", user_id), "pet", {"kind": "cat"}) for user_id in ("ada", "bo")]
    write_items(Reach(workspace, STAND_IN), puts=puts, actor="test")
    with timeline.undone():
        erase(workspace, "ada")
    assert timeline.carry() == {"users erased again": 1}
    assert [item.namespace for item in Item.objects.all()] == [["memories", "bo"]]


def test_the_restored_audit_keeps_each_erasure_with_its_own_time(timeline, workspace, post):
    post("Hello.", user="ada")
    under_way = Import(workspace=workspace, created_at=timezone.now())
    with timeline.undone():
        erase(workspace, "ada")
        erase(workspace, "not imported yet")
    timeline.carry()
    again = Ledger()
    again.add_from_database()
    assert {one.at for one in again.erasures} == {one.at for one in timeline.ledger.erasures}
    assert erased_since(under_way, "not imported yet")


def test_keys_stay_revoked_and_expire_no_later(timeline, workspace):
    soon, late = (timezone.now() + timedelta(days=days) for days in (1, 9))
    revoked, shortened, reprieved = (new_key(workspace) for _ in range(3))
    extended = new_key(workspace, expires_at=soon)
    with timeline.undone():
        api_keys.revoke_key(key=revoked, actor="test")
        for key, expires_at in [(shortened, soon), (reprieved, soon), (reprieved, None), (extended, late)]:
            api_keys.set_expiry(key=key, expires_at=expires_at, actor="test")
    assert timeline.carry() == {"keys revoked again": 1, "keys that expire sooner": 1}
    working = dict(ApiKey.objects.filter(revoked_at=None).values_list("pk", "expires_at"))
    assert working == {shortened.pk: soon, reprieved.pk: None, extended.pk: soon}


def test_people_get_back_no_right_that_was_taken_from_them(timeline, workspace):
    root = member("root", {}, is_superuser=True)
    roles = {"gone": "admin", "demoted": "admin", "promoted": "viewer", "rejoined": "viewer"}
    accounts = {name: member(name, {workspace: role}).account for name, role in roles.items()}
    barred = member("barred", {}, is_superuser=True).account
    used, withdrawn, unused = (
        members.invite(workspace=workspace, role="viewer", invited_by=root.account, actor="test") for _ in range(3)
    )
    with timeline.undone():
        held = {one.account.username: one for one in Membership.objects.all()}
        members.change_role(member=held["promoted"], role="admin", actor="test")
        members.change_role(member=held["demoted"], role="reviewer", actor="test")
        members.remove(member=held["gone"], actor="test")
        members.remove(member=held["rejoined"], actor="test")
        members.accept(invitation=members.find_invitation(used), account=accounts["rejoined"])
        members.withdraw(invitation=members.find_invitation(withdrawn), actor="test")
        assert root.post(url_of(barred), {}).status_code == 302
    assert timeline.carry() == {
        "accounts deactivated or demoted": 1,
        "members removed or demoted": 2,
        "invitations closed": 2,
    }
    kept = dict(Membership.objects.values_list("account__username", "role"))
    assert kept == {"demoted": "reviewer", "promoted": "viewer", "rejoined": "viewer"}
    assert User.objects.get(is_active=False, is_superuser=False) == barred
    assert [bool(members.find_invitation(token)) for token in (used, withdrawn, unused)] == [False, False, True]


def test_a_damaged_ledger_is_not_taken_for_an_empty_one(tmp_path):
    file_in(Home(tmp_path)).write_text('{"erasures": [')
    with pytest.raises(StartupError, match=r"carried\.json is damaged"):
        Ledger.of(Home(tmp_path))


@contextmanager
def at_work(hub, settings):
    """Yield a way to act as the hub would, with its keys and its files, but without starting it."""
    home = Home(hub.home)
    settings.SECRET_KEY, settings.MEMORYHUB_HOME, settings.MEDIA_ROOT = home.secret_key(), home.path, home.files
    postgres = PrivatePostgres(home=home, cache=settings.MEMORYHUB_CACHE)
    with nullcontext() if "DATABASE_URL" in hub.environment else postgres.in_use():
        yield lambda action: hub.inside(lambda: action(ensure_workspace(name="shop", actor="test")))


def arrive(workspace, user_id):
    attach(workspace, picture(size=(8, 8)), user=user_id)
    new_key(workspace, name=user_id)


def leave(workspace, user_id):
    erase(workspace, user_id)
    api_keys.revoke_key(key=ApiKey.objects.get(name=user_id), actor="test")


def left_in(hub, settings):
    with at_work(hub, settings) as act:
        working = act(lambda _: sorted(ApiKey.objects.filter(revoked_at=None).values_list("name", flat=True)))
        return act(lambda _: users()), working, sum(path.is_file() for path in Home(hub.home).files.rglob("*"))


def test_one_restore_after_another_brings_nobody_back(migrated_hub, settings):
    hub, early, late = migrated_hub, migrated_hub.folder / "early.zip", migrated_hub.folder / "late.zip"
    with at_work(hub, settings) as act:
        act(lambda shop: [arrive(shop, user_id) for user_id in ("ada", "bo", "cy")])
        hub.command("backup", early)
        act(lambda shop: [erase(shop, "cy"), ensure_end_user(workspace=shop, user_id="cy"), arrive(shop, "di")])
        hub.command("backup", late)
        act(lambda shop: [leave(shop, user_id) for user_id in ("ada", "di")])

    assert "users erased again 2, keys revoked again 1." in hub.command("restore", early, "--replace")
    assert left_in(hub, settings) == (["bo"], ["bo", "cy"], 1)
    assert "users erased again 2, keys revoked again 2." in hub.command("restore", late, "--replace")
    assert left_in(hub, settings) == (["bo", "cy"], ["bo", "cy"], 1)
    assert file_in(Home(hub.home)).stat().st_mode & 0o777 == 0o600


def test_a_restore_that_was_interrupted_after_it_overwrote_the_database_still_knows(
    migrated_hub, outside, settings, monkeypatch
):
    hub, file = migrated_hub, migrated_hub.folder / "hub.zip"
    with at_work(hub, settings) as act:
        act(lambda shop: [arrive(shop, user_id) for user_id in ("ada", "bo")])
        hub.command("backup", file)
    outside.administer("CREATE EXTENSION vector")
    hub.environment |= {"DATABASE_URL": outside.url, "MEMORYHUB_HOME": str(hub.folder / "moved")}
    hub.home = hub.folder / "moved"
    assert "There is no hub here to carry" in hub.command("restore", file)
    with at_work(hub, settings) as act:
        act(lambda shop: leave(shop, "ada"))

    with monkeypatch.context() as patch:
        for name in ("DATABASE_URL", "MEMORYHUB_HOME"):
            patch.setenv(name, hub.environment[name])
        patch.setattr(commands, "carry_over_in", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            hub.inside(lambda: call_command("restore", str(file), "--replace", stdout=StringIO()))
    assert hub.inside(users) == ["ada", "bo"]
    for command in (["prepare"], ["worker"], ["backup", hub.folder / "later.zip"]):
        ended = hub.run(*command)
        assert ended.returncode and "was interrupted" in ended.stderr

    assert "users erased again 1, keys revoked again 1." in hub.command("restore", file, "--replace")
    assert left_in(hub, settings) == (["bo"], ["bo"], 1)
    hub.command("backup", hub.folder / "later.zip")
