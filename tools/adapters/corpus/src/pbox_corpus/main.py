# SPDX-License-Identifier: GPL-2.0
"""The command line."""

import errno
import os
import re
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from .corpus import Corpus, load
from .folder import Folder
from .output import TASK_FAILED, Output, Refusal, RunError
from .run import MAX_SESSIONS, Run
from .settings import Settings
from .shared import version

HELP = """\
Usage: pbox-corpus CORPUS -o FOLDER [OPTION]... [-- COMMAND [ARGUMENT]...]

Run each task of a JSON Lines file in a session of its own, and print the path
of one signed bundle of them all.  The same command resumes a run that stopped.

A line has an "id", and may have a "command" (default: COMMAND), "input", "env",
"files", "timeout", "metadata", and "expect" or "check".

Options:
  -o, --output FOLDER       a new or empty folder, or that of the run to resume
  -j, --jobs N              run N tasks at a time, up to 128 (default: 1)
  --retries N               try a task that fails up to N more times (default: 0)
  --validate                check the corpus, and run nothing
  --json                    report in JSON, one object a line
  --help                    show this help
  --version                 show the version

Other options, such as --config, --image and --timeout, are for each session;
see 'pbox create --help'.

Exit status: 0 if every task was solved; 1 if the bundle has one that was not;
2 if nothing ran, for bad input; 125 if the run failed; 128+N after signal N.

Example:
  echo '{"id": "sum", "input": "2 + 2", "expect": "4"}' >tasks.jsonl
  pbox-corpus tasks.jsonl -o run --jobs 4 --net off --timeout 1m -- xargs expr"""

MAX_JOBS = 128
MAX_RETRIES = 100
# The options of "pbox create" that take no value.
SESSION_FLAGS = ("--pause-on-hold", "--emulate", "--tool-net")
OWN_FLAGS = ("--json", "--validate", "--help", "-h", "--version")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Arguments:
    corpora: list[str] = field(default_factory=list)
    output: str = ""
    jobs: int = 1
    retries: int = 0
    flags: set[str] = field(default_factory=set)
    options: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)


def _usage(message: str) -> Refusal:
    return Refusal(f"{message}; see 'pbox-corpus --help'")


def _number(name: str, text: str, least: int, most: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or not least <= int(text) <= most:
        raise _usage(f"{name}: {text!r} is not a number from {least} to {most}")
    return int(text)


def _set(arguments: Arguments, name: str, value: str) -> None:
    if name in ("-o", "--output"):
        arguments.output = value
    elif name in ("-j", "--jobs"):
        arguments.jobs = _number(name, value, 1, MAX_JOBS)
    elif name == "--retries":
        arguments.retries = _number(name, value, 0, MAX_RETRIES)
    elif name in OWN_FLAGS or not name.startswith("--"):
        raise _usage(f"unknown option '{name}'" if name[1] != "-" else f"{name} takes no value")
    elif name in ("--name", "--evidence") or (name == "--label" and value.startswith("task=")):
        raise _usage(f"each attempt gets its own '{name} {value}', so leave that out")
    else:
        arguments.options.append(f"{name}={value}")


def _parse(argv: list[str]) -> Arguments:
    """argparse cannot tell the value of an option that it does not know from CORPUS."""
    arguments = Arguments()
    words = iter(argv)
    for word in words:
        if word == "--":
            arguments.command = list(words)
        elif word in OWN_FLAGS:
            arguments.flags.add(word)
        elif word in SESSION_FLAGS:
            arguments.options.append(word)
        elif word == "-" or not word.startswith("-"):
            arguments.corpora.append(word)
        elif joined := re.fullmatch("(--[^=]*)=(.*)", word, re.S) or re.fullmatch(
            "(-\\w)(.+)", word
        ):
            _set(arguments, joined[1], joined[2])
        elif (value := next(words, None)) is None:
            raise _usage(f"'{word}' needs a value, or is no option")
        else:
            _set(arguments, word, value)
    return arguments


def _check_size(corpus: Corpus, arguments: Arguments) -> None:
    """What would keep the bundle from being made is found before the work, not after."""
    most = len(corpus.tasks) * (arguments.retries + 1)
    if most > MAX_SESSIONS:
        raise Refusal(
            f"with --retries there could be {most} attempts, and a bundle takes {MAX_SESSIONS};"
            " split the corpus"
        )
    each = len(os.fsencode(os.path.realpath(arguments.output))) + 40
    if most * each > os.sysconf("SC_ARG_MAX") * 0.9:
        raise Refusal(f"{most} attempts need a folder with a shorter path", code=errno.E2BIG)


def _run(arguments: Arguments, corpus: Corpus, folder: Folder, output: Output) -> int:
    given = {**corpus.hashes(), "command": arguments.command, "retries": arguments.retries}
    folder.require({**given, "options": arguments.options})
    folder.recover()
    settings = Settings.probe(arguments.options, folder.scratch / "probe", folder.held)
    settings.check_reach(corpus, folder.path)
    folder.pin({**given, **settings.identity})
    run = Run(corpus, folder, settings, arguments.retries, output)
    caught: list[int] = []

    def interrupt(number: int, _: FrameType | None) -> None:
        caught.append(number)
        _set_handlers(signal.SIG_DFL)
        run.interrupt()

    _set_handlers(interrupt)
    finished = run.run_tasks(arguments.jobs)
    _set_handlers(signal.SIG_DFL)
    if caught or not finished:
        output.error(RunError("interrupted; run the same command to resume", code=errno.EINTR))
        return 128 + caught[0]
    return 0 if run.finish() else TASK_FAILED


def _set_handlers(handler: Callable[[int, FrameType | None], None] | signal.Handlers) -> None:
    for number in SIGNALS:
        # As under nohup.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _main(argv: list[str], output: Output) -> int:
    arguments = _parse(argv)
    if arguments.flags & {"--help", "-h"}:
        print(HELP)
        return 0
    if "--validate" not in arguments.flags and not shutil.which("pbox"):
        raise RunError("there is no 'pbox' on PATH; install it", code=errno.ENOENT)
    if "--version" in arguments.flags:
        print("pbox-corpus", version())
        return 0
    if len(arguments.corpora) != 1:
        raise _usage("give one corpus, and any command after '--'")
    corpus = load(Path(arguments.corpora[0]), arguments.command)
    _check_size(corpus, arguments)
    if "--validate" in arguments.flags:
        count = len(corpus.tasks)
        output.event("valid", {"tasks": count}, f"{corpus.path}: {count} valid tasks")
        return 0
    if not arguments.output:
        raise _usage("give a folder for the run, with -o")
    folder = Folder(Path(arguments.output))
    try:
        return _run(arguments, corpus, folder, output)
    finally:
        folder.clean()


def main(argv: list[str]) -> int:
    # Outside its tasks, a run may die at any point: the next one recovers.
    _set_handlers(signal.SIG_DFL)
    output = Output("--json" in argv[: argv.index("--") if "--" in argv else None])
    try:
        return _main(argv, output)
    except RunError as error:
        failure = error
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        failure = RunError(
            f"{where}{error.strerror}; mend that, and run the same command to resume",
            code=error.errno or errno.EIO,
        )
    output.error(failure)
    return failure.status
