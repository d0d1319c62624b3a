# SPDX-License-Identifier: GPL-2.0
"""A sample's transcript, as the lines that "pbox note" takes."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

Fields = dict[str, Any]

# What Inspect's own scorers give for a right and a wrong answer.
OUTCOMES = {"C": "success", 1: "success", "I": "failure", 0: "failure"}


def encode(notes: Iterable[Fields]) -> bytes:
    lines = (json.dumps(_finite(note), ensure_ascii=False) + "\n" for note in notes)
    # Half of a surrogate pair is not text.
    return "".join(lines).encode(errors="replace")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def convert(events: Iterable[Fields], interrupted: bool) -> Iterator[Fields]:
    """Ends with the task's end."""
    seen: set[str] = set()
    outcome = None
    failed = False
    for event in events:
        stamp = {"at": event.get("timestamp")}
        for note in _notes_of(event, seen):
            yield {**note, **stamp}
        failed |= event["event"] == "error"
        if event["event"] == "score" and not event.get("intermediate"):
            value = event["score"].get("value")
            outcome = None if isinstance(value, list | dict) else OUTCOMES.get(value)
    outcome = "interrupted" if interrupted else "error" if failed else outcome
    yield {"type": "task_end", **({"outcome": outcome} if outcome else {})}


def _without(event: Fields, *keys: str) -> Fields:
    return {key: value for key, value in event.items() if key not in keys}


def _notes_of(event: Fields, seen: set[str]) -> Iterator[Fields]:
    if event["event"] == "model":
        yield from _model_call(event, seen)
    elif event["event"] == "tool":
        call = {key: event.get(key) for key in ("id", "function")}
        yield {"type": "tool_call", **call, "arguments": event.get("arguments")}
        yield {"type": "tool_result", **call, "inspect": _without(event, *call, "arguments")}
    elif event["event"] == "score" and not event.get("intermediate"):
        yield {"type": "score", "score": event["score"].get("value"), "inspect": event}
    elif event["event"] == "sample_init":
        yield {"type": "input", "sample": event["sample"]}
    else:
        yield {"type": "info", "inspect": event}


def _is_new(value: object, seen: set[str]) -> bool:
    key = json.dumps(value, sort_keys=True)
    new = key not in seen
    seen.add(key)
    return new


def _model_call(event: Fields, seen: set[str]) -> Iterator[Fields]:
    """Each call repeats the conversation, so a message is noted once, and then named by its id."""
    model = {"model": event["model"]}
    output = event["output"]
    for message in event["input"]:
        if _is_new(message, seen):
            yield {"type": "input", "message": message}
    if event.get("tools") and _is_new(event["tools"], seen):
        yield {"type": "input", "tools": event["tools"]}
    if (seed := event.get("config", {}).get("seed")) is not None:
        yield {"type": "seed", **model, "seed": seed}
    for choice in output.get("choices", []):
        _is_new(choice["message"], seen)
        for part in choice["message"]["content"]:
            if isinstance(part, dict) and part["type"] == "reasoning":
                yield {"type": "reasoning", **model, "text": part["reasoning"]}
    yield {
        "type": "output",
        **model,
        "message_ids": [message.get("id") for message in event["input"]],
        "tool_names": [tool["name"] for tool in event.get("tools", [])],
        "inspect": _without(event, "input", "tools", "call"),
    }
    # An answer from Inspect's cache cost nothing.
    if output.get("usage") and event.get("cache") != "read":
        role = "harness" if event.get("role") == "grader" else "sut"
        yield {"type": "tokens", **model, "role": role, **_tokens(output["usage"])}


def _tokens(usage: Fields) -> Fields:
    """pbox counts cached tokens as input too, and Inspect does not."""
    names = {
        "cached": "input_tokens_cache_read",
        "cache_write": "input_tokens_cache_write",
        "reasoning": "reasoning_tokens",
    }
    counts = {ours: usage[theirs] for ours, theirs in names.items() if theirs in usage}
    cached = counts.get("cached", 0) + counts.get("cache_write", 0)
    return {"input": usage["input_tokens"] + cached, "output": usage["output_tokens"], **counts}
