# SPDX-License-Identifier: GPL-2.0
"""Calls of the pbox command.

They go through Inspect's subprocess(), which traces them, throttles them and bounds their output.
"""

import errno
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inspect_ai.util import ExecResult, subprocess

CALL_TIMEOUT = 600
# A command's time-out is pbox's to keep.  This much later, its Supervisor is taken to hang.
TIMEOUT_SLACK = 120
# subprocess() passes no descriptor, and writes all of the input before it reads any output.
REDIRECT = 'exec "$@" <"$0/input" 3>"$0/status"'


class PboxError(RuntimeError):
    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(f"pbox: {message}")
        self.message = message
        self.code = code


@dataclass(frozen=True)
class Outcome:
    """What --status-fd reports."""

    kind: str
    status: int
    command: int | None = None
    errno: int = 0
    error: str = ""
    disk_full: bool = False

    @classmethod
    def parse(cls, line: bytes, otherwise: str) -> "Outcome":
        try:
            fields = json.loads(line)
        except ValueError:
            return cls("unavailable", 125, error=otherwise)
        return cls(
            fields["outcome"],
            fields["status"],
            fields.get("command"),
            fields.get("errno", 0),
            fields.get("error", ""),
            fields.get("disk_full", False),
        )

    @property
    def success(self) -> bool:
        return self.kind == "exited" and self.status == 0

    @property
    def refused(self) -> bool:
        """For the command's own user, folder or size.  The sandbox is still sound."""
        return self.kind == "unavailable" and (
            self.error.startswith("--") or self.errno in (errno.E2BIG, errno.EILSEQ)
        )

    def __str__(self) -> str:
        if self.error:
            return self.error
        return {"oom": "killed for want of memory", "timed_out": "timed out"}.get(
            self.kind, f"exit status {self.status}"
        )


def program() -> str:
    path = shutil.which("pbox")
    if not path:
        raise PboxError("there is no 'pbox' on PATH; install it with 'make install'")
    if not (os.environ.get("PBOX_STATE") or "/").startswith("/"):
        raise PboxError("make PBOX_STATE an absolute path, since Inspect changes folders")
    return os.path.abspath(path)


async def _spawn(
    words: Sequence[str],
    stdin: bytes,
    timeout: int | None,
    *,
    limit: int | None = None,
    throttle: bool = False,
    cwd: Path | None = None,
) -> tuple[ExecResult[bytes], bytes]:
    with TemporaryDirectory(prefix="inspect-pbox-") as folder:
        Path(folder, "input").write_bytes(stdin)
        Path(folder, "status").touch()
        # A Ctrl-C is for Inspect.  If it ended the command first, the sample could be scored.
        result = await subprocess(
            ["setsid", "/bin/sh", "-c", REDIRECT, folder, program(), *words],
            text=False,
            cwd=cwd,
            output_limit=limit,
            timeout=timeout,
            concurrency=throttle,
        )
        return result, Path(folder, "status").read_bytes()


def _failure(result: ExecResult[bytes]) -> PboxError:
    text = result.stderr.decode(errors="replace").strip()
    try:
        reports = [json.loads(line) for line in text.split("\n")]
        return PboxError("; ".join(report["error"] for report in reports), reports[0]["errno"])
    except (ValueError, TypeError, KeyError):
        return PboxError(text.removeprefix("pbox: ") or f"it ended with {result.returncode}")


async def call(*words: str, cwd: Path | None = None, stdin: bytes = b"") -> list[dict[str, Any]]:
    """Returns the objects that it prints."""
    result, _ = await _spawn([*words, "--json"], stdin, CALL_TIMEOUT, cwd=cwd)
    if not result.success:
        raise _failure(result)
    return [json.loads(line) for line in result.stdout.splitlines()]


async def copy(*words: str, stdin: bytes = b"") -> bytes:
    result, _ = await _spawn(["cp", "--json", *words], stdin, CALL_TIMEOUT, throttle=True)
    if not result.success:
        raise _failure(result)
    return result.stdout


async def execute(
    session: str,
    argv: Sequence[str],
    *,
    options: Sequence[str] = (),
    stdin: bytes = b"",
    timeout: float | None = None,
    limit: int,
    throttle: bool = False,
) -> tuple[Outcome, str, str]:
    """Returns the outcome, and up to the last `limit` bytes of stdout and of stderr."""
    words = ["exec", "--status-fd=3", *options]
    if timeout is not None:
        words.append(f"--timeout={round(timeout * 1e6)}us")
    try:
        result, status = await _spawn(
            [*words, session, "--", *argv],
            stdin,
            int(timeout) + TIMEOUT_SLACK if timeout else None,
            limit=limit,
            throttle=throttle,
        )
    except OSError as error:
        if error.errno != errno.E2BIG:
            raise
        return Outcome("unavailable", 125, errno=error.errno, error=str(error.strerror)), "", ""
    stdout, stderr = (text.decode(errors="replace") for text in (result.stdout, result.stderr))
    return Outcome.parse(status, f"'pbox exec' ended with {result.returncode}"), stdout, stderr
