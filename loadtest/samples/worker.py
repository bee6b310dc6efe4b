"""Serves samples.proto on the given address. Replies are built once, so it costs little."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import grpc

messages: Any = grpc.protos("samples.proto")


def count_in(request: bytes) -> int:
    return int(messages.Count.FromString(request).count)


@cache
def table(count: int) -> bytes:
    rows = [{"name": f"row number {n}", "size": n, "ready": True} for n in range(count)]
    return bytes(messages.Table(rows=rows).SerializeToString())


@cache
def box(size: int) -> bytes:
    return bytes(messages.FillResponse(box={"filling": bytes(size)}).SerializeToString())


def work(request: bytes, _: object) -> Iterator[bytes]:
    for step in range(count_in(request)):
        yield messages.Step(progress={"progress": step + 1}).SerializeToString()


def toil(request: bytes, _: object) -> bytes:
    time.sleep(count_in(request) / 1000)
    return b""


def main() -> None:
    unary = grpc.unary_unary_rpc_method_handler
    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "Rows": unary(lambda request, _: table(count_in(request))),
        "ForeignRows": unary(lambda request, _: table(count_in(request))),
        "TakeRows": unary(lambda request, _: b""),
        "FileRows": unary(lambda request, _: b""),
        "Fill": unary(lambda request, _: box(count_in(request))),
        "Toil": unary(toil),
        "Work": grpc.unary_stream_rpc_method_handler(work),
    }
    handler = grpc.method_handlers_generic_handler("samples.Samples", methods)
    server = grpc.server(ThreadPoolExecutor(2), [handler])
    server.add_insecure_port(sys.argv[1])
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main()
