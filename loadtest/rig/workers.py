"""Compares the CPU of the shop's handlers on the worker library and on bare tonic."""

import os
from functools import partial
from pathlib import Path
from statistics import median

from . import builds, servers
from .contenders import Contender
from .measure import measure
from .options import parser_of_rounds
from .process import Rig, run_program
from .servers import Product, Server, address, listens

MOST_TIMES_BARE = 1.15
WARMUP_SECONDS = 1


def main() -> bool:
    parser = parser_of_rounds("loadtest/workers", __doc__, seconds=2)
    parser.add_argument("--bare", type=Path, help="the shop's example bare_tonic, prebuilt")
    options = parser.parse_args()
    binaries, bare = options.binaries or builds.product(), options.bare or builds.bare_tonic()
    with Rig.open() as rig:
        product = Product(rig, binaries.resolve())
        redis, port = servers.redis(rig, durable=False), rig.port()
        process = rig.start("bare", (bare.resolve(), address(port)), partial(listens, port))

        def contender(name: str, worker: Server) -> Contender:
            # Bare tonic has no reflection.
            source = str(builds.REPOSITORY / "proto/shop/v1")
            shop = {"name": "shop", "addresses": [address(worker.port)], "descriptors": source}
            audit = Path(os.devnull)
            front = product.frontend(name, redis.port, {}, audit=audit, more_workers=[shop])
            return Contender([front], {"worker": worker.process})

        workers = {"library": product.worker("shop"), "bare": Server(process, port)}
        contenders = {name: contender(f"{name}-front", it) for name, it in workers.items()}

        def cpu_us(name: str, seconds: float) -> float:
            flags = ("--connections", options.connections)
            return measure(product, contenders[name], seconds, flags, ())["worker_cpu_us"]

        for name in contenders:
            cpu_us(name, WARMUP_SECONDS)
        ratios = []
        for number in range(options.rounds):
            order = sorted(contenders, reverse=number % 2 == 1)
            costs = {name: cpu_us(name, options.seconds) for name in order}
            ratios.append(costs["library"] / costs["bare"])
            print(f"library {costs['library']:.1f} µs, bare tonic {costs['bare']:.1f} µs")
    print(f"median ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    return median(ratios) <= MOST_TIMES_BARE


if __name__ == "__main__":
    run_program(main)
