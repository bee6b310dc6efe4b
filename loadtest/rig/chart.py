"""The settings that the Helm chart gives its Redis."""

import re

from . import builds
from .process import RigError

CHART = builds.REPOSITORY / "helm/cloakroom"
# Where it keeps its files, and who may log in.
LEFT_OUT = ("dir", "protected-mode", "user")


def redis_flags() -> list[str]:
    command = _find("templates/redis.yaml", r"(?s)command: \[redis-server(.*?)\]")
    command = re.sub(r"{{ \.Values\.redis\.(\w+) }}", lambda it: _redis_value(it[1]), command)
    flags: list[str] = []
    for setting in re.split(r",\s*--", command)[1:]:
        name, *values = (word.strip().strip('"') for word in setting.split(","))
        if name not in LEFT_OUT:
            flags += [f"--{name}", *values]
    return flags


def _redis_value(name: str) -> str:
    return _find("values.yaml", rf"(?ms)^redis:$.*?^  {name}: (\S+)")


def _find(file: str, pattern: str) -> str:
    if found := re.search(pattern, (CHART / file).read_text()):
        return found[1]
    raise RigError(f"the chart's {file} has nothing like {pattern}")
