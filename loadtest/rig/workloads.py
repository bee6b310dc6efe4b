"""One use of each feature that has no size, for features.py to repeat."""

import json
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from uuid import uuid4

from .bench import Bench, Row, Use
from .client import Client, result_in
from .servers import Json

# Calls that each need a token or a handle that the frontend has never seen.
COLD_CALLS = 300

Workload = tuple[str, Callable[[], object]]


def new_basket(client: Client) -> str:
    return str(client.call("create_basket", {})["structuredContent"]["basket_id"])


def addition(basket: str) -> Json:
    return {"basket_id": basket, "sku": "ABC", "idempotency_key": uuid4().hex}


def adding(client: Client) -> Callable[[], object]:
    basket = new_basket(client)
    return lambda: client.call("add_item", addition(basket))


def payment() -> Json:
    return {"to": uuid4().hex[:7], "amount_cents": 1, "idempotency_key": uuid4().hex}


def approved(client: Client, tool: str, arguments: Json, form: Json | None = None) -> Json:
    asked = client.call(tool, arguments)
    answers = {name: {"action": "accept", "content": form or {}} for name in asked["inputRequests"]}
    return client.call(tool, arguments, requestState=asked["requestState"], inputResponses=answers)


def task(client: Client) -> None:
    started = client.call("work", {"count": 1})
    while started.get("status") == "working":
        started = client.request("tasks/get", {"taskId": started["taskId"]})


def workloads(client: Client, tainted: Client) -> Iterator[Workload]:
    """`tainted` is another principal, who reads untrusted content."""
    basket, call = new_basket(client), client.call
    yield "add_item, from a 2025-11-25 client", adding(replace(client, revision="2025-11-25"))
    yield "add_item, replayed", partial(call, "add_item", addition(basket))
    yield "create_basket", partial(new_basket, client)
    yield "view_basket", partial(call, "view_basket", {"basket_id": basket})
    uri = {"uri": f"shop://baskets/{basket}"}
    yield "a basket as a resource", partial(client.request, "resources/read", uri)
    yield "tools/list", partial(client.request, "tools/list", {})
    yield "transfer, an ACTION", lambda: call("transfer", payment())
    yield "read_reviews, untrusted", partial(tainted.call, "read_reviews", {"sku": "ABC"})
    tainted.call("read_reviews", {"sku": "ABC"})
    yield "transfer, asked and approved", lambda: approved(tainted, "transfer", payment())

    yield (
        "10 progress events over SSE",
        partial(call, "work", {"count": 10}, _meta={"progressToken": 1}),
    )
    with_tasks: Json = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
    yield "a task, polled to its end", partial(task, replace(client, capabilities=with_tasks))
    yield "run_code, with no calls", partial(call, "run_code", {"code": "return 1"})
    code = (
        f"for (let n = 0; n < 50; n++) await tools.add_item({{basket_id: '{basket}', sku: 'ABC'}})"
    )
    yield "run_code, with 50 add_item", partial(call, "run_code", {"code": code})


def cold_handle(bench: Bench) -> Use:
    client = bench.caller(bench.front)
    elsewhere = replace(client, port=bench.frontend("elsewhere").port)
    baskets = [new_basket(elsewhere) for _ in range(COLD_CALLS)]
    pid = bench.front.process.child.pid
    return Use(pid, lambda: client.call("add_item", addition(baskets.pop())), COLD_CALLS)


def cold_token(bench: Bench) -> Use:
    tokens = [bench.product.token("cold", f"--ttl={3600 + n}s") for n in range(COLD_CALLS + 1)]
    client = Client(bench.front.port, tokens.pop())
    add = adding(client)

    def add_with_next() -> object:
        client.token = tokens.pop()
        return add()

    return Use(bench.front.process.child.pid, add_with_next, COLD_CALLS)


def stdio_rows(bench: Bench) -> Iterator[Row]:
    config = bench.rig.directory / "stdio.yaml"
    config.write_text(json.dumps({"workers": [bench.shop]}))
    command = [str(bench.product.cloakroom), "stdio", "--config", str(config)]
    pipe, wording = subprocess.PIPE, Client(0, "")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:

        def call(tool: str, arguments: Json) -> Json:
            assert child.stdin and child.stdout
            message = wording.message("tools/call", {"name": tool, "arguments": arguments})
            child.stdin.write(message + b"\n")
            child.stdin.flush()
            return result_in(child.stdout.readline())

        def prepare() -> Use:
            basket = call("create_basket", {})["structuredContent"]["basket_id"]
            return Use(child.pid, lambda: call("add_item", addition(basket)))

        yield Row("add_item, over stdio", prepare)


def plain_rows(bench: Bench) -> Iterator[Row]:
    front = bench.front
    for name, call in workloads(bench.caller(front), bench.caller(front)):
        yield Row(name, partial(Use, front.process.child.pid, call))
    yield Row("add_item, with a cold handle", partial(cold_handle, bench))
    yield Row("add_item, with a cold token", partial(cold_token, bench))
    yield from stdio_rows(bench)
