# SPDX-License-Identifier: GPL-2.0
"""Which kind of configuration Inspect gave, and its plan."""

import functools
from collections.abc import Mapping
from pathlib import Path

from inspect_ai.util import ComposeConfig, is_compose_yaml, is_dockerfile

from . import compose, options
from .document import ConfigError, Node, read_yaml
from .plan import ImageSource, Plan, Service
from .variables import Variables

FILES = (
    "pbox.yaml",
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
    "Dockerfile",
)
# What a task without a configuration has under Docker.
DEFAULT_IMAGE = "aisiuk/inspect-tool-support"


class Config:
    def __init__(self, given: object, metadata: Mapping[str, object]) -> None:
        self._folder = Path.cwd()
        self._pbox_file: Path | None = None
        self.name = str(given) if isinstance(given, str) else "the sandbox's configuration"
        if given is None:
            given = next((name for name in FILES if Path(name).is_file()), DEFAULT_IMAGE)

        document: object
        if isinstance(given, ComposeConfig):
            document = given.model_dump(mode="json", by_alias=True, exclude_none=True)
        elif not isinstance(given, str):
            raise ConfigError(f"pbox takes a file, an image or a ComposeConfig, not {type(given)}")
        elif Path(given).is_file():
            document = self._read(Path(given).resolve())
        elif given.endswith((".yaml", ".yml")) or is_dockerfile(given):
            raise ConfigError(f"there is no file {given}")
        else:
            document = _one_service(image=_image_name(given))

        self._variables = None if self._pbox_file else Variables(self._folder, metadata)
        self._top = Node(document, self.name, self._variables)

    def _read(self, path: Path) -> object:
        self._folder, self.name = path.parent, str(path)
        if is_dockerfile(str(path)):
            return _one_service(build={"dockerfile": path.name.replace("$", "$$")})
        document = read_yaml(path)
        has_services = isinstance(document, dict) and "services" in document
        if not has_services and not is_compose_yaml(str(path)):
            self._pbox_file = path
        return document

    def images(self) -> list[ImageSource]:
        """Builds come first, since another service may name one's tag."""
        if self._pbox_file:
            return [ImageSource(self._top["image"].text())] if self._top["image"] else []
        return sorted(compose.images(self._top, self._folder), key=lambda image: not image.build)

    def image_variables(self) -> dict[str, str]:
        """Those of the sample that choose its images."""
        if not self._variables:
            return {}
        self._variables.from_sample.clear()
        self.images()
        return dict(self._variables.from_sample)

    def plan(self) -> Plan:
        if not self._pbox_file:
            return compose.plan(self._top, self._folder)
        options.check(self._top)
        service = Service("default", self._folder, next(iter(self.images()), None))
        service.options.append(f"--config={self._pbox_file}")
        if self._top["tier"].text("") != "0":
            service.external = not options.decide_sends(self._top)
            service.offline = self._top["net"].text("") == "off"
            if not options.waits(self._top):
                service.options.append(options.NO_WAITING)
        return Plan(service.name, [[service]])


def _one_service(**keys: object) -> object:
    service = dict(keys, command="tail -f /dev/null", network_mode="none")
    return {"services": {"default": service}}


@functools.cache
def _image_name(given: str) -> str:
    """Inspect takes any text for a path, and puts the task's folder before it.

    That is the current folder when a task starts, but not later, hence the cache.
    """
    if not given.startswith("/"):
        return given
    for folder in Path(given).parents:
        if folder.resolve() == Path.cwd():
            return str(Path(given).relative_to(folder))
    raise ConfigError(f"there is no file {given}")
