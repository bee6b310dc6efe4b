"""Other gateways in front of an MCP server, each as one process and tuned as its docs advise."""

import http.client
import json
import secrets
from collections.abc import Callable
from functools import partial

from . import builds
from .process import LOOPBACK, PATIENCE_SECONDS, Rig, RigError
from .servers import Json, Server, get, listens

# From "Disable unused features" in ContextForge's tuning guide, and its remaining middleware.
CONTEXTFORGE_OFF = """
    AUTH_REQUIRED CLIENT_DISCONNECT_MIDDLEWARE_ENABLED COMPRESSION_ENABLED CORRELATION_ID_ENABLED
    CSRF_ENABLED DB_METRICS_RECORDING_ENABLED DCR_ENABLED HEADER_SIZE_VALIDATION_ENABLED
    LLMCHAT_ENABLED MCPGATEWAY_A2A_ENABLED MCPGATEWAY_CATALOG_ENABLED
    MCPGATEWAY_ELICITATION_ENABLED MCPGATEWAY_PERFORMANCE_NET_CONNECTIONS_ENABLED
    MCPGATEWAY_TOOL_CANCELLATION_ENABLED METRICS_AGGREGATION_ENABLED METRICS_CLEANUP_ENABLED
    METRICS_ROLLUP_ENABLED OAUTH_DISCOVERY_ENABLED PERFORMANCE_TRACKING_ENABLED
    RATE_LIMITING_ENABLED SECURITY_HEADERS_ENABLED SSE_KEEPALIVE_ENABLED STRUCTURED_LOGGING_ENABLED
    TOKEN_USAGE_LOGGING_ENABLED LEGACY_API_ENABLED ENABLE_METRICS EMAIL_AUTH_ENABLED
"""
CONTEXTFORGE_SECRETS = ("JWT_SECRET_KEY", "AUTH_ENCRYPTION_SECRET")


def fastmcp(rig: Rig, url: str, token: str, tool: str) -> tuple[Server, str]:
    port, python = rig.port(), builds.installed_peer("fastmcp") / "bin/python"
    command = (python, builds.PEERS / "python/fastmcp_proxy.py", port, url, token)
    environment = {"FASTMCP_LOG_LEVEL": "ERROR", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    return Server(rig.start("fastmcp", command, partial(listens, port), environment), port), tool


def contextforge(rig: Rig, url: str, token: str, tool: str) -> tuple[Server, str]:
    port, uvicorn = rig.port(), builds.installed_peer("contextforge") / "bin/uvicorn"
    command = (
        *(uvicorn, "mcpgateway.main:app", "--host", LOOPBACK, "--port", port),
        *("--loop", "uvloop", "--http", "httptools", "--log-level", "error", "--no-access-log"),
    )
    environment = {
        **dict.fromkeys(CONTEXTFORGE_OFF.split(), "false"),
        **{name: secrets.token_urlsafe(48) for name in CONTEXTFORGE_SECRETS},
        "HOST": LOOPBACK,
        "PORT": str(port),
        "DATABASE_URL": f"sqlite:///{rig.directory}/contextforge.db",
        "CACHE_TYPE": "memory",
        "LOG_LEVEL": "ERROR",
        "JSON_RESPONSE_ENABLED": "true",
        # It reuses an upstream session only within a client's session.
        "USE_STATEFUL_SESSIONS": "true",
        # So that the upstream can be registered.
        "ALLOW_UNAUTHENTICATED_ADMIN": "true",
        "SSRF_ALLOW_LOCALHOST": "true",
    }
    process = rig.start("contextforge", command, lambda: bool(get(port, "/health")), environment)
    login = {"auth_type": "bearer", "auth_token": token}
    _post(port, "/v1/gateways", {"name": "up", "url": url, "transport": "STREAMABLEHTTP", **login})
    return Server(process, port), f"up-{tool.replace('_', '-')}"


def _post(port: int, path: str, body: Json) -> None:
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=PATIENCE_SECONDS)
    connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
    if (response := connection.getresponse()).status != 200:
        raise RigError(f"POST {path} gave {response.status}: {response.read(500)!r}")


# Each takes the upstream's URL, a token for it and a tool, and gives its own name for that tool.
GATEWAYS: dict[str, Callable[[Rig, str, str, str], tuple[Server, str]]] = {
    "fastmcp": fastmcp,
    "contextforge": contextforge,
}
