"""FastMCP's proxy, with one upstream session for all calls and no authentication.

Usage: python fastmcp_proxy.py PORT UPSTREAM_URL UPSTREAM_TOKEN
"""

import sys

import uvicorn
import uvloop
from fastmcp.client.transports import StreamableHttpTransport
from fastmcp.server.providers.proxy import FastMCPProxy, ProxyClient


async def main(port: str, url: str, token: str) -> None:
    transport = StreamableHttpTransport(url, headers={"Authorization": f"Bearer {token}"})
    # Held open, since the client ends its session whenever no call is using it.
    async with ProxyClient(transport, mode="auto", forward_incoming_headers=False) as client:
        proxy = FastMCPProxy(client_factory=lambda: client, name="fastmcp-peer")
        app = proxy.http_app(json_response=True, stateless_http=True)
        config = uvicorn.Config(app, "127.0.0.1", int(port), http="httptools", log_level="warning")
        await uvicorn.Server(config).serve()


uvloop.run(main(*sys.argv[1:]))
