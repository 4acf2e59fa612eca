"""The `memoryhub-mcp` command, which reads its options and starts the MCP server."""

import sys
from argparse import ArgumentParser
from contextlib import suppress
from importlib.util import find_spec


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    if given.user is not None and not given.user.strip():
        parser.error("--user may not be blank.")
    if not given.http and given.user is None:
        parser.error("Say whose memory this is, with --user.")
    if not 0 < given.port < 2**16:
        parser.error("--port goes from 1 to 65535.")
    if not find_spec("mcp"):
        sys.exit("The MCP server needs the client's `mcp` extra. In a clone: pip install './clients/python[mcp]'")
    from . import server

    shared = {"url": given.url, "user_id": given.user, "agent_id": given.agent}
    try:
        serve = (
            server.over_http(**shared, host=given.host, port=given.port) if given.http else server.over_stdio(**shared)
        )
    except ValueError as error:
        parser.error(str(error))
    if given.http:
        host = f"[{given.host}]" if ":" in given.host else given.host
        print(f"Serving MCP at http://{host}:{given.port}/mcp", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        serve()


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="memoryhub-mcp", description="MemoryHub's MCP server. Over stdio, set MEMORYHUB_KEY.")
    parser.add_argument("--url", help="the hub's address; by default MEMORYHUB_URL, or http://127.0.0.1:8000")
    parser.add_argument("--user", help="whose memory it is; over HTTP, leave it out to let callers add ?user=NAME")
    parser.add_argument("--agent", help="the agent_id to read and write as")
    parser.add_argument("--http", action="store_true", help="serve HTTP, where each caller sends a key of their own")
    parser.add_argument("--host", default="127.0.0.1", help="with --http (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8765, help="with --http (default: %(default)s)")
    return parser
