"""The basket tools on the official Python SDK, with Redis and no worker or authentication.

Usage: python server.py PORT REDIS_URL
"""

import json
import sys
import uuid
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult, TextContent
from redis.asyncio import BlockingConnectionPool, Redis

BASKET_SECONDS = 24 * 3600

port, url = sys.argv[1:]
redis = Redis(connection_pool=BlockingConnectionPool.from_url(url, max_connections=1024))
add_script = redis.register_script((Path(__file__).parent.parent / "basket.lua").read_text())
server = MCPServer("python-peer", log_level="WARNING")


def result(data: dict[str, object]) -> CallToolResult:
    text = TextContent(type="text", text=json.dumps(data))
    return CallToolResult(content=[text], structured_content=data)


@server.tool()
async def create_basket() -> CallToolResult:
    basket_id = uuid.uuid4().hex
    await redis.hset(f"basket:{basket_id}", "", "0")
    await redis.expire(f"basket:{basket_id}", BASKET_SECONDS)
    return result({"basket_id": basket_id})


@server.tool()
async def add_item(context: Context, basket_id: str, sku: str, quantity: int = 1) -> CallToolResult:
    key = dict(context.request_context.meta or {})["cloakroom/idempotencyKey"]
    count = await add_script([f"basket:{basket_id}", f"record:{basket_id}:{key}"], [sku, quantity])
    if count is None:
        raise ValueError("no such basket")
    return result({"basket_id": basket_id, "view": {"item_count": count}})


@server.tool()
async def view_basket(basket_id: str) -> CallToolResult:
    quantities = await redis.hvals(f"basket:{basket_id}")
    return result({"view": {"item_count": sum(map(int, quantities))}})


uvicorn.run(
    server.streamable_http_app(json_response=True, stateless_http=True),
    host="127.0.0.1",
    port=int(port),
    loop="uvloop",
    http="httptools",
    log_level="warning",
)
