"""Samples what each process holds, and says whether it stays flat."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from .process import Process, RigError
from .servers import Frontend, get

TASKS_METRIC = "tokio_alive_tasks"
# Growth is allowed up to a tenth, plus this much.
SLACK = {"RSS KiB": 2048, "descriptors": 16, "threads": 2, "tasks": 32}


class Usage:
    def __init__(self, frontends: Iterable[Frontend], others: Iterable[Process]) -> None:
        self._frontends = list(frontends)
        self._processes = [*(frontend.process for frontend in self._frontends), *others]
        self._samples: dict[tuple[str, str], list[float]] = defaultdict(list)

    def sample(self) -> None:
        for process in self._processes:
            self._samples[process.name, "RSS KiB"].append(process.status("VmRSS"))
            self._samples[process.name, "descriptors"].append(process.descriptors())
            self._samples[process.name, "threads"].append(process.status("Threads"))
        for frontend in self._frontends:
            self._samples[frontend.process.name, "tasks"].append(_tasks(frontend))

    def levels(self) -> dict[tuple[str, str], tuple[float, float]]:
        """The medians of the second quarter and of the last. In the first, caches fill."""
        levels = {}
        for series, samples in sorted(self._samples.items()):
            quarter = len(samples) // 4
            if quarter == 0:
                raise RigError("the soak was too short to judge")
            levels[series] = median(samples[quarter : 2 * quarter]), median(samples[-quarter:])
        return levels

    def problems(self) -> list[str]:
        return [
            f"{name}: {what} grew from {early:.0f} to {late:.0f}."
            for (name, what), (early, late) in self.levels().items()
            if late > early * 1.1 + SLACK[what]
        ]


def _tasks(frontend: Frontend) -> float:
    lines = (get(frontend.admin_port, "/metrics") or "").splitlines()
    values = [float(line.split()[-1]) for line in lines if line.startswith(TASKS_METRIC)]
    if not values:
        raise RigError(f"{frontend.process.name} does not report {TASKS_METRIC}")
    return sum(values)
