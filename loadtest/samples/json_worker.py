"""The tools of samples.proto that move rows, in JSON. Usage: json_worker.py [PORT]

With a port it is a REST service, and an MCP server at /mcp. Without, it is an MCP server on stdio.
"""

import json
import sys
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def record(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
ROWS = {"type": "array", "items": record(name=TEXT, size=NUMBER, ready={"type": "boolean"})}
COUNT, TABLE = record(count=NUMBER), record(rows=ROWS)
# What each takes, and what it gives.
TOOLS = {
    "rows": (COUNT, TABLE),
    "foreign_rows": (COUNT, TABLE),
    "take_rows": (TABLE, COUNT),
    "file_rows": (record(folder=TEXT, label=TEXT, rows=ROWS), COUNT),
}
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "samples", "version": "1"},
}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@cache
def data(count: int | None) -> str:
    if count is None:
        return compact({"count": 0})
    rows = [{"name": f"row number {n}", "size": n, "ready": True} for n in range(count)]
    return compact({"rows": rows})


@cache
def tool_result(count: int | None) -> str:
    """The data comes twice, as text and as structure, as it does from the official SDKs."""
    content = [{"type": "text", "text": data(count)}]
    return f'{{"content":{compact(content)},"structuredContent":{data(count)}}}'


def mcp_reply(request: Json) -> str:
    """Empty for a notification."""
    match request:
        case {"method": "initialize"}:
            outcome = f'"result":{compact(HELLO)}'
        case {"method": "tools/list"}:
            tools = [
                {"name": name, "description": name, "inputSchema": takes, "outputSchema": gives}
                for name, (takes, gives) in TOOLS.items()
            ]
            outcome = f'"result":{compact({"tools": tools})}'
        case {"method": "tools/call", "params": {"arguments": arguments}}:
            outcome = f'"result":{tool_result(arguments.get("count"))}'
        case _:
            outcome = '"error":{"code":-32601,"message":"Method not found"}'
    return f'{{"jsonrpc":"2.0","id":{compact(request["id"])},{outcome}}}' if "id" in request else ""


def openapi() -> Json:
    def body(schema: Json) -> Json:
        return {"description": "JSON", "content": {"application/json": {"schema": schema}}}

    paths = {
        f"/{name}": {
            "post": {
                "operationId": name,
                "requestBody": body(takes),
                "responses": {"200": body(gives)},
            }
        }
        for name, (takes, gives) in TOOLS.items()
    }
    return {"openapi": "3.1.0", "paths": paths}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # A small reply goes in one write, so that the frontend wakes once for it.
    wbufsize = -1

    def do_GET(self) -> None:
        if self.path == "/openapi.json":
            self.answer(200, compact(openapi()))
        else:
            self.answer(405, "")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = mcp_reply(request) if self.path == "/mcp" else data(request.get("count"))
        self.answer(200 if reply else 202, reply)

    def answer(self, status: int, body: str) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    if len(sys.argv) > 1:
        ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
    for line in sys.stdin:
        if reply := mcp_reply(json.loads(line)):
            print(reply, flush=True)
