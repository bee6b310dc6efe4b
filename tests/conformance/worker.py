"""Serves fixtures.proto on grpcio, with reflection. `proto/` must be on PYTHONPATH."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import content
import grpc
import questions
from content import Json, Refusal, say
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import MethodDescriptor
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc


class Catalog:
    """The services that reflection lists, of which the spare ones come and go."""

    def __init__(self, services: set[str]) -> None:
        self.services = frozenset(services)
        self.changed = threading.Condition()

    def ServerReflectionInfo(self, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        servicer = reflection.ReflectionServicer(self.services)
        yield from servicer.ServerReflectionInfo(requests, context)

    def toggle(self, service: str) -> Json:
        with self.changed:
            self.services ^= {f"conformance.v1.{service}"}
            self.changed.notify_all()
        return say("Changed.")

    def test_trigger_tool_change(self, _: Json) -> Json:
        return self.toggle("SpareTools")

    def test_trigger_prompt_change(self, _: Json) -> Json:
        return self.toggle("SparePrompts")

    def watch(self, _: Json) -> Iterator[Json]:
        announced = self.services
        while True:
            with self.changed:
                self.changed.wait(timeout=1)
                current = self.services
            # An empty announcement says nothing, but ends this stream if its frontend has gone.
            yield {"catalog": True} if current is not announced else {}
            announced = current


def handler(method: MethodDescriptor, fixture: Callable[[Json], Any]) -> Any:
    def read(data: bytes) -> Json:
        request = message_factory.GetMessageClass(method.input_type).FromString(data)
        return json_format.MessageToDict(
            request, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )

    def write(reply: Json) -> bytes:
        empty = message_factory.GetMessageClass(method.output_type)()
        return json_format.ParseDict(reply, empty).SerializeToString()

    def replies(request: Json, context: grpc.ServicerContext) -> Iterator[Json]:
        try:
            yield from fixture(request) if method.server_streaming else [fixture(request)]
        except Refusal as refusal:
            context.abort(refusal.code, refusal.details)

    # On the wire, a unary reply is a stream of one.
    return grpc.unary_stream_rpc_method_handler(replies, read, write)


def start() -> tuple[grpc.Server, int]:
    """Listens on a free loopback port, and returns it."""
    files = [grpc.protos(path) for path in ["fixtures.proto", "cloakroom/v1/announcer.proto"]]
    services = [service for file in files for service in file.DESCRIPTOR.services_by_name.values()]
    catalog = Catalog({service.full_name for service in services})

    def fixture(method: MethodDescriptor) -> Any:
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()
        (owner,) = [owner for owner in (content, questions, catalog) if hasattr(owner, name)]
        return getattr(owner, name)

    server = grpc.server(ThreadPoolExecutor(max_workers=64))
    for service in services:
        handlers = {method.name: handler(method, fixture(method)) for method in service.methods}
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, handlers)]
        )
    add_reflection: Any = reflection_pb2_grpc.add_ServerReflectionServicer_to_server
    add_reflection(catalog, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    return server, port
