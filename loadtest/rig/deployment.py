"""What tests/chaos disturbs. Each ~ is a link that it controls.

nginx ~ 3 frontends ~ Redis
                    ~ 2 basket workers ~ payments, with its ledger in a file
                                       - catalog
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from . import servers
from .link import Link
from .process import Rig
from .servers import Frontend, Product, Server, address


@dataclass
class Deployment:
    nginx: Server
    # Each with its link from nginx.
    frontends: list[tuple[Frontend, Link]]
    workers: dict[str, list[Server]]
    redis: Server
    links: dict[str, list[Link]]


@asynccontextmanager
async def deploy(rig: Rig, product: Product, *, audited: bool) -> AsyncIterator[Deployment]:
    async with AsyncExitStack() as cleanup:
        links: dict[str, list[Link]] = {}

        async def link(kind: str, to: Server) -> Link:
            made = Link(f"link {len(links.setdefault(kind, []))} to {kind}", to.port)
            await made.listen(rig.port())
            cleanup.push_async_callback(made.close)
            links[kind].append(made)
            return made

        redis = servers.redis(rig, durable=True)
        catalog = product.worker("catalog", "--only", "catalog")
        ledger = f"sqlite:{rig.directory}/ledger.db?mode=rwc"
        payments = product.worker("payments", "--only", "payments", "--database", ledger)
        to_payments = await link("payments", payments)
        peers = ("--catalog", address(catalog.port), "--payments", address(to_payments.port))
        baskets = [product.worker(f"basket-{n}", "--only", "basket", *peers) for n in range(2)]
        workers = {
            "basket": [(await link("basket", basket)).port for basket in baskets],
            "payments": [payments.port],
        }

        frontends = []
        for n in range(3):
            store = (await link("redis", redis)).port
            audit = rig.directory / f"frontend-{n}.audit" if audited else Path(os.devnull)
            # In a thread, because the frontend needs its links to run before it is ready.
            frontend = await asyncio.to_thread(
                product.frontend, f"frontend-{n}", store, workers, audit=audit
            )
            frontends.append((frontend, await link("frontend", frontend)))
        nginx = servers.nginx(rig, [entrance.port for _, entrance in frontends])
        by_kind = {"basket": baskets, "catalog": [catalog], "payments": [payments]}
        yield Deployment(nginx, frontends, by_kind, redis, links)
