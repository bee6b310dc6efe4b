"""What idle listeners weigh, and what a frontend keeps of a slow worker's rate under overload."""

from dataclasses import replace

from . import servers
from .bench import Bench
from .process import PATIENCE_SECONDS
from .servers import Json
from .workloads import new_basket

LISTENERS = 10_000


def weigh_listeners(bench: Bench) -> None:
    front = bench.frontend(
        "listened", http={"max_streams": 2 * LISTENERS, "max_connections": 2 * LISTENERS}
    )
    client = bench.caller(front)
    wanted = {"resourceSubscriptions": [f"shop://baskets/{new_basket(client)}"]}
    before = front.process.status("VmRSS")
    streams = [replace(client) for _ in range(LISTENERS)]
    responses = [each.send("subscriptions/listen", {"notifications": wanted}) for each in streams]
    assert all(response.status == 200 for response in responses)
    each = (front.process.status("VmRSS") - before) / LISTENERS
    print(f"{LISTENERS:,} idle listeners: {each:.1f} KiB each.")


def overload_slow_worker(bench: Bench) -> None:
    """Here the worker is the limit and the machine has time to spare, as in most deployments."""
    front = bench.frontend("overloaded")

    def load(seconds: int, *flags: str) -> Json:
        toil = ("--tool", "toil", "--args", '{"count": 20}', "--timeout", "1s", "--retry-for", "0s")
        timing = ("--warmup", "0s", "--duration", f"{seconds}s", "--max-errors", "100%")
        tester = bench.product.load([front.port], [*toil, *timing, *flags])
        return servers.report_of(tester, seconds + PATIENCE_SECONDS)

    peak = load(3, "--connections", "8")["calls_per_second"]
    report = load(30, "--connections", "512", "--rate", str(2 * peak))
    kept = report["calls_per_second"] / peak
    errors = ", ".join(f"{error['count']} {code}" for code, error in report["errors"].items())
    print(
        f"A slow worker at twice its peak of {peak:.0f} a second keeps {kept:.0%}, with {errors}."
    )
