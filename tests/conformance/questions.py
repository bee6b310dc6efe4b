"""The fixtures that ask the client for input, and those that run as tasks."""

import base64
import json
import time
from collections.abc import Iterator

import grpc
from content import Json, Refusal, conversation, say

STRING = {"type": "string"}
BOOLEAN = {"type": "boolean"}
ROOTS: Json = {"roots": {}}
STARTED = {"progress": {"progress": 0}}


def form(message: str, **fields: Json) -> Json:
    required = [name for name, field in fields.items() if "default" not in field]
    schema = {"type": "object", "properties": fields, "required": required}
    return {"form": {"message": message, "schema": json.dumps(schema)}}


def sampling(prompt: str) -> Json:
    message = {"role": "user", "content": {"type": "text", "text": prompt}}
    return {"sampling": {"messages": [message], "maxTokens": 100}}


NAME = form("What is your name?", name=STRING)


def ask(state: str = "", **questions: Json) -> Json:
    return {"ask": {"questions": questions, "state": base64.b64encode(state.encode()).decode()}}


def state_of(request: Json) -> str:
    return base64.b64decode(request["input"]["state"]).decode()


def gather(request: Json, heading: str, state: str = "", **questions: Json) -> Json:
    """Asks until every question has an answer, and then repeats the answers."""
    answers = request["input"]["answers"]
    if state_of(request) != state or not questions.keys() <= answers.keys():
        return ask(state, **questions)
    return say(f"{heading}: {json.dumps([answers[name] for name in questions])}")


def test_sampling(request: Json) -> Json:
    return gather(request, "LLM response", sample=sampling(request["prompt"]))


def test_elicitation(request: Json) -> Json:
    return gather(
        request, "User response", user=form(request["message"], username=STRING, email=STRING)
    )


def test_elicitation_sep1034_defaults(request: Json) -> Json:
    question = form(
        "Check these details.",
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    )
    return gather(request, "Elicitation completed", details=question)


def test_elicitation_sep1330_enums(request: Json) -> Json:
    plain = {"type": "string", "enum": ["option1", "option2", "option3"]}
    titled = [{"const": f"value{n}", "title": f"Choice {n}"} for n in (1, 2, 3)]
    question = form(
        "Choose.",
        untitledSingle=plain,
        titledSingle={"type": "string", "oneOf": titled},
        legacyEnum={
            "type": "string",
            "enum": ["opt1", "opt2", "opt3"],
            "enumNames": ["One", "Two", "Three"],
        },
        untitledMulti={"type": "array", "items": plain},
        titledMulti={"type": "array", "items": {"anyOf": titled}},
    )
    return gather(request, "Elicitation completed", choices=question)


def test_streaming_elicitation(request: Json) -> Iterator[Json]:
    yield STARTED
    yield gather(request, "Hello", user_name=NAME)


def test_input_required_result_elicitation(request: Json) -> Json:
    return gather(request, "Hello", user_name=NAME)


def test_input_required_result_sampling(request: Json) -> Json:
    return gather(request, "Sampled", capital_question=sampling("What is the capital of France?"))


def test_input_required_result_list_roots(request: Json) -> Json:
    return gather(request, "Roots", client_roots=ROOTS)


def test_input_required_result_request_state(request: Json) -> Json:
    return gather(request, "state-ok", "asked", confirm=form("Please confirm", ok=BOOLEAN))


def test_input_required_result_multiple_inputs(request: Json) -> Json:
    greeting = sampling("Generate a greeting")
    return gather(request, "Got", "asked", user_name=NAME, greeting=greeting, client_roots=ROOTS)


def test_input_required_result_multi_round(request: Json) -> Json:
    if not state_of(request):
        return ask("first", step1=NAME)
    return gather(
        request, "Colour", "second", step2=form("What is your favourite colour?", color=STRING)
    )


def test_input_required_result_capabilities(request: Json) -> Json:
    possible = {"form": NAME, "sampling": sampling("Say hello"), "roots": ROOTS}
    able = {
        kind: question for kind, question in possible.items() if request["input"]["abilities"][kind]
    }
    return gather(request, "Got", "", **able)


def test_input_required_result_prompt(request: Json) -> Json:
    reply = gather(request, "Context", user_context=form("Which context?", context=STRING))
    return reply if "ask" in reply else conversation(*reply["content"])


test_missing_capability = test_input_required_result_sampling
test_input_required_result_tampered_state = test_input_required_result_request_state


def slow_compute(request: Json) -> Iterator[Json]:
    # In steps, since it is at a yield that a cancelled call stops.
    for step in range(int(request["seconds"] * 10) + 1):
        yield {"progress": {"progress": step}}
        time.sleep(0.1)
    yield say(f"Computed {request['label']}.")


def failing_job(_: Json) -> Iterator[Json]:
    yield STARTED
    raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, "The job cannot be done.")


def protocol_error_job(_: Json) -> Iterator[Json]:
    yield STARTED
    raise Refusal(grpc.StatusCode.INTERNAL, "The job broke.")


def confirm_delete(request: Json) -> Iterator[Json]:
    yield STARTED
    yield gather(
        request, "Answered", delete=form(f"Delete {request['filename']}?", confirm=BOOLEAN)
    )


def multi_input(request: Json) -> Iterator[Json]:
    yield STARTED
    yield gather(request, "Answered", user_name=NAME, go_on=form("Go on?", confirm=BOOLEAN))


def test_tool_with_task(request: Json) -> Iterator[Json]:
    reply = gather(request, "Hello", user_name=NAME)
    if "ask" not in reply:
        yield STARTED
    yield reply
