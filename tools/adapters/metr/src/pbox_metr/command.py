# SPDX-License-Identifier: GPL-2.0
"""The command pbox-metr."""

import argparse
import json
import re
import shlex
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import Error, say
from .attempt import attempt
from .build import BASE, build
from .family import Family, Settings, Task
from .shared import printable, version

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
EXAMPLE = "example: pbox-metr run -o out ledger/small -- sh -c 'echo 7 >submission.txt'"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"{message}; see '{self.prog} --help'")
        sys.exit(2)


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d{1,3})?)([smhd]?)", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"'{text}' is no time above 0, such as 90s, 10m or 8h")
    return float(match[1]) * UNITS[match[2]]


def words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


class ShowVersion(argparse.Action):
    """It asks pbox, which --help must do without."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(parser.prog, version())
        parser.exit()


def make_parser() -> Parser:
    parser = Parser(
        prog="pbox-metr", description="Run METR's task families in pbox.", epilog=EXAMPLE
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version")
    verbs = parser.add_subparsers(dest="verb", required=True)
    make = verbs.add_parser("build", help="make a family's image, and call its install()")
    names = verbs.add_parser("list", help="print a family's tasks")
    run = verbs.add_parser(
        "run",
        help="start each task, run the agent, and score",
        usage="pbox-metr run [OPTION]... -o DIR FAMILY[/TASK]... -- AGENT...",
        epilog=EXAMPLE,
    )

    make.add_argument("folder", type=Path, help="it holds a Python file of the same name")
    make.add_argument("--from", dest="base", default=BASE, help=f"the base image (default: {BASE})")
    names.add_argument("family")
    run.add_argument("tasks", nargs="+", metavar="FAMILY[/TASK]")
    run.add_argument("-o", dest="out", metavar="DIR", type=Path, required=True, help="a new folder")
    for verb in make, names, run:
        verb.add_argument("--image", help="its name in pbox's store (default: metr/FAMILY)")
    for verb in make, run:
        verb.add_argument("--env-file", metavar="FILE", help="NAME=VALUE lines, for the family")

    def add_options(verb: argparse.ArgumentParser, name: str, text: str) -> None:
        verb.add_argument(name, type=words, action="extend", default=[], metavar="WORDS", help=text)

    for verb in names, run:
        add_options(verb, "--options", "for each 'pbox create', as in --options='--allow HOST'")
        verb.add_argument(
            "--step-limit",
            type=duration,
            default="1h",
            metavar="T",
            help="for each call of the family (default: 1h)",
        )
    add_options(run, "--internet-options", "more of them, for tasks that have full_internet")
    run.add_argument(
        "--time-limit", type=duration, default="8h", metavar="T", help="the agent's (default: 8h)"
    )
    run.add_argument(
        "--keep-processes", action="store_true", help="score with the agent's servers still up"
    )
    run.add_argument(
        "--scorer",
        choices=("root", "apart"),
        default="root",
        help="as root beside the agent (default), or apart, with the submission alone",
    )
    run.add_argument("--json", action="store_true", help="print an object for each task")
    return parser


def read_variables(path: str | None) -> dict[str, str]:
    if path is None:
        return {}
    # It is slow to load, and most runs have no use for it.
    from dotenv.parser import parse_stream

    with open(path, "rb") as file:
        wide = file.read(2) in (b"\xff\xfe", b"\xfe\xff")
    variables = {}
    with open(path, encoding="utf-16" if wide else "utf-8-sig") as stream:
        try:
            lines = list(parse_stream(stream))
        except UnicodeError:
            raise Error(f"{path} is not text; save it as UTF-8") from None
    for line in lines:
        if line.key and line.key.isidentifier() and line.value is not None:
            variables[line.key] = line.value
        elif line.error or line.key:
            raise Error(f"{path}: line {line.original.line} is not NAME=VALUE")
    return variables


def plan(names: list[str], settings: Settings) -> list[Task]:
    families: dict[str, Family] = {}
    tasks = {}
    for name in names:
        head, _, tail = name.partition("/")
        if head not in families:
            families[head] = Family(head, settings)
        for each in [tail] if tail else families[head].survey["tasks"]:
            tasks[head, each] = families[head].task(each)
    if not tasks:
        raise Error("get_tasks() gave no task")
    return list(tasks.values())


def run_tasks(arguments: argparse.Namespace, agent: list[str]) -> int:
    out: Path = arguments.out.absolute()
    if out.exists() and any(out.iterdir()):
        raise Error(f"{out} is not empty; give -o a new folder")
    settings = Settings(
        image=arguments.image,
        options=arguments.options,
        step_seconds=arguments.step_limit,
        variables=read_variables(arguments.env_file),
        internet_options=arguments.internet_options,
        agent=agent,
        agent_seconds=arguments.time_limit,
        keep_processes=arguments.keep_processes,
        apart=arguments.scorer == "apart",
    )
    tasks = plan(arguments.tasks, settings)
    (out / "sessions").mkdir(parents=True)
    (out / "plan.jsonl").write_text("".join(json.dumps({"task": str(t)}) + "\n" for t in tasks))

    status = 0
    for number, task in enumerate(tasks, 1):
        name = re.sub(r"[^A-Za-z0-9_-]", "-", str(task))[:90]
        evidence = out / "sessions" / f"{number:04}-{name}"
        result = {"outcome": "unknown", "score": None, **attempt(task, evidence)}
        if "error" in result:
            say(f"{task}: {result['error']}")
        if result["outcome"] in ("error", "disqualified"):
            status = 1
        if arguments.json:
            print(json.dumps({"task": str(task), **result, "evidence": str(evidence)}), flush=True)
        else:
            score = "-" if result["score"] is None else f"{result['score']:g}"
            print(printable(str(task)), result["outcome"], score, sep="\t", flush=True)
    return status


def dispatch(argv: list[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    agent = argv[split + 1 :]
    parser = make_parser()
    arguments = parser.parse_args(argv[:split])
    if (arguments.verb == "run") != bool(agent):
        parser.error("'run', and only 'run', takes the agent's command after --")

    if arguments.verb == "run":
        return run_tasks(arguments, agent)
    if arguments.verb == "build":
        variables = read_variables(arguments.env_file)
        print(build(arguments.folder, arguments.base, arguments.image, variables))
        return 0
    settings = Settings(arguments.image, arguments.options, arguments.step_limit)
    for name in Family(arguments.family, settings).survey["tasks"]:
        print(printable(f"{arguments.family}/{name}"))
    return 0


def main() -> NoReturn:
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(dispatch(sys.argv[1:]))
    except KeyboardInterrupt:
        say("interrupted")
        sys.exit(130)
    except Error as error:
        say(str(error))
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    sys.exit(1)
