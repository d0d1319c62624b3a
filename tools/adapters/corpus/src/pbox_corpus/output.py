# SPDX-License-Identifier: GPL-2.0
"""Errors, and all that is printed."""

import contextlib
import errno
import json
import os
import threading
from typing import Any

from .shared import printable

TASK_FAILED = 1
REFUSED = 2
RUN_FAILED = 125


class RunError(Exception):
    """The run cannot go on."""

    status = RUN_FAILED

    def __init__(self, *messages: str, code: int = errno.EINVAL) -> None:
        super().__init__("; ".join(messages))
        self.messages = messages
        self.code = code


class Refusal(RunError):
    """What was asked for is wrong, and no task has run for it."""

    status = REFUSED


class Output:
    """A reader that has gone costs the run nothing, since its results are in the folder."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._lock = threading.Lock()

    def _write(self, fd: int, line: str) -> None:
        data = (printable(line) + "\n").encode()
        with self._lock, contextlib.suppress(OSError):
            while data:
                data = data[os.write(fd, data) :]

    def event(self, kind: str, fields: dict[str, Any], progress: str, result: str = "") -> None:
        if self._as_json:
            self._write(1, json.dumps({"event": kind, **fields}))
            return
        self._write(2, progress)
        if result:
            self._write(1, result)

    def error(self, error: RunError) -> None:
        for message in error.messages:
            as_json = json.dumps({"error": message, "errno": error.code})
            self._write(2, as_json if self._as_json else f"pbox-corpus: {message}")
