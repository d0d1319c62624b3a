# SPDX-License-Identifier: GPL-2.0
"""Usage: pbox-gaia [OPTION]... VERB [ARGUMENT]...

Stand in for Podman under GAIA 2's runner, so that each scenario is a pbox session.

Any other option, written as --NAME=VALUE, is added to 'podman run'.

Options:
  --record-keys             let API keys into the container, and so into the evidence
  --help                    show this help
  --version                 show the version

Example:
  gaia2-runner run --runtime pbox-gaia --image gaia2-oracle --scenario scenario.json
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from typing import NoReturn

from . import Error, launch, notes
from .process import OUTPUT_LIMIT, call, signals_deferred
from .shared import printable, version

STATE = "/var/gaia2/state"
READ_SECONDS = 120


def say(text: str) -> None:
    """The runner drops stderr, so its terminal is told too."""
    line = f"pbox-gaia: {printable(text)}"
    print(line, file=sys.stderr)
    if not sys.stderr.isatty():
        with suppress(OSError), open("/dev/tty", "w") as terminal:
            print(line, file=terminal)


def podman() -> tuple[str, str]:
    runtime = shutil.which("pbox-runtime")
    if not runtime:
        raise Error("there is no pbox-runtime on PATH; install pbox")
    return "podman", f"--runtime={os.path.abspath(runtime)}"


def session_of(container: str) -> str:
    found = call("pbox", "ls", "--json", f"--label=container={container}").splitlines()
    if len(found) != 1:
        raise Error(
            f"container {container[:12]} has {len(found)} sessions, and not one; "
            "set PBOX_STATE to the 'state' of pbox-runtime's file"
        )
    return str(json.loads(found[0])["id"])


def note(session: str, items: list[notes.Note]) -> None:
    call("pbox", "note", session, stdin="".join(json.dumps(n) + "\n" for n in items).encode())


def run(options: list[str], words: list[str]) -> None:
    plan = launch.parse(words, record_keys="--record-keys" in options)
    opening = notes.opening(plan.scenario)
    with signals_deferred() as interrupted:
        container = call(
            *(*podman(), "run", f"--annotation=pbox.label.task={opening[0]['task']}"),
            *(option for option in options if option != "--record-keys"),
            *plan.words,
        )
        name = container.decode().strip()
        try:
            session = session_of(name)
            note(session, opening)
            call("pbox", "forward", session, f"{plan.port}:{plan.port}")
            if interrupted():
                raise Error("interrupted")
            print(name, flush=True)
        except (Error, OSError):
            # The runner never learns its id.
            with suppress(Error):
                remove(["rm", "--force", "--time=0", name])
            raise


def read(container: str, name: str) -> bytes:
    """One byte beyond the limit shows that a file is too long."""
    head = ["/usr/bin/head", "-c", str(OUTPUT_LIMIT + 1), f"{STATE}/{name}"]
    return call(*podman(), "exec", "--user=gaia2", container, *head, seconds=READ_SECONDS)


def report(container: str) -> None:
    session = session_of(container)
    try:
        end = notes.ending(read(container, "daemon_status.json"))
    except Error as error:
        end = notes.failure(str(error))
    last = [end]
    try:
        note(session, notes.actions(read(container, "events.jsonl")))
    except Error as error:
        last.insert(0, {"type": "info", "error": f"actions are missing: {error}"})
    note(session, last)


def remove(words: list[str]) -> None:
    """The session's evidence stays."""
    call(*podman(), *words)
    call("pbox", "rm", "--force", session_of(words[-1]))


def dispatch(argv: list[str]) -> None:
    count = next((i for i, word in enumerate(argv) if not word.startswith("-")), len(argv))
    options, words = argv[:count], argv[count:]
    if "--help" in options or "--version" in options:
        print((__doc__ or "").strip() if "--help" in options else f"pbox-gaia {version()}")
        return
    joined = all("=" in option or option == "--record-keys" for option in options)
    if not joined or len(words) < 2 or words[0] not in ("run", "exec", "cp", "stop", "rm"):
        say("it takes --NAME=VALUE options, then run, exec, cp, stop or rm; see 'pbox-gaia --help'")
        sys.exit(2)

    if words[0] == "run":
        run(options, words[1:])
        return
    if words[0] == "rm":
        remove(words)
        return
    if words[0] == "stop":
        try:
            report(words[-1])
        except Error as error:
            say(f"the verdict is not in the evidence: {error}")
    os.execvp("podman", [*podman(), *words])


def main() -> NoReturn:
    try:
        dispatch(sys.argv[1:])
        sys.exit(0)
    except KeyboardInterrupt:
        say("interrupted")
    except Error as error:
        say(str(error))
    except OSError as error:
        say(f"{error.filename or 'podman'}: {error.strerror}")
    sys.exit(125)
