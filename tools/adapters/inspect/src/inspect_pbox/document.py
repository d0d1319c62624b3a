# SPDX-License-Identifier: GPL-2.0
"""Typed reading of YAML, with errors that name the file and the key."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from .variables import Variables

SIZE_MAX = 1 << 20
NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
DURATION_PART = NUMBER + f"({'|'.join(SECONDS)})"
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class ConfigError(ValueError):
    """A configuration that is wrong, or that pbox cannot honour."""


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text: YAML 1.1 would make 22:22 a number, and "off" a boolean."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node: yaml.MappingNode = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, "a key is repeated", key.start_mark)
            seen.add(str(key.value))
        return node


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def read_yaml(path: Path) -> object:
    try:
        if path.stat().st_size > SIZE_MAX:
            raise ConfigError(f"{path} is larger than {SIZE_MAX} bytes")
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise ConfigError(f"cannot read {path}: {error}") from None


@dataclass(frozen=True)
class Node:
    """A value and its place.  One that is missing or null is false, and has no members.

    Variables are substituted only in what is read, so a file's images can be found before
    there is a sample to fill in the rest.
    """

    value: object
    source: str
    variables: Variables | None = None
    keys: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        return self._member(key, self._mapping().get(key))

    def __iter__(self) -> Iterator["Node"]:
        """A list's members.  Any other value is a list of one."""
        if isinstance(self.value, list):
            yield from (self._member(str(n), value) for n, value in enumerate(self.value))
        elif self:
            yield self

    def _member(self, key: str, value: object) -> "Node":
        return replace(self, value=value, keys=(*self.keys, key))

    def _mapping(self) -> dict[Any, object]:
        if isinstance(self.value, dict):
            return self.value
        if self:
            raise self.error("give lines of KEY: VALUE")
        return {}

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, dict)

    def error(self, why: str) -> ConfigError:
        place = [self.source, ".".join(self.keys)] if self.keys else [self.source]
        return ConfigError(": ".join([*place, why]))

    def items(self) -> list[tuple[str, "Node"]]:
        return [(str(key), self._member(str(key), value)) for key, value in self._mapping().items()]

    def named(self) -> dict[str, "Node"]:
        """From a mapping, or from a list of names."""
        if self.is_mapping:
            return dict(self.items())
        return {item.text(): self._member(item.text(), None) for item in self}

    def only(self, known: Collection[str]) -> None:
        """Refuses every other key, but for extensions."""
        others = [key for key, _ in self.items() if key not in known and not key.startswith("x-")]
        if others:
            raise self.error(f"pbox cannot honour {', '.join(map(repr, others))}")

    def text(self, default: str | None = None) -> str:
        if not self and default is not None:
            return default
        if isinstance(self.value, bool):
            return str(self.value).lower()
        if not isinstance(self.value, str | int | float):
            raise self.error("give one value here")
        try:
            text = self.variables.substitute(str(self.value)) if self.variables else str(self.value)
        except (ValueError, RecursionError) as error:
            raise self.error(str(error)) from None
        if "\0" in text:
            raise self.error("a value cannot have a NUL")
        return text

    def choice(self, *choices: str) -> str:
        """The first is the default."""
        text = self.text(choices[0])
        if text not in choices:
            raise self.error(f"pbox cannot honour {text!r}, only {', '.join(choices)}")
        return text

    def _match(self, pattern: str, what: str) -> re.Match[str]:
        text = self.text()
        found = re.fullmatch(pattern, text.lower())
        if not found:
            raise self.error(f"{text!r} is not {what}")
        return found

    def flag(self, default: bool = False) -> bool:
        return TRUTHS[self._match("|".join(TRUTHS), "true or false")[0]] if self else default

    def integer(self) -> int:
        return int(self._match(r"-?\d{1,18}", "a whole number")[0])

    def number(self) -> float:
        return float(self._match(NUMBER, "a number")[0])

    def size(self) -> int:
        found = self._match(NUMBER + r" ?(?:([kmgt])i?)?b?", "a size, such as 512m")
        return int(float(found[1]) * (1 << 10 * " kmgt".index(found[2] or " ")))

    def seconds(self, default: float) -> float:
        """Zero stands for the default, as in Docker."""
        if not self:
            return default
        text = self._match(f"0|(?:{DURATION_PART})+", "a duration, such as 1m30s")[0]
        parts = re.findall(DURATION_PART, text)
        return sum(float(number) * SECONDS[unit] for number, unit in parts) or default

    def pairs(self) -> dict[str, str]:
        """From a mapping, or a list of NAME=VALUE.  A bare name has its variable's value."""
        given: dict[str, str | None] = {}
        if self.is_mapping:
            given = {name: node.text() if node else None for name, node in self.items()}
        else:
            for name, equals, text in (item.text().partition("=") for item in self):
                given[name] = text if equals else None
        found = {}
        for name, value in given.items():
            if value is not None:
                found[name] = value
            elif self.variables and (outer := self.variables.get(name)) is not None:
                found[name] = outer
        return found
