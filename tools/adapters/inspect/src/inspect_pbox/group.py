# SPDX-License-Identifier: GPL-2.0
"""The sandboxes of one sample, which start and end together."""

import hashlib
import os
import re
import secrets
import shlex
from logging import getLogger

import inspect_ai
from inspect_ai.log import transcript

from . import notes, pbox
from .images import Images
from .options import overlay
from .plan import Plan, Service
from .sandbox import Sandbox, ServiceError

# Every session of the provider's has this label.  Its value is the group's name.
LABEL = "inspect.group"
NAME_MAX = 63
LABEL_TEXT_MAX = 200
TASK_NAME_MAX = 256

logger = getLogger(__name__)


def operator_options() -> list[str]:
    return shlex.split(os.environ.get("INSPECT_PBOX_OPTIONS", ""))


class Group:
    def __init__(self, task: str, sample: object) -> None:
        self.name = f"inspect-{re.sub(r'[^A-Za-z0-9]+', '-', task)[:12]}-{secrets.token_hex(5)}"
        self.sample = str(sample)
        self.sandboxes: dict[str, Sandbox] = {}
        self._labels = {LABEL: self.name, "inspect.task": task, "inspect.sample": self.sample}
        self._networks: dict[str, int] = {}
        self._task = _task_name(f"{task}/{sample}")
        self._transcript = transcript()
        # The session that has the task, until it has had the transcript.
        self._noted: str | None = None

    async def start(self, plan: Plan, images: Images) -> None:
        # All are made first, so that each command can look up any other service.
        for service in plan.services:
            await self._create(service, images, service.name == plan.default)
        for stage in plan.stages:
            for service in stage:
                for name, condition in service.depends_on.items():
                    await self.sandboxes[name].wait_for(condition)
                await self.sandboxes[service.name].start()
        for sandbox in self.sandboxes.values():
            await sandbox.wait_for("service_healthy")
        session = self.sandboxes[plan.default].id
        begin = {"type": "task_begin", "task": self._task}
        await pbox.call("note", session, stdin=notes.encode([begin]))
        self._noted = session

    async def pass_transcript(self, interrupted: bool) -> None:
        """If this fails, the evidence has a task that never ended."""
        session, self._noted = self._noted, None
        if not session:
            return
        events = (e.model_dump(mode="json", exclude_none=True) for e in self._transcript.events)
        try:
            lines = notes.encode(notes.convert(events, interrupted))
            await pbox.call("note", session, stdin=lines)
        except (pbox.PboxError, OSError, ValueError, KeyError) as error:
            logger.warning("pbox: %s lacks some of its transcript: %r", session, error)

    async def _create(self, service: Service, images: Images, has_task: bool) -> None:
        image = await images.get(service.image) if service.image else None
        name = f"{self.name}-{len(self.sandboxes)}-{service.name}"[:NAME_MAX]
        options = [*overlay(service.options, service.offline, operator_options()), f"--name={name}"]
        options.insert(0, f"--harness-id=inspect_ai/{inspect_ai.__version__}")
        options.append(f"--label={'task' if has_task else 'serves'}={self._task}")
        for key, text in {**self._labels, "inspect.service": service.name}.items():
            options.append(f"--label={key}={_printable(text)}")
        if service.network:
            number = self._networks.setdefault(service.network, len(self._networks))
            options.append(f"--network={self.name}-{number}")
            options += [f"--alias={alias}" for alias in dict.fromkeys(service.aliases)]
        try:
            sandbox = await Sandbox.create(service, image, options)
        except pbox.PboxError as error:
            raise ServiceError(f"service {service.name!r} cannot be made: {error}") from None
        self.sandboxes[service.name] = sandbox
        transcript().info(
            {
                "service": service.name,
                "session": sandbox.id,
                "image": image.digest if image else None,
                "evidence": str(sandbox.evidence),
            },
            source="pbox",
        )

    async def remove(self, interrupted: bool) -> None:
        await self.pass_transcript(interrupted)
        for name, sandbox in self.sandboxes.items():
            if failure := sandbox.failure:
                logger.warning(
                    "pbox: service %r had failed: %r; see %s", name, str(failure), sandbox.evidence
                )
            if sandbox.background:
                sandbox.background.stop_restarting()
        # By label, which also finds one whose "pbox create" was interrupted as it finished.
        sessions = await pbox.call("ls", f"--label={LABEL}={self.name}")
        await remove_sessions([session["id"] for session in sessions])


async def remove_sessions(ids: list[str]) -> None:
    """Seals their evidence, which stays."""
    if not ids:
        return
    try:
        await pbox.call("stop", *ids)
    except pbox.PboxError as error:
        logger.warning("%s", error)
    await pbox.call("rm", "--force", *ids)


def _task_name(text: str) -> str:
    """One that must be changed to fit ends in a hash, so that it stays unlike the others."""
    if text.isprintable() and len(text.encode()) <= TASK_NAME_MAX:
        return text
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    return f"{_printable(text)[:48]}#{digest[:16]}"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text[:LABEL_TEXT_MAX])
