from contextlib import closing

import pytest

from memoryhub.local.up import Listener


@pytest.mark.parametrize(
    ("host", "configured", "allowed"),
    [
        ("127.0.0.1", [], ["127.0.0.1"]),
        ("localhost", ["hub.example"], ["hub.example", "localhost"]),
        ("0.0.0.0", [], ["*"]),
        ("0.0.0.0", ["hub.example"], ["hub.example"]),
    ],
)
def test_any_host_name_is_accepted_only_on_all_addresses_and_when_none_is_configured(host, configured, allowed):
    with closing(Listener.open(host=host, port=0)) as listener:
        assert listener.allowed_hosts(configured) == allowed


def test_a_hub_on_all_addresses_gives_an_address_that_can_be_opened():
    with closing(Listener.open(host="0.0.0.0", port=0)) as listener:
        assert listener.url == f"http://127.0.0.1:{listener.port}"
        assert not listener.is_loopback
