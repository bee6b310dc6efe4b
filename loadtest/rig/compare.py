"""Measures Cloakroom and its peers in turn, over several rounds. See docs/performance.md."""

import argparse
import itertools
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from . import contenders
from .contenders import PEERS, REDIS_KINDS, Programs
from .measure import Figures, measure
from .process import Rig, positive, run_program
from .servers import Json, Product

BASELINE = "baseline"
COLUMNS = {
    "server_cpu_us": "server µs",
    "worker_cpu_us": "worker µs",
    "redis_cpu_us": "Redis µs",
    "replica_cpu_us": "replica µs",
    "tester_cpu_us": "tester µs",
    "calls_per_second": "ok/s",
    "failed_per_second": "failed/s",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
    "rss_mib": "RSS MiB",
}
SENTENCES = {
    "ratios_by_round": "times Cloakroom's CPU per call",
    "cpu_over_one_by_round": "times the CPU per call of one",
    "rate_over_peak_by_round": "of the peak rate succeeded",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "loadtest/compare",
        description=__doc__,
        epilog="Flags after -- go to cloakroom-loadtest, such as -- --scenario shop --http2.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="with no names, Cloakroom alone")
    add("--connections", type=positive, default=64, help="for each server")
    add(
        "--redis",
        choices=REDIS_KINDS,
        default="plain",
        help="for every server: one that does not persist, one with the Helm chart's settings, "
        "or a plain one with a replica",
    )
    add("--frontends", type=positive, default=1, help="also measure this many of each, together")
    add("--rounds", type=positive, default=5, help="each figure is the median over these")
    add("--duration", type=positive, default=5, help="seconds of each measurement")
    add("--warmup", type=positive, default=3, help="seconds of load before it")
    add("--load", type=positive, nargs="+", default=[], help="also offer these percentages of peak")
    add("--overload-connections", type=positive, default=4096, help="for a --load above 100")
    add("--binaries", type=Path, help="a folder with cloakroom and cloakroom-loadtest, prebuilt")
    add("--baseline", type=Path, help="a folder with another build, to measure as a peer")
    add("--peer-binaries", type=Path, help="a folder with the Rust peers from an earlier run")
    add("--json", action="store_true", help="print JSON, with every round's figures")
    own, extra = sys.argv[1:], list[str]()
    if "--" in own:
        own, extra = own[: own.index("--")], own[own.index("--") + 1 :]
    options = parser.parse_args(own, argparse.Namespace(extra=extra))
    options.peers = [*options.peers, *([BASELINE] if options.baseline else [])]
    return options


def row_of(name: str, count: int) -> str:
    return name if count == 1 else f"{count} of {name}"


def turn(
    name: str, count: int, options: argparse.Namespace, programs: Programs
) -> Iterator[tuple[str, Figures]]:
    """The rows of `count` servers of one kind in one round, from processes started for them."""
    row = row_of(name, count)
    with Rig.open() as rig:
        is_baseline = name == BASELINE
        product = Product(rig, options.baseline if is_baseline else programs.product)
        kind = "cloakroom" if is_baseline else name
        contender = contenders.start(kind, count, options.redis, rig, product, programs)

        def load(seconds: int, connections: int, *flags: str) -> Figures:
            # Whatever the count, each server gets the same connections, callers and calls.
            users = ["--connections", str(connections * count), "--sticky"]
            given = any(flag.partition("=")[0] == "--principals" for flag in options.extra)
            if connections != options.connections and not given:
                users += ["--principals", str(options.connections * count)]
            return measure(product, contender, seconds * count, [*users, *flags], options.extra)

        load(options.warmup, options.connections)
        peak = load(options.duration, options.connections)
        yield row, peak
        for percent in options.load:
            rate = ("--rate", str(peak["calls_per_second"] * percent / 100))
            # A server sees overload only from more connections than it can keep busy.
            connections = options.overload_connections if percent > 100 else options.connections
            figures = load(options.duration, connections, *rate, "--max-errors", "100%")
            yield f"{row} at {percent}%", figures


def summarise(rounds: dict[str, list[Figures]], options: argparse.Namespace) -> Json:
    def ratios(row: str, base: str = "cloakroom", figure: str = "server_cpu_us") -> list[float]:
        pairs = zip(rounds[row], rounds[base], strict=True)
        return [over[figure] / under[figure] for over, under in pairs]

    names = ["cloakroom", *options.peers]
    several = names if options.frontends > 1 else []
    offered = [(f"{name} at {percent}%", name) for name in names for percent in options.load]
    settings = ("connections", "redis", "frontends", "rounds", "duration", "extra")
    return {
        **{f"ratio_vs_{peer}": median(ratios(peer)) for peer in options.peers},
        "ratios_by_round": {peer: ratios(peer) for peer in options.peers},
        "cpu_over_one_by_round": {
            row_of(name, options.frontends): ratios(row_of(name, options.frontends), name)
            for name in several
        },
        "rate_over_peak_by_round": {
            row: ratios(row, peak, "calls_per_second") for row, peak in offered
        },
        "medians": {
            row: {figure: median(each[figure] for each in taken) for figure in taken[0]}
            for row, taken in rounds.items()
        },
        "by_round": rounds,
        "settings": {name: getattr(options, name) for name in settings},
        "cores": len(os.sched_getaffinity(0)),
    }


def print_table(summary: Json) -> None:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.{(value < 10) + (value < 100)}f}"

    columns = [column for column in COLUMNS if column in summary["medians"]["cloakroom"]]
    print(f"CPU per successful call. Medians of the rounds. Redis: {summary['settings']['redis']}.")
    print(f"\n{'':24}", *(f"{COLUMNS[column]:>10}" for column in columns))
    for row, figures in summary["medians"].items():
        print(f"{row:24}", *(f"{cell(figures.get(column)):>10}" for column in columns))
    print()
    for field, sentence in SENTENCES.items():
        for row, ratios in summary[field].items():
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(f"{row}: {median(ratios):.2f} {sentence} ({spread})")


def main() -> bool:
    options = parse_options()
    peers = [name for name in options.peers if name != BASELINE]
    programs = Programs.prepare(peers, options.binaries, options.peer_binaries)
    names = list(dict.fromkeys(["cloakroom", *options.peers]))
    counts = sorted({1, options.frontends})
    rounds: dict[str, list[Figures]] = defaultdict(list)
    for number in range(options.rounds):
        # Each round starts one further on, so that no contender always follows the same one.
        first = number % len(names)
        for name, count in itertools.product(names[first:] + names[:first], counts):
            for row, figures in turn(name, count, options, programs):
                rounds[row].append(figures)
                cost = f"{figures['server_cpu_us']:.1f} µs"
                print(f"round {number + 1}: {row}: {cost}", file=sys.stderr)
    summary = summarise(rounds, options)
    if options.json:
        print(json.dumps(summary, indent=2))
    else:
        print_table(summary)
    return True


if __name__ == "__main__":
    run_program(main)
