# SPDX-License-Identifier: GPL-2.0
"""One service's sandbox: making it, and waiting until it is ready."""

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from . import pbox
from .background import Background, command_line
from .images import Image
from .plan import Service

POLL = 0.05
START_TIMEOUT = 600
OUTPUT_SHOWN = 2000


class ServiceError(RuntimeError):
    pass


@dataclass
class Sandbox:
    service: Service
    image: Image | None
    id: str
    evidence: Path
    ports: list[tuple[int, int]] = field(default_factory=list)
    background: Background | None = None
    _healthy: bool = False

    @classmethod
    async def create(cls, service: Service, image: Image | None, options: list[str]) -> "Sandbox":
        flags = [*options, *([f"--image={image.digest}"] if image else [])]
        (made,) = await pbox.call("create", *flags, cwd=service.folder)
        sandbox = cls(service, image, made["id"], Path(made["evidence"]))
        await sandbox._furnish()
        return sandbox

    async def _furnish(self) -> None:
        for folder in self.service.folders:
            with TemporaryDirectory() as empty:
                os.chmod(empty, 0o755)
                await self._copy_in(f"{empty}/.", f"{folder}/")
        for target, source in self.service.files.items():
            await self._copy_in(str(source), target)
        for host_port, port in self.service.ports:
            (forward,) = await pbox.call("forward", self.id, f"{host_port}:{port}")
            self.ports.append((forward["host_port"], port))

    async def _copy_in(self, source: str, target: str) -> None:
        await pbox.call("cp", "--parents", "--user=0", source, f"{self.id}:{target}")

    async def start(self) -> None:
        program = self.service.program
        if not program or not self.image or not (argv := command_line(program, self.image)):
            # Only a command shows that the user and the working folder exist.
            outcome, _, _ = await pbox.execute(self.id, ["true"], timeout=START_TIMEOUT, limit=1)
            if outcome.kind == "unavailable":
                raise self._error(f"failed: {outcome}")
            return
        self.background = Background(self.id, argv, program)
        while not self.background.outcome and not await self._has_run_a_command():
            await self._pause(self.background, "start")

    async def _has_run_a_command(self) -> bool:
        (status,) = await pbox.call("status", self.id)
        return bool(status.get("commands"))

    async def _pause(self, background: Background, verb: str) -> None:
        if time.monotonic() > background.began + START_TIMEOUT:
            raise self._error(f"did not {verb} in {START_TIMEOUT} seconds")
        await anyio.sleep(POLL)

    async def wait_for(self, condition: str) -> None:
        if condition == "service_healthy":
            await self._wait_until_healthy()
        elif condition == "service_completed_successfully":
            if not self.background:
                raise self._error("has no command that could complete")
            while not self.background.outcome:
                await self._pause(self.background, "complete")
        self._check_command()

    async def _wait_until_healthy(self) -> None:
        """Probes more often than Docker does, and gives up no sooner."""
        check = self.service.healthcheck
        if not check or self._healthy:
            return
        counts_from = time.monotonic() + check.start_period + check.interval
        failures = 0
        while True:
            self._check_command()
            counts = time.monotonic() >= counts_from
            outcome, stdout, stderr = await pbox.execute(
                self.id, check.argv, timeout=check.timeout, limit=OUTPUT_SHOWN
            )
            if outcome.success:
                self._healthy = True
                return
            if counts:
                failures += 1
                counts_from = time.monotonic() + check.interval
            if failures >= check.retries or outcome.kind == "unavailable":
                self._check_command()
                raise self._error(f"is not healthy: {outcome}: {stdout + stderr!r}")
            await anyio.sleep(min(check.interval, check.start_interval))

    @property
    def failure(self) -> pbox.Outcome | None:
        """How the service's command ended, if that was badly."""
        outcome = self.background.outcome if self.background else None
        return outcome if outcome and not outcome.success else None

    def _check_command(self) -> None:
        if failure := self.failure:
            raise self._error(f"failed: {failure}: {self._output_of(failure.command)!r}")

    def _output_of(self, command: int | None) -> str:
        text = ""
        with (self.evidence / "events.jsonl").open("rb") as events:
            for event in (json.loads(line) for line in events if line.endswith(b"\n")):
                if event["type"] == "output" and event["command"] == command:
                    text = (text + event.get("data", ""))[-OUTPUT_SHOWN:]
        return text

    def _error(self, what: str) -> ServiceError:
        return ServiceError(f"service {self.service.name!r} {what}; see {self.evidence}")
