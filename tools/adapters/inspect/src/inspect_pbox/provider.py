# SPDX-License-Identifier: GPL-2.0
"""Inspect's SandboxEnvironment, on pbox."""

import errno
import os
import shlex
import sys
from dataclasses import dataclass, field
from logging import getLogger
from typing import Literal, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxUnavailableError,
    sandboxenv,
)

from . import pbox
from .config import FILES, Config
from .group import LABEL, Group, operator_options, remove_sessions
from .images import Images
from .plan import Plan
from .sandbox import Sandbox

CANNOT_RUN = 126
SESSION_GONE = (errno.ESTALE, errno.ESHUTDOWN, errno.EOWNERDEAD, errno.ESRCH, errno.ECANCELED)

logger = getLogger(__name__)


@dataclass
class _Run:
    """What lasts from the first task's start to the last one's end."""

    images: Images = field(default_factory=Images)
    groups: dict[str, Group] = field(default_factory=dict)
    warned: set[str] = field(default_factory=set)

    def plan(self, config: Config) -> Plan:
        plan = config.plan()
        closed = [service.name for service in plan.services if service.external]
        deciding = ("--allow", "--deny", "--hold-timeout", "--net", "--pause-on-hold")
        decided = any(word.partition("=")[0] in deciding for word in operator_options())
        if closed and not decided and config.name not in self.warned:
            self.warned.add(config.name)
            logger.warning(
                "pbox: %s: sends from %s to the outside will be rejected.  To let them go, give "
                "--allow or --hold-timeout in INSPECT_PBOX_OPTIONS, or those keys in x-pbox.",
                config.name,
                ", ".join(closed),
            )
        return plan

    async def remove(self, group: Group, interrupted: bool = True) -> None:
        """One that cannot be removed now is tried again at the end."""
        with anyio.CancelScope(shield=True):
            try:
                await group.remove(interrupted)
            except (pbox.PboxError, OSError) as error:
                logger.warning("pbox: cannot remove %s: %r", group.name, error)
            else:
                self.groups.pop(group.name, None)


