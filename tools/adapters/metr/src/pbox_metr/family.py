# SPDX-License-Identifier: GPL-2.0
"""What a family asks for, as a session's options.  None of its code runs on the host."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from . import Error, shared
from .session import Session

# Before 1.0, a minor version may break what came before.
VERSIONS = r"0\.[1-5]\.\d+"
ANSWER_LIMIT = 4 << 20
NAME_LIMIT = 256
SIZES = {"memory_gb": "--memory", "storage_gb": "--disk"}


@dataclass(frozen=True)
class Settings:
    image: str | None
    options: list[str]
    step_seconds: float
    variables: dict[str, str] = field(default_factory=dict)
    internet_options: list[str] = field(default_factory=list)
    agent: list[str] = field(default_factory=list)
    agent_seconds: float = 0
    keep_processes: bool = False
    apart: bool = False


@dataclass(frozen=True)
class Task:
    family: "Family"
    name: str
    options: list[str]
    shows_scores: bool
    scores_at_limit: bool
    about: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.family.name}/{self.name}"


class ManifestLoader(yaml.SafeLoader):
    """Scalars stay text, so that a task named 010 or "no" keeps its name."""

    def construct_text(self, node: Any) -> Any:
        return node.value


for kind in "bool", "int", "float", "timestamp":
    ManifestLoader.add_constructor(f"tag:yaml.org,2002:{kind}", ManifestLoader.construct_text)


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]\w*", name, re.ASCII):
        raise Error(f"'{name}' is no family's name, which has only letters, digits and '_'")
    return name


def default_image(name: str) -> str:
    return f"metr/{name.lower()}"


def mapping(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise Error(f"{place} must be a mapping")
    return {str(key): item for key, item in (value or {}).items()}


class Family:
    def __init__(self, name: str, settings: Settings) -> None:
        """Asks the family about itself, in a session that has no other use."""
        self.name, self.settings = check_name(name), settings
        self.python = "python3"
        self.variables: dict[str, str] = {}
        with Session([*self.options(), f"--label=metr.survey={name}"]) as session:
            try:
                self.survey: dict[str, Any] = self.step(session, "survey")
            except Error as error:
                raise Error(f"{name}: {error}") from None

        # A later search of PATH might find a program of the agent's.
        self.python = self.survey["python"]
        self.variables = {
            key: value
            for key, value in settings.variables.items()
            if key in self.survey["required"]
        }
        try:
            manifest = yaml.load(self.survey["manifest"] or "", ManifestLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise Error(f"{name}: manifest.yaml: {' '.join(str(error).split())}") from None
        self.manifest = mapping(manifest, f"{name}: manifest.yaml")

    def has(self, method: str) -> bool:
        return method in self.survey["methods"]

    def options(self, *resources: str, internet: bool = False) -> list[str]:
        return [
            f"--image={self.settings.image or default_image(self.name)}",
            f"--harness-id=pbox-metr/{shared.version()}",
            "--net=record",
            *([] if internet else ["--hold-timeout=0"]),
            *resources,
            *self.settings.options,
            *(self.settings.internet_options if internet else []),
        ]

    def step(self, session: Session, step: str, role: str = "sut", **request: Any) -> Any:
        request.update(family=self.name, step=step, variables=self.variables)
        seconds = self.settings.step_seconds
        try:
            with session.run([self.python], "steps.py", seconds=seconds, role=role) as command:
                command.send(request)
                command.end_input()
                text = command.stdout.read(ANSWER_LIMIT + 1)
                if len(text) > ANSWER_LIMIT:
                    raise Error(f"it returned more than {ANSWER_LIMIT >> 20} MiB")
                if not command.wait():
                    raise Error(f"it took more than {seconds:g} s; raise --step-limit")
            answer = json.loads(text)
            if "error" in answer:
                raise Error(answer["error"])
            return answer["result"]
        except Error as error:
            raise Error(f"{step}: {error}") from None
        except (ValueError, TypeError, KeyError, RecursionError):
            raise Error(f"{step}: it ended without returning") from None

    def task(self, name: str) -> Task:
        """Refuses one that cannot be given what it asks for."""
        try:
            self._check()
            return self._task(name)
        except Error as error:
            raise Error(f"{self.name}/{name}: {error}") from None

    def _check(self) -> None:
        version = self.survey["standard_version"]
        if version is not None and not re.fullmatch(VERSIONS, str(version)):
            raise Error(f"its standard_version is {version}, and only 0.1 to 0.5 are known")
        if missing := [name for name in self.survey["unset"] if name not in self.variables]:
            raise Error(f"it needs {', '.join(missing)}; give --env-file, or --secret in --options")
        if self.has("intermediate_score") and self.settings.apart:
            raise Error("intermediate scoring needs the agent's files; drop --scorer apart")

    def _task(self, name: str) -> Task:
        asked = self.survey["tasks"].get(name)
        if not asked:
            raise Error(f"there is no such task; see 'pbox-metr list {self.name}'")
        if not name.isprintable() or len(f"{self.name}/{name}".encode()) > NAME_LIMIT:
            raise Error(f"its name must be printable, and have at most {NAME_LIMIT} bytes")
        if asked["aux_vm"]:
            raise Error("it needs an auxiliary VM, which is not built; choose other tasks")
        if asked["permissions"] not in ([], ["full_internet"]):
            raise Error(f"of its permissions, {asked['permissions']}, only full_internet is known")

        tasks = mapping(self.manifest.get("tasks"), "manifest.yaml: tasks")
        entry = mapping(tasks.get(name), f"manifest.yaml: {name}")
        scoring = mapping(entry.get("scoring"), "manifest.yaml: scoring")
        resources = mapping(entry.get("resources"), "manifest.yaml: resources")
        return Task(
            self,
            name,
            self.options(*self._budgets(resources), internet=bool(asked["permissions"])),
            flag(scoring, "visible_to_agent", True),
            flag(scoring, "score_on_usage_limits", False),
            {
                "standard_version": self.survey["standard_version"],
                "version": scalar(entry, "version") or scalar(self.manifest, "version"),
                "permissions": asked["permissions"],
                "scorer": "apart" if self.settings.apart else "root",
            },
        )

    def _budgets(self, resources: dict[str, Any]) -> list[str]:
        budgets = []
        for key in resources:
            if key == "cpus":
                budgets.append(f"--cpus={amount(resources, key):g}")
            elif key in SIZES:
                budgets.append(f"{SIZES[key]}={round(amount(resources, key) * 1024)}M")
            elif key != "gpu":
                raise Error(f"manifest.yaml: the resource '{key}' is not known")
            elif not any(word.partition("=")[0] == "--gpu" for word in self.settings.options):
                raise Error("it needs a GPU; name the cards with --gpu in --options")
        return budgets


def scalar(entry: dict[str, Any], key: str) -> str | None:
    value = entry.get(key)
    if value is None or isinstance(value, str):
        return value
    raise Error(f"manifest.yaml: {key} must be a single value")


def flag(entry: dict[str, Any], key: str, default: bool) -> bool:
    value = (scalar(entry, key) or str(default)).lower()
    if value not in ("true", "false"):
        raise Error(f"manifest.yaml: {key} must be true or false")
    return value == "true"


def amount(entry: dict[str, Any], key: str) -> float:
    value = scalar(entry, key) or ""
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", value) or not float(value):
        raise Error(f"manifest.yaml: {key} must be a number above 0")
    return float(value)
