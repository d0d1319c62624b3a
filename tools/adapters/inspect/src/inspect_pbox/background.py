# SPDX-License-Identifier: GPL-2.0
"""A service's command, which runs in its sandbox beside those of the sample."""

import contextlib
import os
import subprocess
import tempfile
import threading
import time

from . import pbox
from .images import Image
from .plan import Program

# These only keep a container up, and a sandbox stays up by itself.
IDLE = ((), ("tail", "-f", "/dev/null"), ("sleep", "infinity"))
FIRST_PAUSE = 0.1
LONGEST_PAUSE = 60.0


def command_line(program: Program, image: Image) -> list[str] | None:
    """None if there is nothing to run."""
    if program.entrypoint is not None:
        argv = program.entrypoint + (program.command or [])
    else:
        argv = image.entrypoint + (image.command if program.command is None else program.command)
    return None if tuple(argv) in IDLE else argv


class Background:
    """Runs it until it is not to be restarted, or its sandbox ends.

    This takes a thread, since no task of the event loop spans a sample.  The output goes to the
    evidence alone, so the command outlives Inspect in a sandbox that is kept.
    """

    def __init__(self, session: str, argv: list[str], program: Program) -> None:
        self._program = program
        self._words = [*(["--tty"] if program.tty else []), "--timeout=0", session, "--", *argv]
        self._stopping = threading.Event()
        self.began = time.monotonic()
        self.outcome: pbox.Outcome | None = None
        """Set once it has ended for good."""
        threading.Thread(target=self._keep, name=session, daemon=True).start()

    def stop_restarting(self) -> None:
        self._stopping.set()

    def _keep(self) -> None:
        left, pause = self._program.restarts, FIRST_PAUSE
        while True:
            began = time.monotonic()
            try:
                outcome = self._run()
            except (OSError, pbox.PboxError) as error:
                outcome = pbox.Outcome("unavailable", 125, error=str(error))
            if time.monotonic() - began > LONGEST_PAUSE:
                pause = FIRST_PAUSE
            done = outcome.success and not self._program.restart_on_success
            if done or outcome.error or not left or self._stopping.wait(pause):
                self.outcome = outcome
                return
            left, pause = left - 1, min(2 * pause, LONGEST_PAUSE)

    def _run(self) -> pbox.Outcome:
        with contextlib.ExitStack() as stack:
            status = stack.enter_context(tempfile.TemporaryFile())
            stdin, passed = subprocess.DEVNULL, [status.fileno()]
            if self._program.stdin_open or self._program.tty:
                # "pbox exec" holds both ends, so the input never ends.
                stdin, writer = os.pipe()
                stack.callback(os.close, stdin)
                stack.callback(os.close, writer)
                passed.append(writer)
            ended = subprocess.call(
                [pbox.program(), "exec", f"--status-fd={status.fileno()}", *self._words],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=passed,
                start_new_session=True,
            )
            status.seek(0)
            line = status.read()
        return pbox.Outcome.parse(line, f"'pbox exec' ended with {ended}")
