"""The fixtures that need nothing from the client. Messages are in protobuf's JSON form."""

import time
from collections.abc import Iterator
from typing import Any

import grpc

Json = dict[str, Any]

# One pixel, and a WAV header with no samples.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA="
IMAGE = {"image": {"data": PNG, "mime_type": "image/png"}}


class Refusal(Exception):
    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        self.code = code
        self.details = details


def say(text: str) -> Json:
    return {"content": [{"text": text}]}


def embedded(uri: str, text: str, mime_type: str = "text/plain") -> Json:
    return {"resource": {"uri": uri, "mime_type": mime_type, "text": text}}


def conversation(*blocks: Json) -> Json:
    return {"messages": [{"content": block} for block in blocks]}


def test_simple_text(_: Json) -> Json:
    return say("This is a simple text response for testing.")


def test_image_content(_: Json) -> Json:
    return {"content": [IMAGE]}


def test_audio_content(_: Json) -> Json:
    return {"content": [{"audio": {"data": WAV, "mime_type": "audio/wav"}}]}


def test_embedded_resource(_: Json) -> Json:
    return {
        "content": [embedded("test://embedded-resource", "This is an embedded resource content.")]
    }


def test_multiple_content_types(_: Json) -> Json:
    data = embedded(
        "test://mixed-content-resource", '{"test":"data","value":123}', "application/json"
    )
    return {"content": [{"text": "Multiple content types test:"}, IMAGE, data]}


def test_error_handling(_: Json) -> Json:
    details = "This tool intentionally returns an error for testing"
    raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, details)


def test_tool_with_logging(_: Json) -> Iterator[Json]:
    for line in ["Tool execution started", "Tool processing data", "Tool execution completed"]:
        yield {"log": {"data": line}}
        time.sleep(0.05)
    yield say("Logged.")


def test_logging_tool(_: Json) -> Iterator[Json]:
    yield {"log": {"data": "For clients that asked."}}
    yield say("Logged.")


def test_tool_with_progress(_: Json) -> Iterator[Json]:
    for done in [0, 50, 100]:
        yield {"progress": {"progress": done, "total": 100}}
        time.sleep(0.05)
    yield say("Finished.")


def greet(request: Json) -> Json:
    return say(f"Hello, {request['name']}!")


def route(request: Json) -> Json:
    return say(request["region"])


def json_schema(request: Json) -> Json:
    return say(f"Noted {request['name']}.")


def static_text(_: Json) -> Json:
    return {"contents": {"text": "This is the content of the static text resource."}}


def static_binary(_: Json) -> Json:
    return {"contents": {"blob": PNG}}


def watched(_: Json) -> Json:
    return {"contents": {"text": "Watched."}}


def templated(request: Json) -> Json:
    return {"id": request["id"], "templateTest": True, "data": f"Data for ID: {request['id']}"}


def test_simple_prompt(_: Json) -> Json:
    return conversation({"text": "This is a simple prompt for testing."})


def test_prompt_with_arguments(request: Json) -> Json:
    text = f"Prompt with arguments: arg1='{request['arg1']}', arg2='{request['arg2']}'"
    return conversation({"text": text})


def test_prompt_with_embedded_resource(request: Json) -> Json:
    return conversation(
        embedded(request["resourceUri"], "Embedded resource content for testing."),
        {"text": "Please process the embedded resource above."},
    )


def test_prompt_with_image(_: Json) -> Json:
    return conversation(IMAGE, {"text": "Please analyze the image above."})


def suggest(request: Json) -> Json:
    words = ["paris", "park", "party", "testing"]
    return {"values": [word for word in words if word.startswith(request["value"])]}


spare_tool = test_simple_text
spare_prompt = test_simple_prompt
