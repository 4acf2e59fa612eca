"""The hub's port. `up` holds it from the start and lends it to the web server, so nobody can take it in between."""

import errno
import ipaddress
import socket
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Self

from memoryhub.errors import StartupError


@dataclass(frozen=True)
class Listener:
    host: str
    socket: socket.socket

    @classmethod
    def open(cls, *, host: str, port: int) -> Self:
        host = host.strip("[]")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            return cls(host, socket.create_server((host, port), family=family))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise StartupError(f"Port {port} is in use. Stop what holds it, or pass --port.") from error
            raise StartupError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error

    def close(self) -> None:
        self.socket.close()

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def url(self) -> str:
        return f"http://{self._reachable_host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self._address.is_loopback

    def allowed_hosts(self, configured: list[str]) -> list[str]:
        if self._address.is_unspecified:
            # By which names the network knows this machine cannot be told from here.
            return configured or ["*"]
        return [*configured, self._reachable_host]

    def is_ready(self) -> bool:
        with closing(HTTPConnection(self._reachable_host.strip("[]"), self.port, timeout=1)) as connection:
            try:
                connection.request("GET", "/readyz", headers={"Host": "localhost"})
                return connection.getresponse().status == HTTPStatus.OK
            except (OSError, HTTPException):
                return False

    @property
    def _address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        return ipaddress.ip_address(self.socket.getsockname()[0])

    @property
    def _reachable_host(self) -> str:
        if self._address.is_unspecified:
            return "127.0.0.1" if self._address.version == 4 else "[::1]"
        return f"[{self.host}]" if ":" in self.host else self.host
