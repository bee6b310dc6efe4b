"""Where the programs are, built or installed on demand."""

import os
import shutil
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PEERS = REPOSITORY / "loadtest/peers"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")).resolve()
TOOLS = Path(os.environ.get("TOOLS_DIR", Path.home() / ".cache/cloakroom-tools"))
RUST_PEERS = ("rmcp_peer", "floor")


def product() -> Path:
    """The folder of `cloakroom` and `cloakroom-loadtest`."""
    return _build(REPOSITORY, TARGET, "-p", "cloakroom", "-p", "cloakroom-loadtest")


def bare_tonic() -> Path:
    """The shop's handlers, served without the worker library."""
    packages = ("-p", "cloakroom", "-p", "cloakroom-loadtest", "-p", "cloakroom-shop")
    return _build(REPOSITORY, TARGET, *packages, "--example=bare_tonic") / "examples/bare_tonic"


def rust_peers() -> Path:
    """The folder of each of `RUST_PEERS`, as NAME-default and NAME-tuned."""
    shared = "CARGO_TARGET_DIR" in os.environ
    target = TARGET.with_name(f"{TARGET.name}-peers") if shared else PEERS / "target"
    for variant, features in (("default", ""), ("tuned", "tuned")):
        folder = _build(PEERS, target, f"--features={features}")
        for name in RUST_PEERS:
            shutil.copy(folder / name, folder / f"{name}-{variant}")
    return folder


def installed_peer(name: str) -> Path:
    """The folder that holds the libraries of a peer that is not written in Rust."""
    subprocess.run([PEERS / "install", name], check=True, stdout=2)
    return TOOLS / f"{name}-peer"


def _build(workspace: Path, target: Path, *flags: str) -> Path:
    command = ["cargo", "build", "--profile=dist", "--target-dir", str(target), *flags]
    subprocess.run(command, cwd=workspace, check=True)
    return target / "dist"
