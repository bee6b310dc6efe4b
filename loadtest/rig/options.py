"""The flags of a benchmark that loads several servers in turn, over several rounds."""

import argparse
from pathlib import Path

from .process import positive


def parser_of_rounds(name: str, description: str | None, seconds: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        name, description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--rounds", type=positive, default=5, help="each figure is the median over these")
    add("--seconds", type=float, default=seconds, help="for each run")
    add("--connections", type=positive, default=64, help="for each server")
    add("--binaries", type=Path, help="a folder with cloakroom and cloakroom-loadtest, prebuilt")
    return parser