class _TimeoutError(TimeoutError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        # Inspect shows the model what is under this name.
        self.truncated_output = output or None


@sandboxenv(name="pbox")
class PboxSandboxEnvironment(SandboxEnvironment):
    _run: _Run | None = None

    @classmethod
    def _this_run(cls) -> _Run:
        cls._run = cls._run or _Run()
        return cls._run

    @classmethod
    def config_files(cls) -> list[str]:
        return list(FILES)

    @classmethod
    def is_docker_compatible(cls) -> bool:
        return True

    @classmethod
    def default_concurrency(cls) -> int | None:
        return 2 * (os.cpu_count() or 1)

    @classmethod
    async def task_init_environment(
        cls, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, str]:
        # Each sample comes by here, so a key that cannot be honoured is found before any runs.
        loaded = Config(config, metadata)
        cls._this_run().plan(loaded)
        return loaded.image_variables()

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        pbox.program()
        try:
            for source in Config(config, {}).images():
                await cls._this_run().images.get(source)
        except BaseException:
            # No task_cleanup() may follow, and the next run must look at its images afresh.
            cls._this_run().images = Images()
            raise

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        run = cls._this_run()
        plan = run.plan(Config(config, metadata))
        group = Group(task_name, metadata.get("__sample_id__", ""))
        run.groups[group.name] = group
        try:
            await group.start(plan, run.images)
        except BaseException:
            await run.remove(group)
            raise
        names = sorted(group.sandboxes, key=lambda name: name != plan.default)
        return {name: cls(group, group.sandboxes[name]) for name in names}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for group in {environment.as_type(cls)._group for environment in environments.values()}:
            await cls._this_run().remove(group, interrupted)

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        run, cls._run = cls._this_run(), None
        for group in list(run.groups.values()):
            if cleanup:
                await run.remove(group)
            else:
                await group.pass_transcript(False)
        for group in run.groups.values():
            for sandbox in group.sandboxes.values():
                print(f"Sample {group.sample!r} is kept: pbox shell {sandbox.id}", file=sys.stderr)
        if run.groups:
            print("To seal and remove them: inspect sandbox cleanup pbox [ID]", file=sys.stderr)

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        sessions = await pbox.call("ls", f"--label={LABEL}")
        if id is not None:
            groups = {
                session["labels"][LABEL]
                for session in sessions
                if id in (session["id"], session["name"], session["labels"][LABEL])
            }
            if not groups:
                raise pbox.PboxError(f"Inspect has no sandbox {id!r}; see 'pbox ls'")
            sessions = [session for session in sessions if session["labels"][LABEL] in groups]
        await remove_sessions([session["id"] for session in sessions])
        for session in sessions:
            print(f"Removed {session['id']}; its evidence is in {session['evidence']}")

    def __init__(self, group: Group, sandbox: Sandbox) -> None:
        super().__init__()
        self._group = group
        self._sandbox = sandbox
        self.session = sandbox.id
        """What the pbox command takes for NAME."""
        self.evidence = sandbox.evidence
        """The folder, which is sealed when the sample ends."""

    def default_polling_interval(self) -> float:
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        if not cmd:
            raise ValueError("the command is empty")
        options = [f"--env={name}={value}" for name, value in (env or {}).items()]
        options += [f"--{key}={value}" for key, value in (("cwd", cwd), ("user", user)) if value]
        outcome, stdout, stderr = await pbox.execute(
            self.session,
            cmd,
            options=options,
            stdin=_encode(input or b""),
            timeout=timeout,
            limit=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
            throttle=concurrency,
        )

        if outcome.refused:
            return ExecResult(False, CANNOT_RUN, "", f"{outcome}\n")
        if outcome.kind == "unavailable":
            raise self._unavailable(str(outcome))
        if outcome.kind == "timed_out":
            raise _TimeoutError("The command reached its time-out", stdout + stderr)
        if outcome.errno in (errno.EACCES, errno.EPERM):
            raise PermissionError(outcome.errno, os.strerror(outcome.errno), cmd[0])
        if outcome.kind == "oom":
            logger.warning("pbox: %s ran out of memory", self.session)
            stderr += "Killed: out of memory\n"
        if outcome.disk_full:
            logger.warning("pbox: %s ran out of disk", self.session)
        return ExecResult(outcome.success, outcome.status, stdout, stderr)

    async def write_file(self, file: str, contents: str | bytes) -> None:
        try:
            await pbox.copy("--parents", "-", self._place(file), stdin=_encode(contents))
        except pbox.PboxError as error:
            raise self._file_error(error, file) from None

    @overload
    async def read_file(self, file: str, text: Literal[True] = True) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False]) -> bytes: ...

    async def read_file(self, file: str, text: bool = True) -> str | bytes:
        limits = SandboxEnvironmentLimits
        try:
            data = await pbox.copy(
                f"--max-size={limits.MAX_READ_FILE_SIZE}", self._place(file), "-"
            )
        except pbox.PboxError as error:
            if error.code == errno.EFBIG:
                raise OutputLimitExceededError(limits.MAX_READ_FILE_SIZE_STR, None) from None
            # Inspect knows only the one way for a file to be missing.
            if error.code == errno.ENOTDIR:
                error.code = errno.ENOENT
            raise self._file_error(error, file) from None
        return data.decode() if text else data

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        try:
            (status,) = await pbox.call("status", self.session)
        except pbox.PboxError as error:
            raise ConnectionError(str(error)) from None
        if status["state"] != "running":
            raise ConnectionError(f"{self.session} is {status['state']}")
        words = ["pbox", "shell", *([f"--user={user}"] if user else []), self.session]
        if state := os.environ.get("PBOX_STATE"):
            words = ["env", f"PBOX_STATE={state}", *words]
        ports = [
            {
                "container_port": port,
                "protocol": "tcp",
                "mappings": [{"host_ip": "127.0.0.1", "host_port": host_port}],
            }
            for host_port, port in self._sandbox.ports
        ]
        # The classes of the ports are not among Inspect's exports.
        return SandboxConnection.model_validate(
            {"type": "pbox", "command": shlex.join(words), "ports": ports or None}
        )

    def _place(self, file: str) -> str:
        return f"{self.session}:{file or '.'}"

    def _unavailable(self, why: str) -> SandboxUnavailableError:
        """The model may be shown the error, so the evidence's place goes to the log alone."""
        logger.warning("pbox: %s is unavailable: %r; see %s", self.session, why, self.evidence)
        return SandboxUnavailableError(f"The sandbox is unavailable: {why}")

    def _file_error(self, error: pbox.PboxError, file: str) -> Exception:
        no_session = error.code == errno.ENOENT and not error.message.startswith("cannot ")
        if no_session or not error.code or error.code in SESSION_GONE:
            return self._unavailable(error.message)
        return OSError(error.code, os.strerror(error.code), file)


def _encode(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data
