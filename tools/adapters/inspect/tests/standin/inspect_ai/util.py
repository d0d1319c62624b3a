# SPDX-License-Identifier: GPL-2.0
import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Generic, Literal, TypeVar, overload

Text = TypeVar("Text", str, bytes)
T = TypeVar("T")

REGISTRY: dict[str, object] = {}


@dataclass
class ExecResult(Generic[Text]):
    success: bool
    returncode: int
    stdout: Text
    stderr: Text


class SandboxUnavailableError(RuntimeError):
    pass


class OutputLimitExceededError(Exception):
    def __init__(self, limit_str: str, truncated_output: str | None) -> None:
        super().__init__(limit_str)


class SandboxEnvironmentLimits:
    MAX_EXEC_OUTPUT_SIZE = 1 << 20
    MAX_READ_FILE_SIZE = 4 << 20
    MAX_READ_FILE_SIZE_STR = "4 MiB"


class _Model:
    fields: dict[str, Any]

    @classmethod
    def model_validate(cls: type[T], fields: dict[str, Any]) -> T:
        model = cls()
        vars(model)["fields"] = fields
        return model

    def model_dump(self, **_: object) -> dict[str, Any]:
        return self.fields


class SandboxConnection(_Model):
    pass


class ComposeConfig(_Model):
    pass


SandboxEnvironmentConfigType = _Model | str


class SandboxEnvironment:
    def as_type(self, kind: type[T]) -> T:
        assert isinstance(self, kind)
        return self


def sandboxenv(name: str) -> Callable[[type[T]], type[T]]:
    def register(kind: type[T]) -> type[T]:
        REGISTRY[name] = kind
        return kind

    return register


def is_compose_yaml(file: str) -> bool:
    return file.endswith(("compose.yaml", "compose.yml"))


def is_dockerfile(file: str) -> bool:
    return "Dockerfile" in Path(file).name.split(".")


@overload
async def subprocess(
    args: list[str], text: Literal[True] = True, **options: Any
) -> ExecResult[str]: ...


@overload
async def subprocess(
    args: list[str], text: Literal[False], **options: Any
) -> ExecResult[bytes]: ...


async def subprocess(args: list[str], text: bool = True, **options: Any) -> ExecResult[Any]:
    process = await asyncio.create_subprocess_exec(
        *args, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, cwd=options.get("cwd")
    )
    try:
        streams = await asyncio.wait_for(process.communicate(), options.get("timeout"))
    finally:
        if process.returncode is None:
            process.terminate()
        status = await process.wait()
    stdout, stderr = (stream[-(options.get("output_limit") or 0) :] for stream in streams)
    if text:
        return ExecResult(not status, status, stdout.decode(), stderr.decode())
    return ExecResult(not status, status, stdout, stderr)
