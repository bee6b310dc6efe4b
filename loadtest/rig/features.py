"""Times each feature, one call at a time, beside a plain add_item. See docs/performance.md."""

import argparse
import ctypes
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import chain, cycle
from pathlib import Path
from statistics import median

from . import builds
from .bench import Bench, Row, Use
from .capacity import overload_slow_worker, weigh_listeners
from .gates import gate_rows
from .process import Rig, RigError, run_program
from .sizes import grpc_rows, json_rows
from .workloads import adding, plain_rows

CATALOG = builds.REPOSITORY / "tests/catalog"
ELSEWHERE = "loadtest/console times the console's pages, and loadtest/search times search."
# Two builds take this many turns each, so that both meet the same noise.
TURNS = 5


def cpu_us(pid: int) -> float:
    """From the process's clock, which counts nanoseconds and includes threads that have ended."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise RigError(f"process {pid} has ended")
    return time.clock_gettime_ns(clock.value) / 1e3


def repeat(use: Use, seconds: float) -> tuple[float, float]:
    """The CPU µs of one call and the median milliseconds, after one call that is not counted."""
    latencies: list[float] = []
    use.call()
    before, end = cpu_us(use.pid), time.monotonic() + seconds
    while not latencies or (time.monotonic() < end and len(latencies) < use.most_calls - 1):
        began = time.monotonic()
        result = use.call()
        latencies.append(time.monotonic() - began)
        if isinstance(result, dict) and "inputRequests" in result:
            raise RigError("a call was held for approval, and would be timed as if it had run")
    return (cpu_us(use.pid) - before) / len(latencies), median(latencies) * 1e3


@dataclass
class Table:
    """Prints each row as it is timed. A ratio is to the first."""

    seconds: float
    unit: float = 0

    def time(self, row: Row) -> None:
        use, beside = row.prepare(), ""
        if row.in_baseline:
            other, seconds = row.in_baseline(), self.seconds / TURNS
            turns = [(repeat(use, seconds), repeat(other, seconds)) for _ in range(TURNS)]
            cost, latency = (median(ours[index] for ours, _ in turns) for index in (0, 1))
            ratios = [ours[0] / theirs[0] for ours, theirs in turns]
            beside = f"{median(theirs[0] for _, theirs in turns):13.0f}"
            beside += f"  {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        else:
            cost, latency = repeat(use, self.seconds)
        self.unit = self.unit or cost
        print(
            f"{row.name:44}{cost:10.0f}{cost / self.unit:10.1f}{latency:10.2f}{beside}", flush=True
        )


def time_large_catalog(bench: Bench, table: Table) -> None:
    folder = bench.rig.directory / "company"
    folder.mkdir()
    generated = subprocess.check_output([sys.executable, CATALOG / "generate.py"])
    (folder / "company.proto").write_bytes(generated)
    company = bench.samples | {"name": "company", "descriptors": str(folder)}

    began = time.monotonic()
    plain = bench.frontend("small")
    small = time.monotonic() - began
    front = bench.frontend("large", [company])
    large = time.monotonic() - began - small
    pid, client = front.process.child.pid, bench.caller(front)
    # Again, so that the next row has a baseline from the same minute.
    table.time(Row("add_item", lambda: bench.use(plain, adding)))
    table.time(Row("add_item, among 2,500 tools", lambda: Use(pid, adding(client))))

    rows = (CATALOG / "queries.tsv").read_text().splitlines()
    queries = cycle(row.split("\t")[0] for row in rows if not row.startswith("#"))

    def search() -> None:
        client.call("search_tools", {"query": next(queries)})

    began = time.monotonic()
    search()
    first = time.monotonic() - began
    table.time(Row("search_tools, among 2,500 tools", lambda: Use(pid, search)))
    print(f"\nReady after {small:.2f} s; with 2,500 tools compiled from source, {large:.2f} s.")
    print(f"The first search, which builds the index, took {first * 1e3:.0f} ms.")
    print(f"RSS with 2,500 tools: {front.process.status('VmRSS') / 1024:.0f} MiB.")


def main() -> bool:
    parser = argparse.ArgumentParser("loadtest/features", description=__doc__, epilog=ELSEWHERE)
    add = parser.add_argument
    add("--seconds", type=float, default=1, help="for each feature (default: 1)")
    add("--binaries", type=Path, help="a folder with cloakroom and cloakroom-loadtest, prebuilt")
    add("--baseline", type=Path, help="a folder with another build, to time beside the gRPC rows")
    add(
        "--only",
        nargs="+",
        metavar="WORD",
        help="only rows whose name has one of these, and no large catalog, listeners or overload",
    )
    options = parser.parse_args()
    with Rig.open() as rig:
        bench = Bench(rig, options.binaries or builds.product(), options.baseline)
        table, beside = Table(options.seconds), "  baseline µs  over baseline (range)"
        print(f"{'':44}{'CPU µs':>10}{'ratio':>10}{'p50 ms':>10}{beside if bench.baseline else ''}")
        table.time(Row("add_item", lambda: bench.use(bench.front, adding)))
        for row in chain(plain_rows(bench), grpc_rows(bench), json_rows(bench), gate_rows(bench)):
            if any(word.lower() in row.name.lower() for word in options.only or [""]):
                table.time(row)
        if not options.only:
            time_large_catalog(bench, table)
            weigh_listeners(bench)
            overload_slow_worker(bench)
            print(ELSEWHERE)
    return True


if __name__ == "__main__":
    run_program(main)
