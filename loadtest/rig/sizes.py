"""Small and large results and arguments, through each kind of worker and through a host."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from uuid import uuid4

from .bench import SAMPLES, Bench, Row, Use
from .client import Client
from .servers import Frontend, Json, Server, address, listens, mcp_url

# Rows of about 50 bytes.
SIZES = {"small": 1, "10 KB": 200, "100 KB": 2000, "1 MB": 20_000}
ENDS = ("small", "1 MB")
JSON_WORKER = (sys.executable, str(SAMPLES / "json_worker.py"))
READ, TRUSTED = {"effect": "read"}, {"output": "trusted"}
TOOLS = {
    "rows": READ | TRUSTED,
    "foreign_rows": READ,
    "take_rows": READ | TRUSTED,
    "file_rows": TRUSTED,
}

Call = Callable[[], object]


def table(count: int) -> Json:
    return {"rows": [{"name": f"row number {n}", "size": n, "ready": True} for n in range(count)]}


def filing(rows: Json, folder: str = "inbox") -> Json:
    """Under a new label, since a repeat would be held as a twin."""
    return rows | {"folder": folder, "label": uuid4().hex[:7], "idempotency_key": uuid4().hex}


def tainted(client: Client) -> Client:
    client.call("foreign_rows", {"count": 1})
    return client


def result(count: int, client: Client) -> Call:
    return partial(client.call, "rows", {"count": count})


def untrusted_result(count: int, client: Client) -> Call:
    return partial(client.call, "foreign_rows", {"count": count})


def arguments(count: int, client: Client) -> Call:
    return partial(client.call, "take_rows", table(count))


def action(count: int, client: Client) -> Call:
    rows = table(count)
    return lambda: client.call("file_rows", filing(rows))


def state(count: int, client: Client) -> Call:
    size = {"count": count * 50}
    return partial(client.call, "fill", client.call("fill", size)["structuredContent"] | size)


MOVES: dict[str, Callable[[int, Client], Call]] = {
    "a result": result,
    "an untrusted result": untrusted_result,
    "arguments": arguments,
    "arguments when tainted": lambda count, client: arguments(count, tainted(client)),
    "an ACTION's arguments": action,
}


def grpc_rows(bench: Bench) -> Iterator[Row]:
    for size, count in SIZES.items():
        for name, move in (MOVES | {"a write to state": state}).items():
            use = partial(bench.use, calling=partial(move, count))
            in_baseline = partial(use, bench.baseline) if bench.baseline else None
            yield Row(f"gRPC, {size}: {name}", partial(use, bench.front), in_baseline)


def json_rows(bench: Bench) -> Iterator[Row]:
    """A `host` row has the host's CPU, and every other the frontend's."""

    @cache
    def service() -> int:
        port = bench.rig.port()
        bench.rig.start("json", (*JSON_WORKER, port), partial(listens, port))
        return port

    @cache
    def host() -> Server:
        return bench.product.worker("host", "--", *JSON_WORKER, command="host")

    @cache
    def frontend(kind: str) -> Frontend:
        worker: Json
        if kind == "REST":
            url = f"http://{address(service())}"
            worker = {"openapi": {"document": f"{url}/openapi.json", "url": url}}
        else:
            worker = {"mcp": {"url": mcp_url(host().port if kind == "host" else service())}}
        return bench.frontend(
            f"{kind}-front", workers=[worker | {"name": kind.lower(), "tools": TOOLS}]
        )

    def prepare(kind: str, calling: Callable[[Client], Call]) -> Use:
        use = bench.use(frontend(kind), calling)
        return replace(use, pid=host().process.child.pid) if kind == "host" else use

    # A host neither taints nor tells a READ from an ACTION.
    hosted = {name: MOVES[name] for name in ("a result", "arguments")}
    for kind, moves in (("MCP", MOVES), ("REST", MOVES), ("host", hosted)):
        for size in ENDS:
            for name, move in moves.items():
                calling = partial(move, SIZES[size])
                yield Row(f"{kind}, {size}: {name}", partial(prepare, kind, calling))
