"""Compares add_item's throughput with and without the wait for a replica, in alternating rounds."""

import os
from pathlib import Path
from statistics import median

from . import builds, servers
from .contenders import Contender
from .measure import measure
from .options import parser_of_rounds
from .process import Rig, run_program
from .servers import Product, redis_url

LEAST_RATIO = 0.7


def main() -> bool:
    options = parser_of_rounds("loadtest/durability", __doc__, seconds=3).parse_args()
    with Rig.open() as rig:
        product = Product(rig, (options.binaries or builds.product()).resolve())
        redis, shop = servers.redis(rig, durable=False), product.worker("shop")
        servers.replica(rig, redis)
        contenders = {}
        for durability in ("primary", "replica"):
            frontend = product.frontend(
                durability,
                redis.port,
                {"shop": [shop.port]},
                audit=Path(os.devnull),
                settings={"store": {"url": redis_url(redis.port), "durability": durability}},
            )
            contenders[durability] = Contender([frontend], {})

        flags, ratios = ("--connections", options.connections), []
        for number in range(options.rounds):
            rates = {
                name: measure(product, contenders[name], options.seconds, flags, ())[
                    "calls_per_second"
                ]
                for name in sorted(contenders, reverse=number % 2 == 1)
            }
            ratios.append(rates["replica"] / rates["primary"])
            print(f"primary {rates['primary']:.0f}/s, replica {rates['replica']:.0f}/s")
    print(f"median ratio {median(ratios):.2f}, at a load average of {os.getloadavg()[0]:.1f}")
    return median(ratios) >= LEAST_RATIO


if __name__ == "__main__":
    run_program(main)
