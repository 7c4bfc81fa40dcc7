"""A server on the official SDK that speaks only revision 2026-07-28, which has no `initialize`."""

import json
import os
import subprocess
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("newest", version="3")


class Name(BaseModel):
    name: str


def ask() -> Elicit[Name]:
    return Elicit("Whom shall I greet?", Name)


@server.tool()
def greet(whom: Annotated[Name, Resolve(ask)]) -> str:
    return f"Hello, {whom.name}"


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "here", name="grown")
    await context.notify_tools_changed()
    return f"grew under {context.protocol_version}"


def gate() -> None:
    """The SDK would answer `initialize` too, so it runs behind this."""
    first = sys.stdin.buffer.readline()
    request = json.loads(first)
    if request["method"] == "initialize":
        error = {"code": -32601, "message": "Method not found"}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)
        return
    with subprocess.Popen([sys.executable, __file__, "serve"], stdin=subprocess.PIPE) as inner:
        assert inner.stdin
        while first:
            os.write(inner.stdin.fileno(), first)
            first = sys.stdin.buffer.readline()


if sys.argv[1:]:
    server.run()
else:
    gate()
