"""Redis, workers, frontends, nginx and the load tester, each started on a rig."""

import http.client
import json
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process import LOOPBACK, Command, Process, Rig, RigError

AUDIENCE = "http://127.0.0.1/mcp"
# On, and out of reach. The rmcp peer sends Redis the same numbers.
RATE_LIMIT = {"per_second": 1_000_000, "burst": 1_000_000}

Json = dict[str, Any]


@dataclass
class Server:
    process: Process
    port: int


@dataclass
class Frontend(Server):
    admin_port: int
    config: Path


def address(port: int) -> str:
    return f"{LOOPBACK}:{port}"


def mcp_url(port: int) -> str:
    return f"http://{address(port)}/mcp"


def redis_url(port: int) -> str:
    return f"redis://{address(port)}"


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def get(port: int, path: str) -> str | None:
    """The body of a 200, or else `None`."""
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=10)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def ask_redis(port: int, *words: str) -> str:
    command = ["redis-cli", "-h", LOOPBACK, "-p", str(port), *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=30, check=False).stdout


def redis(rig: Rig, *, durable: bool, flags: Command = ()) -> Server:
    """`flags` come last, so they win."""
    port = rig.port()
    command: Command = [
        *("redis-server", "--bind", LOOPBACK, "--port", port, "--dir", rig.directory),
        *("--save", "", "--appendonly", "yes" if durable else "no", "--appendfsync", "always"),
        *flags,
    ]
    return Server(rig.start("redis", command, lambda: "PONG" in ask_redis(port, "PING")), port)


def replica(rig: Rig, primary: Server) -> Server:
    """Returns once the primary counts it as online."""
    port = rig.port()
    # Otherwise the primary waits five seconds for more replicas to come.
    ask_redis(primary.port, "CONFIG", "SET", "repl-diskless-sync-delay", "0")
    command: Command = [
        *("redis-server", "--bind", LOOPBACK, "--port", port, "--dir", rig.directory),
        *("--save", "", "--replicaof", LOOPBACK, primary.port),
    ]

    def online() -> bool:
        return "state=online" in ask_redis(primary.port, "INFO", "replication")

    return Server(rig.start("redis-replica", command, online), port)


def nginx(rig: Rig, upstreams: Sequence[int], name: str = "nginx") -> Server:
    """Plain round robin. Its own timeouts are long, so that it never hides a late answer."""
    servers = "".join(f"server {address(upstream)} max_fails=0;" for upstream in upstreams)
    proxy = """
        proxy_pass http://frontends;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        proxy_set_header Host $http_host;"""
    return nginx_with(rig, name, f"upstream frontends {{ {servers} keepalive 128; }}", proxy)


def nginx_with(rig: Rig, name: str, http: str, location: str) -> Server:
    """`http` and `location` are directives for those blocks."""
    port, config = rig.port(), f"{name}.conf"
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (rig.directory / config).write_text(f"""
        daemon off; master_process off; pid {name}.pid; error_log stderr crit;
        events {{ worker_connections 8192; }}
        http {{
            access_log off; {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            {http}
            server {{ listen {address(port)}; location / {{ {location} }} }}
        }}""")
    # Debian's place for it, which is not on an ordinary user's PATH.
    command: Command = ["/usr/sbin/nginx", "-e", "stderr", "-c", config, "-p", rig.directory]
    return Server(rig.start(name, command, lambda: listens(port)), port)


class Product:
    """The commands of one build of Cloakroom, sharing one signing key."""

    def __init__(self, rig: Rig, binaries: Path) -> None:
        self._rig = rig
        self.cloakroom = binaries / "cloakroom"
        self._tester = binaries / "cloakroom-loadtest"
        self.key = rig.directory / "key.pem"
        self.key.write_bytes(subprocess.check_output([self.cloakroom, "keygen"]))

    def worker(self, name: str, *flags: str, command: str = "shop") -> Server:
        port = self._rig.port()
        words: Command = [self.cloakroom, command, "--listen", address(port), *flags]
        return Server(self._rig.start(name, words, lambda: listens(port)), port)

    def token(self, subject: str, *flags: str) -> str:
        command = [self.cloakroom, "token", "--config", self._config("token"), "--subject", subject]
        return subprocess.check_output([*map(str, command), *flags], text=True).strip()

    def frontend(
        self,
        name: str,
        store: int,
        workers: dict[str, list[int]],
        *,
        audit: Path,
        settings: Json | None = None,
        more_workers: Sequence[Json] = (),
        build: Path | None = None,
    ) -> Frontend:
        """Every setting that is not given here has its default. `build` is another's folder."""
        port, admin = self._rig.port(), self._rig.port()
        config = self._config(
            name,
            settings,
            listen=address(port),
            admin_listen=address(admin),
            store={"url": redis_url(store)},
            rate_limit=RATE_LIMIT,
            telemetry={"audit": str(audit)},
            workers=[
                *(
                    {"name": worker, "addresses": [address(port) for port in ports]}
                    for worker, ports in workers.items()
                ),
                *more_workers,
            ],
        )
        program = build / "cloakroom" if build else self.cloakroom
        command: Command = [program, "serve", "--config", config]
        process = self._rig.start(name, command, lambda: get(admin, "/readyz") is not None)
        return Frontend(process, port, admin, config)

    def load(self, ports: Sequence[int], flags: Command, *, tokens: bool = True) -> Process:
        """Returns once the load has begun."""
        name = f"tester-{len(self._rig.processes)}"
        urls = [mcp_url(port) for port in ports]
        minting: Command = ("--config", self._config("tester")) if tokens else ()
        command = [self._tester, *urls, "--json", *minting, *flags]
        log = self._rig.directory / f"{name}.log"
        return self._rig.start(name, command, lambda: "loading:" in log.read_text())

    def _config(self, name: str, overrides: Json | None = None, **settings: object) -> Path:
        file = self._rig.directory / f"{name}.yaml"
        shared = {"public_url": AUDIENCE, "keys": {"sign": str(self.key)}}
        file.write_text(json.dumps(shared | settings | (overrides or {})))
        return file


def operate(program: str | Path, config: Path, *words: str) -> subprocess.CompletedProcess[str]:
    """Runs an operator's command, which may fail."""
    command: list[str | Path] = [program, *words, "--config", config]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def report_of(tester: Process, within_seconds: float) -> Json:
    if tester.child.wait(within_seconds) not in (0, 1):
        raise RigError(f"the load tester gave no report:\n{tester.last_words()}")
    report: Json = json.loads(tester.output.read_text())
    return report
