"""One contender under one load, as a row of figures."""

import resource
from collections.abc import Sequence

from .contenders import Contender
from .process import PATIENCE_SECONDS, Command, RigError
from .servers import Product, report_of

Figures = dict[str, float]

SCENARIO_FLAGS = ("--scenario", "--tool", "--file")


def measure(
    product: Product, contender: Contender, seconds: float, flags: Command, extra: Sequence[str]
) -> Figures:
    """CPU is read before the load tester starts and after it ends, so no work is left out."""
    chosen = any(flag.partition("=")[0] in SCENARIO_FLAGS for flag in extra)
    scenario = () if chosen else contender.scenario
    timing = ("--warmup", "0s", "--duration", f"{round(seconds * 1000)}ms", "--retry-for", "0s")

    before = _cpu_seconds(contender)
    ports = [front.port for front in contender.fronts]
    tester = product.load(
        ports, [*scenario, *timing, *flags, *extra], tokens=contender.takes_tokens
    )
    report = report_of(tester, seconds + PATIENCE_SECONDS)
    after = _cpu_seconds(contender)
    if not report["passed"]:
        details = {"errors": report["errors"], "violations": report["checks"]["violations"]}
        raise RigError(f"{contender.fronts[0].process.name}: {report['problems']} {details}")

    calls = report["succeeded"]
    return {
        **{f"{role}_cpu_us": (after[role] - before[role]) * 1e6 / calls for role in after},
        "calls_per_second": report["calls_per_second"],
        "failed_per_second": report["failed"] / report["seconds"],
        "p50_ms": report["latency_ms"]["p50"],
        "p99_ms": report["latency_ms"]["p99"],
        "rss_mib": max(front.process.status("VmHWM") for front in contender.fronts) / 1024,
    }


def _cpu_seconds(contender: Contender) -> dict[str, float]:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "server": sum(front.process.cpu_seconds() for front in contender.fronts),
        **{role: process.cpu_seconds() for role, process in contender.behind.items()},
        "tester": ended.ru_utime + ended.ru_stime,
    }
