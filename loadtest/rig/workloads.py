"""One use of each feature, for features.py to repeat."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from uuid import uuid4

from .client import Client
from .servers import Json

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


def approved_payment(client: Client) -> None:
    arguments = payment()
    asked = client.call("transfer", arguments)
    answers = {name: {"action": "accept"} for name in asked["inputRequests"]}
    client.call("transfer", arguments, requestState=asked["requestState"], inputResponses=answers)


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
    yield "transfer, asked and approved", partial(approved_payment, tainted)

    for size, rows in (("10 KB", 200), ("100 KB", 2000), ("1 MB", 20_000)):
        yield f"a result of {size}", partial(call, "rows", {"count": rows})
        yield (
            f"an untrusted result of {size}",
            partial(tainted.call, "foreign_rows", {"count": rows}),
        )
        table = [{"name": f"row number {n}", "size": n, "ready": True} for n in range(rows)]
        yield f"arguments of {size}", partial(call, "take_rows", {"rows": table})
        filled = call("fill", {"count": rows * 50})["structuredContent"]
        yield f"a write to state of {size}", partial(call, "fill", filled | {"count": rows * 50})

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
