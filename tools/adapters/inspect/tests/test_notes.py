# SPDX-License-Identifier: GPL-2.0
"""A sample's transcript in its evidence, with the real pbox at Tier 0."""

import json
from unittest import mock

from inspect_ai.log import Event, transcript

from inspect_pbox import notes
from support import Provider, WithPbox

QUESTION = {"id": "m1", "role": "user", "content": "List \ud83d"}
THOUGHT = {"type": "reasoning", "reasoning": "ls will do"}
ANSWER = {"id": "m2", "role": "assistant", "content": [THOUGHT]}
RESULT = {"id": "m3", "role": "tool", "content": "a b"}
USAGE = {"input_tokens": 10, "output_tokens": 5, "input_tokens_cache_read": 90}


def model_call(messages, **more):
    output = {"choices": [{"message": ANSWER}], "usage": USAGE}
    return Event(event="model", model="m", input=messages, output=output, **more)


class Transcript(WithPbox):
    async def run_sample(self, *events, cleanup=True):
        config = self.write("pbox.yaml", "tier: 0")
        boxes = await self.start(config)
        with mock.patch.object(transcript(), "events", events):
            if cleanup:
                await Provider.sample_cleanup("", config, boxes, False)
            else:
                await Provider.task_cleanup("", config, False)
                self.pbox("stop", boxes["default"].session)
        self.evidence = boxes["default"].evidence
        self.pbox("verify", self.evidence)
        return self.document("resource.json")

    def document(self, name):
        return json.loads((self.evidence / name).read_text())

    async def test_it_is_passed_on(self):
        resource = await self.run_sample(
            Event(event="sample_init", sample={"input": "List"}),
            model_call([QUESTION], config={"seed": 7}, tools=[{"name": "bash"}]),
            Event(event="tool", id="c", function="bash", arguments={"cmd": "ls"}, result="a b"),
            model_call([QUESTION, ANSWER, RESULT], role="grader"),
            model_call([QUESTION], cache="read"),
            Event(event="store", changes=[float("nan")]),
            Event(event="score", score={"value": "C"}),
        )
        events = map(json.loads, (self.evidence / "events.jsonl").read_text().splitlines())
        noted = [event for event in events if event["type"] == "note"]
        self.assertEqual(
            " ".join(note["kind"] for note in noted),
            "task_begin input input input seed reasoning output tokens tool_call tool_result "
            "input reasoning output tokens reasoning output info score task_end",
        )
        self.assertEqual({(n["from"], n["task"]) for n in noted}, {("outside", "a task/7")})
        self.assertEqual(noted[12]["data"]["message_ids"], ["m1", "m2", "m3"])
        (task,) = resource["tasks"]
        self.assertEqual((task["outcome"], task["score"]), ("success", "C"))
        self.assertEqual(task["tokens"], {"input": 200, "output": 10, "cached": 180})
        self.assertEqual(resource["roles"]["harness"]["tokens"]["input"], 100)
        self.assertEqual(self.document("session.json")["harness_id"], "inspect_ai/0.0")

    async def test_a_kept_sample_has_it_too(self):
        resource = await self.run_sample(Event(event="error"), cleanup=False)
        self.assertEqual(resource["tasks"][0]["outcome"], "error")

    async def test_one_that_cannot_be_read_leaves_the_task_open(self):
        with self.assertLogs("inspect_pbox"):
            resource = await self.run_sample(Event(event="model"))
        self.assertFalse(resource["tasks"][0]["ended"])

    def test_outcomes(self):
        for value, wanted in (("I", "failure"), (1.0, "success"), (0.5, None), ({}, None)):
            events = [{"event": "score", "score": {"value": value}}]
            self.assertEqual(list(notes.convert(events, False))[-1].get("outcome"), wanted)
        self.assertEqual(list(notes.convert([], False)), [{"type": "task_end"}])
        self.assertEqual(list(notes.convert([], True))[-1]["outcome"], "interrupted")
