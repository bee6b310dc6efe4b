"""The processes that loadtest/features times, and what it times on them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from uuid import uuid4

from . import builds, servers
from .client import Client
from .process import Rig
from .servers import Frontend, Json, Product, address, listens

SAMPLES = builds.REPOSITORY / "loadtest/samples"
# Out of reach, since each large result is kept for `read_output`.
LIMITS = {"principal_bytes": 1 << 40}


@dataclass
class Use:
    """One use of a feature, and the process whose CPU counts."""

    pid: int
    call: Callable[[], object]
    most_calls: int = sys.maxsize


@dataclass
class Row:
    """`prepare` runs only if the row is wanted. `in_baseline` does the same for the other build."""

    name: str
    prepare: Callable[[], Use]
    in_baseline: Callable[[], Use] | None = None


class Bench:
    def __init__(self, rig: Rig, binaries: Path, baseline: Path | None) -> None:
        self.rig, self.product, self._baseline = rig, Product(rig, binaries), baseline
        self.redis = servers.redis(rig, durable=False)
        self.shop = {"name": "shop", "addresses": [address(self.product.worker("shop").port)]}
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
        self.front = self.frontend("frontend")

    def frontend(
        self, name: str, more_workers: Sequence[Json] = (), **settings: object
    ) -> Frontend:
        shared = {
            "workers": [self.shop, self.samples, *more_workers],
            "sandbox": {"addresses": [address(self.sandbox.port)]},
            "limits": LIMITS,
        }
        audit = self.rig.directory / f"{name}.audit"
        return self.product.frontend(
            name, self.redis.port, {}, audit=audit, settings=shared | settings
        )

    @cached_property
    def baseline(self) -> Frontend | None:
        """The other build, with a Redis of its own and only what every release can serve."""
        if not self._baseline:
            return None
        return self.product.frontend(
            "baseline",
            servers.redis(self.rig, durable=False).port,
            {},
            audit=self.rig.directory / "baseline.audit",
            settings={"workers": [self.samples], "limits": LIMITS},
            build=self._baseline,
        )

    def caller(self, front: Frontend) -> Client:
        """A new principal, so that no row meets another's taint, grants or stored results."""
        return Client(front.port, self.product.token(uuid4().hex[:8]))

    def use(self, front: Frontend, calling: Callable[[Client], Callable[[], object]]) -> Use:
        return Use(front.process.child.pid, calling(self.caller(front)))
