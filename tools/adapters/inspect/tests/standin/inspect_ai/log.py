# SPDX-License-Identifier: GPL-2.0
from typing import Any


class Event:
    def __init__(self, **fields: Any) -> None:
        self.fields = fields

    def model_dump(self, *, mode: str, exclude_none: bool) -> dict[str, Any]:
        return self.fields


class Transcript:
    def __init__(self) -> None:
        self.notes: list[tuple[str | None, object]] = []
        self.events: list[Event] = []

    def info(self, data: object, *, source: str | None = None) -> None:
        self.notes.append((source, data))


_TRANSCRIPT = Transcript()


def transcript() -> Transcript:
    return _TRANSCRIPT
