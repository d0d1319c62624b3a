# SPDX-License-Identifier: GPL-2.0
"""What a sample is to have, whichever kind of configuration said it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Build:
    context: Path
    dockerfile: Path
    options: tuple[str, ...] = ()
    """More for "podman build"."""


@dataclass(frozen=True)
class ImageSource:
    name: str = ""
    """With a build, the tag to give it, if any."""
    build: Build | None = None
    pull: str = "missing"
    """Or "always", or "never"."""


@dataclass(frozen=True)
class Healthcheck:
    argv: list[str]
    interval: float
    timeout: float
    retries: int
    start_period: float
    start_interval: float


@dataclass
class Program:
    """What runs in the background.  An entrypoint or command of None is the image's."""

    entrypoint: list[str] | None = None
    command: list[str] | None = None
    tty: bool = False
    stdin_open: bool = False
    restarts: float = 0
    """How often it is started again after a failure."""
    restart_on_success: bool = False


@dataclass
class Service:
    name: str
    folder: Path
    """Where the relative paths of the options start."""
    image: ImageSource | None = None
    options: list[str] = field(default_factory=list)
    """For "pbox create"."""
    external: bool = False
    """It expects the outside network, and has no rule or time-out for it."""
    offline: bool = False
    """It has "--net off"."""
    network: str | None = None
    aliases: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """To be made inside."""
    files: dict[str, Path] = field(default_factory=dict)
    """To be copied in, by their paths inside."""
    ports: list[tuple[int, int]] = field(default_factory=list)
    """The host's, or 0 for any, and the sandbox's."""
    program: Program | None = None
    healthcheck: Healthcheck | None = None
    depends_on: dict[str, str] = field(default_factory=dict)
    """The condition that each of these services must meet first."""


@dataclass
class Plan:
    default: str
    stages: list[list[Service]]
    """A service depends only on those of earlier stages."""

    @property
    def services(self) -> list[Service]:
        return [service for stage in self.stages for service in stage]
