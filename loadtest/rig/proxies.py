"""Measures the CPU of a call that is passed to an MCP server or a REST service, beside others'."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median

from . import builds, servers
from .contenders import Contender
from .gateways import GATEWAYS
from .measure import Figures, measure
from .options import parser_of_rounds
from .process import Rig, positive, run_program
from .servers import Json, Product, Server, address, mcp_url

MOST_TIMES_NGINX = 2.5
LEAST_TIMES_CLOAKROOM = 20
WARMUP_SECONDS = 0.5
SEARCH, QUERY = "search_products", {"query": "mug"}
NOTE = {"id": 7, "title": "Shopping", "text": "Milk, bread and a dozen eggs."}
MCP_READ = "MCP, a READ"
# Each of Cloakroom's rows, and nginx in front of the same server.
BESIDE_NGINX = {
    MCP_READ: "MCP, nginx",
    "REST, a READ": "REST, nginx",
    "REST, an ACTION": "REST, nginx",
}


def rest_service(rig: Rig) -> Server:
    """An nginx that gives every request the same note.

    The load tester speaks only MCP, so a request with an MCP method gets the note as a result.
    """
    tools = {"capabilities": {"tools": {}}, "tools": [{"name": "get_note"}]}
    results = {
        "server/discover": tools,
        "tools/list": tools,
        "tools/call": {"structuredContent": NOTE},
    }
    answers = "".join(
        f"{method} '{json.dumps({'jsonrpc': '2.0', 'id': 1, 'result': result})}';"
        for method, result in results.items()
    )
    choice = f"map $http_mcp_method $answer {{ default '{json.dumps(NOTE)}'; {answers} }}"
    reply = "default_type application/json; return 200 $answer;"
    return servers.nginx_with(rig, "service", choice, reply)


def rest_worker(rig: Rig, service: Server) -> Json:
    sku = {"name": "sku", "in": "query", "schema": {"type": "string"}}
    operations = {
        method: {"operationId": f"{method}_note", "parameters": [sku], "responses": {"200": {}}}
        for method in ("get", "post")
    }
    document = rig.directory / "openapi.json"
    document.write_text(json.dumps({"openapi": "3.1.0", "paths": {"/note": operations}}))
    return {
        "name": "rest",
        "openapi": {"document": str(document), "url": f"http://{address(service.port)}"},
        "tools": {"get_note": {"effect": "read"}, "post_note": {"approval": "never"}},
    }


def calling(server: Server, tool: str, arguments: Json) -> Contender:
    return Contender([server], {}, ("--tool", tool, "--args", json.dumps(arguments)))


def contenders(rig: Rig, product: Product, peers: list[str]) -> dict[str, Contender]:
    """The MCP server is a second frontend, with the shop and another Redis behind it."""
    redis, upstream_redis = (servers.redis(rig, durable=False) for _ in range(2))
    shop, audit = {"shop": [product.worker("shop").port]}, Path(os.devnull)
    upstream = product.frontend("upstream", upstream_redis.port, shop, audit=audit)
    url, token, service = mcp_url(upstream.port), product.token("gateway"), rest_service(rig)
    mcp = {
        "name": "mcp",
        "mcp": {"url": url},
        "metadata": {"authorization": f"Bearer {token}"},
        "tools": {SEARCH: {"effect": "read"}},
    }
    workers = [mcp, rest_worker(rig, service)]
    front = product.frontend("front", redis.port, {}, audit=audit, more_workers=workers)

    def through_cloakroom(tool: str, arguments: Json) -> Contender:
        return replace(calling(front, tool, arguments), behind={"redis": redis.process})

    def through_peer(name: str) -> Contender:
        return replace(calling(*GATEWAYS[name](rig, url, token, SEARCH), QUERY), takes_tokens=False)

    sku, unique = {"sku": "ABC"}, {"sku": "${unique}", "idempotency_key": "${unique}"}
    return {
        "MCP, nginx": calling(servers.nginx(rig, [upstream.port], "nginx-mcp"), SEARCH, QUERY),
        MCP_READ: through_cloakroom(SEARCH, QUERY),
        **{f"MCP, {name}": through_peer(name) for name in peers},
        "REST, nginx": calling(servers.nginx(rig, [service.port], "nginx-rest"), "get_note", sku),
        "REST, a READ": through_cloakroom("get_note", sku),
        "REST, an ACTION": through_cloakroom("post_note", unique),
    }


def report(rounds: list[dict[str, Figures]], peers: list[str]) -> bool:
    """Returns whether every target is met."""

    def ratio(row: str, base: str) -> float:
        ratios = [each[row]["server_cpu_us"] / each[base]["server_cpu_us"] for each in rounds]
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        print(f"{row}: {median(ratios):.1f} times the CPU of {base} ({spread})")
        return median(ratios)

    print("CPU per successful call. Medians of the rounds.\n")
    columns = {"server_cpu_us": "proxy µs", "redis_cpu_us": "Redis µs", "calls_per_second": "ok/s"}
    print(f"{'':20}", *(f"{title:>10}" for title in columns.values()))
    for row, figures in rounds[0].items():
        cells = (
            f"{median(each[row][column] for each in rounds):.1f}" if column in figures else "-"
            for column in columns
        )
        print(f"{row:20}", *(f"{cell:>10}" for cell in cells))
    print(f"\nThe target is at most {MOST_TIMES_NGINX}.")
    met = [ratio(row, nginx) <= MOST_TIMES_NGINX for row, nginx in BESIDE_NGINX.items()]
    if peers:
        print(f"\nThe target is at least {LEAST_TIMES_CLOAKROOM}.")
        met += [ratio(f"MCP, {name}", MCP_READ) >= LEAST_TIMES_CLOAKROOM for name in peers]
    return all(met)


def main() -> bool:
    parser = parser_of_rounds("loadtest/proxies", __doc__, seconds=2)
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=GATEWAYS,
        default=list(GATEWAYS),
        help="installed on demand; with no names, nginx alone",
    )
    parser.add_argument(
        "--peer-connections",
        type=positive,
        default=2,
        help="few keep a peer busy, and more cost it CPU for their sessions",
    )
    options = parser.parse_args()
    with Rig.open() as rig:
        product = Product(rig, (options.binaries or builds.product()).resolve())
        rows = contenders(rig, product, options.peers)

        def load(name: str, seconds: float) -> Figures:
            is_peer = name.removeprefix("MCP, ") in options.peers
            connections = options.peer_connections if is_peer else options.connections
            figures = measure(product, rows[name], seconds, ("-c", connections), ())
            print(f"{name}: {figures['server_cpu_us']:.1f} µs", file=sys.stderr)
            return figures

        for name in rows:
            load(name, WARMUP_SECONDS)
        rounds = [
            {name: load(name, options.seconds) for name in rows} for _ in range(options.rounds)
        ]
    return report(rounds, options.peers)


if __name__ == "__main__":
    run_program(main)
