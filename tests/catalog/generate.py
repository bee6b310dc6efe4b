"""Prints a .proto file with one tool for each thing and action in the tables beside this script."""

import sys
from pathlib import Path


def rows(name: str) -> list[list[str]]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def camel(name: str) -> str:
    return name.title().replace("_", "")


def message(name: str, fields: list[str]) -> str:
    body = " ".join(f"string {field} = {n};" for n, field in enumerate(dict.fromkeys(fields), 1))
    return f"message {name} {{ {body} }}"


def service(thing: str, meaning: str, own_fields: str) -> list[str]:
    words, reply = thing.replace("_", " "), camel(thing)
    methods, messages = [], [message(reply, ["id", "name", *own_fields.split()])]
    for pattern, effect, description, fields in rows("actions.tsv"):
        tool = pattern.replace("%", thing)
        sets_fields = pattern in ("create_%", "update_%")
        arguments = fields.split() + (own_fields.split() if sets_fields else [])
        messages.append(message(f"{camel(tool)}Request", arguments))
        methods += [
            f"  // {description.replace('%', words)} A {words} is {meaning}.",
            f"  rpc {camel(tool)}({camel(tool)}Request) returns ({reply}) {{",
            f"    option (cloakroom.v1.tool) = {{ effect: EFFECT_{effect} output: OUTPUT_TRUSTED }};",
            "  }",
        ]
    return [f"service {reply}Service {{", *methods, "}", *messages]


def main() -> None:
    """The one optional argument is how many things to use, each giving 25 tools."""
    things = rows("things.tsv")[: int(sys.argv[1]) if len(sys.argv) > 1 else None]
    print('syntax = "proto3";\npackage company.v1;\nimport "cloakroom/v1/options.proto";')
    for thing in things:
        print("\n".join(service(*thing)))


if __name__ == "__main__":
    main()
