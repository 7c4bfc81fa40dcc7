"""A small stdio MCP server that misbehaves on request. It logs what it receives to the file LOG.

usage: awkward.py LOG [noisy] [paged] [odd] [many] [bare] [mute] [flaky] [protocol=V]
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

LOG = Path(sys.argv[1])
FLAGS = dict(flag.partition("=")[::2] for flag in sys.argv[2:])


def tool(name: str, description: str = "", **more: Any) -> Json:
    return {"name": name, "description": description or name, "inputSchema": {"type": "object"}, **more}


TOOLS = [tool(name) for name in ("echo", "where", "grow", "die", "leave", "hang", "crawl", "long", "fail")]
TOOLS.append(tool("wipe", annotations={"destructiveHint": True}))
if "odd" in FLAGS:
    TOOLS = [tool(name) for name in ("a.b", "a_b", "x" * 72)]
    TOOLS.append({"name": "schemaless"})
    properties = {"tags": {"type": "array"}, "who": {"$ref": "#/$defs/who"}}
    schema = {"$schema": "x", "oneOf": [{"properties": properties}], "$defs": {"who": {"type": "string"}}}
    TOOLS.append(tool("loose", inputSchema=schema))
if "many" in FLAGS:
    TOOLS += [tool(f"filler_{n}", "Does nothing of note") for n in range(140)]
    TOOLS.append(tool("forecast", "Tells the weather in a city"))


def log(message: Json) -> None:
    with LOG.open("a") as file:
        file.write(json.dumps(message) + "\n")


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params: Json) -> Json | None:
    name, arguments = params["name"], params.get("arguments", {})
    text = f"{name} got {json.dumps(arguments)}"
    if name == "where":
        text = json.dumps(
            {"cwd": os.getcwd(), "args": sys.argv[2:], "env": os.getenv(arguments.get("name", ""))}
        )
    elif name == "grow":
        TOOLS.append(tool("grown"))
        send(method="notifications/tools/list_changed")
    elif name == "die":
        sys.exit("out of cheese")
    elif name == "hang":
        return None
    elif name == "crawl":
        for step in range(20):
            time.sleep(0.2)
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": step, "total": 20}
            send(method="notifications/progress", params={**progress, "message": "crawling"})
    elif name == "long":
        text = "".join(f"line {n} é\n" for n in range(arguments["lines"]))
    return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


def answer(method: str, params: Json) -> Json | None:
    if method == "initialize":
        protocol = {"protocolVersion": FLAGS.get("protocol", "2024-11-05")}
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "awkward", "version": "1.10"}}
        return protocol if "bare" in FLAGS else protocol | about
    if method == "tools/list":
        start, size = int(params.get("cursor", 0)), 2 if "paged" in FLAGS else len(TOOLS)
        more = {"nextCursor": str(start + size)} if start + size < len(TOOLS) else {}
        return {"tools": TOOLS[start : start + size], **more}
    # Like many small servers, it says nothing to what it does not know.
    return call(params) if method == "tools/call" else None


def main() -> None:
    log({"method": "start"})
    if "flaky" in FLAGS and LOG.read_text().count('"start"') < 3:
        sys.exit("not yet")
    if "noisy" in FLAGS:
        sys.stdout.buffer.write(b'Awkward server \xff v1\n\n{"level": "info"}\n')
        sys.stderr.write("chatter\n" * 131_072)
    for line in sys.stdin:
        message = json.loads(line)
        log(message)
        params = message.get("params") or {}
        result = None if "mute" in FLAGS else answer(message.get("method", ""), params)
        if params.get("name") == "leave":
            os.close(0)
        if result is not None:
            send(id=message["id"], result=result)
        if params.get("name") == "leave":
            return


main()
