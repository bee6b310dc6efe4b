"""Cloakroom and its peers, each started with what it needs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import builds, chart, servers
from .process import Command, Process, Rig
from .servers import Product, Server, address, listens, redis_url

PEERS = ("rmcp", "rmcp_tuned", "typescript", "python", "floor")
REDIS_KINDS = ("plain", "chart", "replica")
# The floor keeps no baskets, so it gets a request of the same size and no checks.
FLOOR_ARGUMENTS = json.dumps({"basket_id": "x" * 117, "sku": "ABC", "key": "${unique}"})


@dataclass
class Contender:
    fronts: list[Server]
    behind: dict[str, Process]
    scenario: Sequence[str] = ("--scenario", "add")
    takes_tokens: bool = True


@dataclass
class Programs:
    product: Path
    rust_peers: Path | None
    sdks: dict[str, Path]

    @staticmethod
    def prepare(peers: Sequence[str], product: Path | None, rust_peers: Path | None) -> "Programs":
        sdks = {
            name: builds.installed_peer(name) for name in peers if name in ("typescript", "python")
        }
        if not rust_peers and len(sdks) < len(peers):
            rust_peers = builds.rust_peers()
        return Programs(product or builds.product(), rust_peers, sdks)


def start(
    name: str, count: int, redis_kind: str, rig: Rig, product: Product, programs: Programs
) -> Contender:
    """`count` servers of one kind, with a Redis and a worker of their own."""
    fronts: list[Server] = []
    behind: dict[str, Process] = {}
    if name != "floor":
        flags = chart.redis_flags() if redis_kind == "chart" else []
        redis = servers.redis(rig, durable=False, flags=flags)
        behind["redis"] = redis.process
        if redis_kind == "replica":
            behind["replica"] = servers.replica(rig, redis).process
    if name in ("cloakroom", "rmcp", "rmcp_tuned"):
        shop = product.worker("shop")
        behind["worker"] = shop.process

    for index in range(count):
        label = f"{name}-{index}"
        if name == "cloakroom":
            audit = rig.directory / f"{label}.audit"
            fronts.append(product.frontend(label, redis.port, {"shop": [shop.port]}, audit=audit))
            continue
        port = rig.port()
        environment = {}
        command: Command
        if name == "floor":
            command = [f"{programs.rust_peers}/floor-tuned", address(port)]
        elif name == "typescript":
            script = builds.PEERS / "typescript/server.cjs"
            command = [builds.TOOLS / "node/bin/node", script, port, redis_url(redis.port)]
            modules = str(programs.sdks[name] / "node_modules")
            environment = {"NODE_ENV": "production", "NODE_PATH": modules}
        elif name == "python":
            script = builds.PEERS / "python/server.py"
            command = [programs.sdks[name] / "bin/python", script, port, redis_url(redis.port)]
        else:
            variant = "tuned" if name == "rmcp_tuned" else "default"
            command = [
                *(f"{programs.rust_peers}/rmcp_peer-{variant}", address(port)),
                *(redis_url(redis.port), address(shop.port), product.key, servers.AUDIENCE),
            ]
        fronts.append(Server(rig.start(label, command, partial(listens, port), environment), port))

    if name == "floor":
        return Contender(fronts, behind, ("--tool", "add_item", "--args", FLOOR_ARGUMENTS))
    return Contender(fronts, behind)
