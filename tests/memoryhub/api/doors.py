"""Every address that the hub answers, and who is let in. One that is missing here fails test_every_route."""

from django.urls import URLResolver, get_resolver

METHODS = ("get", "post", "put", "patch", "delete")
# They show nothing of a workspace, or take a secret of their own.
PUBLIC = {
    "",
    "readyz",
    "api/",
    "api/schema",
    "api/docs",
    "console/login/",
    "console/language/",
    "console/join/<token>/",
}
OWN_ACCOUNT = {"console/logout/", "console/password_change/", "console/password_change/done/"}

# By the least key that may call it: one bound to the user, any agent's, or a reviewer's.
API = {
    "user": """
        post:messages get:messages get:jobs/<id> post:jobs/<id>/retry post:search post:recall post:context
        post:media get:media get:media/<id> delete:media/<id> get:media/<id>/file
        get:conversation post:conversation/scratchpad post:conversation/close
        get:traces/<id> post:traces/<id>/why-not post:traces/<id>/feedback post:traces/<id>/replay
        get:memories post:memories get:memories/<id> patch:memories/<id> delete:memories/<id> get:memories/<id>/history
        post:store/write post:store/get post:store/search post:store/namespaces
        post:erasures get:export get:conflicts get:profile post:runs
        get:attributes/<key>/values post:attributes/<key>/values delete:attributes/<key>/values
        get:entities get:entities/<id> get:entities/<id>/neighbours get:entities/<id>/path get:entities/<id>/suggestions
    """,
    "agent": "get:attributes get:attributes/<key> get:skills get:skills/<id> get:skills/<id>/export get:policy",
    "reviewer": """
        post:why-not post:conflicts/<id>/resolve put:attributes/<key> delete:attributes/<key>
        post:knowledge patch:knowledge/<id>
        post:skills post:skills/import patch:skills/<id> post:skills/<id>/approve post:skills/<id>/reject
        post:skills/<id>/promote post:skills/<id>/rollback post:skills/<id>/reopen
        get:policy/draft patch:policy/draft delete:policy/draft post:policy/publish post:policy/rollback
        get:golden-questions post:golden-questions post:golden-questions/import
        get:golden-questions/<id> delete:golden-questions/<id>
        get:evaluations post:evaluations get:evaluations/<id> get:evaluations/<id>/results
        post:evaluations/<id>/acknowledge
        get:imports post:imports get:imports/<id> post:imports/<id>/start post:imports/<id>/cancel
        post:imports/<id>/answers
    """,
}

# mem0's routes, by what each is about. mem0/test_access.py tries them.
MEM0 = {
    "nobody": "get:v1/ping/",
    "workspace": "get:v1/entities/",
    "user": """
        post:v3/memories/add/ post:v3/memories/ post:v3/memories/search/ delete:v1/memories/
        delete:v2/entities/<type>/<path:name>/
    """,
    "row": """
        get:v1/memories/<id>/ put:v1/memories/<id>/ delete:v1/memories/<id>/ get:v1/memories/<id>/history/
        get:v1/event/<id>/ put:v1/batch/ delete:v1/batch/ post:v1/feedback/
    """,
}

# By the least role that may read it, and the least that may post to it.
CONSOLE = {
    ("viewer", "viewer"): "playground/",
    ("viewer", "reviewer"): """
        / diagnosis/ playground/<pk>/ feedback/ feedback/<pk>/ review/ review/<pk>/ review/draw/
        turns/ turns/<pk>/ turns/<pk>/replay/ turns/<pk>/feedback/ turns/<pk>/golden/
        evaluations/ evaluations/<pk>/ evaluations/run/ evaluations/alerts/<pk>/acknowledge/
        golden/ golden/<pk>/ golden/<pk>/answers/ golden/<pk>/remove/
        golden/template.csv golden/export.csv golden/export.jsonl
        tuning/evaluate/ tuning/discard/ tuning/fit/ tuning/fit/adopt/ policy/ policy/<pk>/
        memories/ memories/<pk>/ memories/<pk>/correct/ memories/<pk>/pin/ memories/<pk>/unpin/
        memories/<pk>/archive/ memories/<pk>/restore/
        knowledge/ knowledge/attributes/ knowledge/attributes/<pk>/remove/
        skills/ skills/<pk>/ skills/export/ skills/<pk>/export/ skills/<pk>/share/ skills/<pk>/promote/
        skills/<pk>/rollback/ skills/<pk>/reopen/ runs/ runs/<pk>/
        messages/ messages/<pk>/ media/<pk>/ conversations/ conversations/<pk>/ conversations/<pk>/close/
        users/ users/suggest/ users/<pk>/ users/<pk>/timeline/ users/<pk>/graph/ users/<pk>/diagnosis/
        jobs/ jobs/retry/ jobs/<pk>/ jobs/<pk>/retry/
        forgetting/ forgetting/forgotten/ forgetting/restore/ forgetting/dry-run/ forgetting/draft/
    """,
    ("reviewer", "reviewer"): """
        diagnosis/card/<pk>/ memories/<pk>/delete/ tuning/edit/
        golden/new/ golden/upload/ golden/<pk>/delete/ golden/sets/<pk>/delete/
        knowledge/new/<kind>/ knowledge/<pk>/ knowledge/attributes/new/ knowledge/attributes/<pk>/
        skills/new/ skills/import/ skills/<pk>/edit/ skills/<pk>/next/
    """,
    ("viewer", "admin"): "tuning/ workspaces/ workspaces/<pk>/ imports/ imports/<pk>/ imports/<pk>/cancel/"
    " imports/<pk>/encoding/",
    ("admin", "admin"): """
        policy/<pk>/roll-back/ forgetting/publish/ users/<pk>/export/ users/<pk>/erase/ imports/new/
        audit/ audit/<pk>/ audit/export.csv keys/ keys/new/ keys/<pk>/ keys/<pk>/revoke/
        members/ members/new/ members/<pk>/ members/<pk>/remove/ members/invitations/<pk>/withdraw/
    """,
    ("superuser", "superuser"): "workspaces/new/ accounts/ accounts/new/ accounts/<pk>/ accounts/<pk>/password/",
}

API_DOORS = {tuple(door.split(":")): key for key, doors in API.items() for door in doors.split()}
MEM0_DOORS = {tuple(door.split(":", 1)): about for about, doors in MEM0.items() for door in doors.split()}
CONSOLE_DOORS = {door.lstrip("/"): roles for roles, doors in CONSOLE.items() for door in doors.split()}


def addresses(patterns=None, prefix=""):
    """Each route of the URLconf, without its converters, and its view."""
    for one in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(one.pattern).replace("uuid:", "").replace("int:", "").replace("str:", "")
        if isinstance(one, URLResolver):
            yield from addresses(one.url_patterns, route)
        else:
            yield route, one.callback
