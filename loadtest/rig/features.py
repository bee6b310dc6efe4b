"""Times each feature, one call at a time, beside a plain add_item. See docs/performance.md."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from . import builds, servers
from .client import Client, result_in
from .process import PATIENCE_SECONDS, Rig, run_program
from .servers import Frontend, Json, Product, address, listens
from .workloads import adding, addition, new_basket, workloads

SAMPLES = builds.REPOSITORY / "loadtest/samples"
CATALOG = builds.REPOSITORY / "tests/catalog"
# Calls that each need a token or a handle that the frontend has never seen.
COLD_CALLS = 300
LISTENERS = 10_000


class Bench:
    def __init__(self, rig: Rig, binaries: Path, seconds: float) -> None:
        self.rig, self.product, self.seconds = rig, Product(rig, binaries), seconds
        self.redis = servers.redis(rig, durable=False)
        self.shop = self.product.worker("shop")
        self.sandbox = self.product.worker("sandbox", command="sandbox")
        port = rig.port()
        python = builds.TOOLS / "conformance-python/bin/python"
        command = (python, SAMPLES / "worker.py", address(port))
        imports = {"PYTHONPATH": str(builds.REPOSITORY / "proto")}
        rig.start("samples", command, partial(listens, port), imports)
        self.samples = {
            "name": "samples",
            "addresses": [address(port)],
            "descriptors": str(SAMPLES),
        }
        self.baseline = 0.0

    def frontend(self, name: str, *more_workers: Json) -> Frontend:
        shop = {"name": "shop", "addresses": [address(self.shop.port)]}
        return self.product.frontend(
            name,
            self.redis.port,
            {},
            audit=self.rig.directory / f"{name}.audit",
            settings={
                "workers": [shop, self.samples, *more_workers],
                "sandbox": {"addresses": [address(self.sandbox.port)]},
                "http": {"max_streams": 2 * LISTENERS, "max_connections": 2 * LISTENERS},
            },
        )

    def time(
        self, name: str, pid: int, call: Callable[[], object], most: int = sys.maxsize
    ) -> None:
        call()
        latencies: list[float] = []
        before, end = cpu_us(pid), time.monotonic() + self.seconds
        while (began := time.monotonic()) < end and len(latencies) < most - 1:
            call()
            latencies.append(time.monotonic() - began)
        cost = (cpu_us(pid) - before) / len(latencies)
        self.baseline = self.baseline or cost
        print(f"{name:38}{cost:10.0f}{cost / self.baseline:10.1f}{median(latencies) * 1e3:10.2f}")


def cpu_us(pid: int) -> float:
    """From the scheduler, which counts in nanoseconds where /proc/PID/stat counts ticks."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e3


def time_features(bench: Bench) -> None:
    front, token = bench.frontend("frontend"), bench.product.token
    pid, client = front.process.child.pid, Client(front.port, token("alice"))
    bench.time("add_item", pid, adding(client))
    for name, call in workloads(client, Client(front.port, token("bob"))):
        bench.time(name, pid, call)

    elsewhere = replace(client, port=bench.frontend("elsewhere").port)
    baskets = [new_basket(elsewhere) for _ in range(COLD_CALLS)]

    def add_to_next() -> None:
        client.call("add_item", addition(baskets.pop()))

    bench.time("add_item, with a cold handle", pid, add_to_next, COLD_CALLS)

    tokens, add = [token("alice", f"--ttl={3600 + n}s") for n in range(COLD_CALLS)], adding(client)

    def add_with_next() -> None:
        client.token = tokens.pop()
        add()

    bench.time("add_item, with a cold token", pid, add_with_next, COLD_CALLS)


def time_stdio(bench: Bench) -> None:
    config = bench.rig.directory / "stdio.yaml"
    shop = {"name": "shop", "addresses": [address(bench.shop.port)]}
    config.write_text(json.dumps({"workers": [shop]}))
    command = [str(bench.product.cloakroom), "stdio", "--config", str(config)]
    pipe, wording = subprocess.PIPE, Client(0, "")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:

        def call(tool: str, arguments: Json) -> Json:
            assert child.stdin and child.stdout
            message = wording.message("tools/call", {"name": tool, "arguments": arguments})
            child.stdin.write(message + b"\n")
            child.stdin.flush()
            return result_in(child.stdout.readline())

        basket = call("create_basket", {})["structuredContent"]["basket_id"]
        bench.time("add_item, over stdio", child.pid, lambda: call("add_item", addition(basket)))


def time_large_catalog(bench: Bench) -> None:
    folder = bench.rig.directory / "company"
    folder.mkdir()
    generated = subprocess.check_output([sys.executable, CATALOG / "generate.py"])
    (folder / "company.proto").write_bytes(generated)
    company = bench.samples | {"name": "company", "descriptors": str(folder)}

    began = time.monotonic()
    plain = bench.frontend("small")
    small = time.monotonic() - began
    front = bench.frontend("large", company)
    large = time.monotonic() - began - small
    pid, client = front.process.child.pid, Client(front.port, bench.product.token("carol"))
    # Again, so that the next row has a baseline from the same minute.
    bench.time("add_item", plain.process.child.pid, adding(replace(client, port=plain.port)))
    bench.time("add_item, among 2,500 tools", pid, adding(client))

    rows = (CATALOG / "queries.tsv").read_text().splitlines()
    queries = cycle(row.split("\t")[0] for row in rows if not row.startswith("#"))

    def search() -> None:
        client.call("search_tools", {"query": next(queries)})

    began = time.monotonic()
    search()
    first = time.monotonic() - began
    bench.time("search_tools, among 2,500 tools", pid, search)
    print(f"\nReady after {small:.2f} s; with 2,500 tools compiled from source, {large:.2f} s.")
    print(f"The first search, which builds the index, took {first * 1e3:.0f} ms.")
    print(f"RSS with 2,500 tools: {front.process.status('VmRSS') / 1024:.0f} MiB.")


def weigh_listeners(bench: Bench) -> None:
    front = bench.frontend("listened")
    client = Client(front.port, bench.product.token("dave"))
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


def main() -> bool:
    parser = argparse.ArgumentParser("loadtest/features", description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="for each feature (default: 1)")
    parser.add_argument("--binaries", type=Path, help="a folder with a prebuilt cloakroom")
    options = parser.parse_args()
    with Rig.open() as rig:
        bench = Bench(rig, options.binaries or builds.product(), options.seconds)
        print(f"{'':38}{'CPU µs':>10}{'ratio':>10}{'p50 ms':>10}")
        for part in (
            time_features,
            time_stdio,
            time_large_catalog,
            weigh_listeners,
            overload_slow_worker,
        ):
            part(bench)
    return True


if __name__ == "__main__":
    run_program(main)
