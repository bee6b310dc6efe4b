"""Rules, grants and approvals, on small and large arguments."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from uuid import uuid4

from .bench import Bench, Row, Use
from .client import Client
from .process import RigError
from .servers import Json
from .sizes import ENDS, SIZES, Call, arguments, filing, table, tainted
from .workloads import approved

# The most grants, and the most pending approvals, that a principal may have.
MOST = 100
# Neither holds. A rule that fails to evaluate denies the call, which stops the run.
GLANCES = 'args.rows[0].name == "secret {}"'
WALKS = 'args.rows.exists(row, row.name.startsWith("secret {}"))'


def ruled(bench: Bench, condition: str, rules: int, count: int) -> Use:
    denials = [
        {"name": f"rule {n}", "tools": ["take_rows"], "when": condition.format(n), "then": "deny"}
        for n in range(rules)
    ]
    return bench.use(bench.frontend(uuid4().hex, rules=denials), partial(arguments, count))


def in_a_form(count: int, client: Client) -> Call:
    rows = table(count)
    return lambda: approved(client, "file_rows", filing(rows))


def by_link(count: int, client: Client) -> Call:
    rows, client.capabilities = table(count), {}

    def call() -> None:
        reply = client.send("tools/call", {"name": "file_rows", "arguments": filing(rows)}).read()
        if b"approval_required" not in reply:
            raise RigError(f"a call was not held: {reply[:500]!r}")

    return call


def granted(count: int, grants: int, client: Client) -> Call:
    """Each grant fixes a folder and the rows, and the calls use each in turn."""
    rows, folders = table(count), [f"folder {n}" for n in range(grants)]
    grant: Json = {"grant_minutes": 60, "grant_any_label": True}
    for folder in folders:
        approved(client, "file_rows", filing(rows, folder), grant)
    turns = cycle(folders)
    return lambda: client.call("file_rows", filing(rows, next(turns)))


def gate_rows(bench: Bench) -> Iterator[Row]:
    """Compare a rule with gRPC's "arguments", and the rest with its "an ACTION's arguments"."""

    def held(calling: partial[Call], most_calls: int | None = None) -> Use:
        use = bench.use(bench.front, lambda client: calling(tainted(client)))
        return replace(use, most_calls=most_calls) if most_calls else use

    for size in ENDS:
        count = SIZES[size]
        yield Row(f"rules, {size}: one", partial(ruled, bench, GLANCES, 1, count))
        yield Row(f"rules, {size}: 100", partial(ruled, bench, GLANCES, 100, count))
    # A rule may take 10,000 steps, so it cannot read each row of 1 MB.
    for size in ("small", "100 KB"):
        yield Row(
            f"rules, {size}: one that reads each row", partial(ruled, bench, WALKS, 1, SIZES[size])
        )

    for size, grants in (("small", 1), ("small", MOST), ("1 MB", 1)):
        calling = partial(granted, SIZES[size], grants)
        yield Row(f"grants, {size}: among {grants}", partial(held, calling))
    for size in ENDS:
        form, link = partial(in_a_form, SIZES[size]), partial(by_link, SIZES[size])
        yield Row(f"approvals, {size}: asked and approved", partial(held, form))
        yield Row(f"approvals, {size}: held, with a link", partial(held, link, MOST))
