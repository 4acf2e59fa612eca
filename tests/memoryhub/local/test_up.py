"""What one running hub shows, and how `up` refuses to start."""

import json
import os
import shlex
import socket
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User

from tests.support.hub import Client


def assert_refused(ended, advice):
    assert ended.returncode == 1
    assert advice in ended.stderr
    assert "Traceback" not in ended.stderr


def test_the_printed_curl_lines_store_a_memory_and_recall_it(hub):
    def send(line):
        _, url, _, authorization, _, _, _, body = shlex.split(line)
        assert url.startswith(hub.url)
        return Client(hub.url, authorization.split()[-1]).post(urlsplit(url).path, **json.loads(body))

    telling, asking = (line for line in hub.log.splitlines() if line.startswith("curl "))

    Client(hub.url, hub.key).wait_for(send(telling)["job_id"])

    assert "peanuts" in send(asking)["context"]


def test_the_printed_password_is_the_admins(hub):
    assert hub.inside(lambda: User.objects.get(username="admin").check_password(hub.password))


def test_static_files_are_served_with_debug_off(hub):
    visitor = Client(hub.url)

    assert visitor.request("GET", "/static/admin/css/base.css").status == 200
    assert b"DEBUG" not in visitor.request("GET", "/no/such/page").content


def test_a_foreign_host_name_is_refused(hub):
    assert Client(hub.url).request("GET", "/readyz", headers={"Host": "rebound.example"}).status == 400


def test_a_malformed_request_line_stays_out_of_the_log(hub):
    with socket.create_connection(("127.0.0.1", urlsplit(hub.url).port)) as caller:
        caller.sendall(b"GET /api/v1/memories?user_id=Ada quetzalcoatl HTTP/1.1\r\n\r\n")
        assert b" 400 " in caller.recv(100)

    assert "quetzalcoatl" not in hub.log


def test_the_worker_gives_way_to_the_web_server(hub):
    assert hub.child("worker").nice() == 19
    assert hub.child("web").nice() == os.nice(0)


def test_a_second_up_on_one_home_is_refused_and_harms_nothing(hub):
    assert_refused(hub.run("up", "--port", "0"), f"already running in {hub.home} (process {hub.process.pid})")
    assert Client(hub.url).get("/readyz") == {"ready": True}


def test_a_busy_port_is_refused(new_hub):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert_refused(new_hub.run("up", "--port", str(port)), f"Port {port} is in use")


def test_a_bad_setting_is_refused(new_hub):
    assert_refused(new_hub.run("up", MEMORYHUB_THREADS="lots"), "MEMORYHUB_THREADS")


def test_a_bad_workspace_name_is_refused(hub):
    assert_refused(hub.run("create_key", ""), "name")


@pytest.fixture
def no_network(closed_port):
    proxy = f"http://127.0.0.1:{closed_port}"
    return {"HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}


def test_a_first_start_without_a_network_says_so(new_hub, no_network):
    ended = new_hub.run("up", "--port", "0", MEMORYHUB_CACHE=str(new_hub.folder / "cache"), **no_network)

    assert_refused(ended, "The first start needs the network")
