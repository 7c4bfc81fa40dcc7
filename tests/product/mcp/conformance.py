"""The client that the conformance suite starts: crewhand's own commands, used as a person would.

usage: conformance.py EXECUTABLE URL
"""

import json
import os
import re
import sys

from person import attend

executable, url = sys.argv[1:]
context = json.loads(os.getenv("MCP_CONFORMANCE_CONTEXT", "{}"))
oauth = {key: context[key] for key in ("client_id", "client_secret") if key in context}
if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
    oauth["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"


def crewhand(*arguments: str) -> str:
    """Logs in and tries again, once, if crewhand says to."""
    for may_log_in in (True, False):
        code, shown = attend([executable, "mcp", *arguments], ["y"])
        print(shown)
        if code == 0:
            return shown
        if not may_log_in or "crewhand mcp login" not in shown or arguments[0] == "login":
            break
        crewhand("login", "suite")
    sys.exit(code)


crewhand("add", "suite", json.dumps({"url": url, "oauth": oauth}))
for tool in re.findall(r"suite__(\S+)", crewhand("list"))[:1]:
    crewhand("call", "suite", tool, json.dumps({"a": 2, "b": 3} if tool == "add_numbers" else {}))
