"""The 1.x Python SDK."""

import asyncio

import httpx
from journey import HEADERS, URL, confirm, shop
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client


async def main():
    async with (
        httpx.AsyncClient(headers=HEADERS, timeout=60, trust_env=False) as http,
        streamable_http_client(URL, http_client=http) as (read, write, _),
        ClientSession(read, write, elicitation_callback=confirm) as session,
    ):
        await shop(session, (await session.initialize()).protocolVersion)


asyncio.run(main())
