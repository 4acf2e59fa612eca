"""The tools over stdio, with the key of whoever started them, or over HTTP, with the key of each caller."""

from collections.abc import Callable
from importlib.metadata import version

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations

from ..clients import AsyncClient
from .tools import Caller, Tools

INSTRUCTIONS = (
    "Long-term memory of the user. Call recall before you answer anything that may depend on earlier conversations, "
    "and before you start a task. Call remember when they tell you something that will still matter another day."
)
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def build(identify: Callable[[Context], Caller]) -> MCPServer:
    # At INFO, the SDK logs tools' errors, which can quote the user.
    server = MCPServer("MemoryHub", instructions=INSTRUCTIONS, version=version("memoryhub-client"), log_level="WARNING")
    tools = Tools(identify)
    for tool in (tools.remember, tools.recall, tools.correct, tools.forget, tools.report_run):
        hints = ToolAnnotations(
            read_only_hint=tool == tools.recall,
            destructive_hint=tool in (tools.correct, tools.forget),
            open_world_hint=False,
        )
        server.add_tool(tool, annotations=hints)
    return server


def over_stdio(*, url: str | None, user_id: str, agent_id: str | None) -> Callable[[], None]:
    caller = Caller(AsyncClient(url), user_id, agent_id)
    return build(lambda ctx: caller).run


def over_http(
    *, url: str | None, user_id: str | None, agent_id: str | None, host: str, port: int
) -> Callable[[], None]:
    # This process holds no key, so there is none for a stranger or a web page to borrow.
    hub = AsyncClient(url, key="none")

    def identify(ctx: Context) -> Caller:
        request = ctx.request_context.request
        assert request is not None
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip() or not key.isascii():
            raise ToolError("Connect with a MemoryHub key, in the header `Authorization: Bearer KEY`.")
        if not (user := user_id or request.query_params.get("user")):
            raise ToolError("Say whose memory this is: add `?user=NAME` to this server's address.")
        return Caller(hub.with_options(key=key), user, agent_id)

    security = TransportSecuritySettings(
        validate_host=host in LOOPBACK, allowed_hosts=["127.0.0.1:*", "localhost:*", "[::1]:*"], allowed_origins=[]
    )
    server = build(identify)
    return lambda: server.run("streamable-http", host=host, port=port, stateless_http=True, transport_security=security)
