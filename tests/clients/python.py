"""The current Python SDK."""

import asyncio

import httpx2
from journey import HEADERS, URL, confirm, shop
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main():
    async with (
        httpx2.AsyncClient(headers=HEADERS, timeout=60, trust_env=False) as http,
        Client(
            streamable_http_client(URL, http_client=http), elicitation_callback=confirm
        ) as client,
    ):
        await shop(client, client.protocol_version)


asyncio.run(main())
