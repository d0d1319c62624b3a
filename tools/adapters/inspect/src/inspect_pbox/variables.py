# SPDX-License-Identifier: GPL-2.0
"""The variables of a compose file, and their substitution."""

import functools
import os
import re
from collections.abc import Mapping
from logging import getLogger
from pathlib import Path

from dotenv import dotenv_values

METADATA = "SAMPLE_METADATA_"
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$(?:(?P<dollar>\$)|(?P<bare>{NAME})|(?P<brace>\{{))")
BRACED = re.compile(rf"(?P<name>{NAME})(?:(?P<colon>:?)(?P<sign>[-+?])(?P<word>.*))?", re.DOTALL)

logger = getLogger(__name__)


class Variables:
    """A sample's metadata, over the process's environment, over the folder's .env."""

    def __init__(self, folder: Path, metadata: Mapping[str, object]) -> None:
        self._sample = {
            METADATA + key.replace(" ", "_").upper(): str(value) for key, value in metadata.items()
        }
        self._values = {**dotenv_values(folder / ".env"), **os.environ, **self._sample}
        self.from_sample: dict[str, str] = {}
        """Those of the sample that have been asked for."""

    def get(self, name: str) -> str | None:
        if name in self._sample:
            self.from_sample[name] = self._sample[name]
        return self._values.get(name)

    def substitute(self, text: str) -> str:
        """Raises ValueError.  A variable's own value is never searched for more."""
        done, at = "", 0
        while found := REFERENCE.search(text, at):
            done += text[at : found.start()]
            at = found.end()
            if found["brace"]:
                end = _closing_brace(text, at)
                done += self._expand(text[at:end])
                at = end + 1
            else:
                done += found["dollar"] or self._expand(found["bare"])
        return done + text[at:]

    def _expand(self, inside: str) -> str:
        found = BRACED.fullmatch(inside)
        if not found:
            raise ValueError(f"cannot substitute {'${' + inside + '}'!r}; write $$ for a $")
        name, sign = found["name"], found["sign"]
        value = self.get(name)
        is_set = bool(value) if found["colon"] else value is not None
        if sign == "+":
            return self.substitute(found["word"]) if is_set else ""
        if is_set:
            return value or ""
        if sign == "?":
            raise ValueError(f"{name} has no value: {self.substitute(found['word'])}")
        if sign == "-":
            return self.substitute(found["word"])
        _warn_once(name)
        return ""


@functools.cache
def _warn_once(name: str) -> None:
    logger.warning("pbox: the variable %s is not set, and is taken as empty", name)


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for at in range(start, len(text)):
        depth += (text[at] == "{") - (text[at] == "}")
        if not depth:
            return at
    raise ValueError("a ${ is not closed; write $$ for a $")
