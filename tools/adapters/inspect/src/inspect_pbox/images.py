# SPDX-License-Identifier: GPL-2.0
"""Getting images into pbox's store, by way of Podman."""

import hashlib
import json
import re
import shutil
import sys
from dataclasses import dataclass
from typing import Any

import anyio
from inspect_ai.util import subprocess

from . import pbox
from .plan import Build, ImageSource

# The provider's imports are named apart, so that none is taken for the user's, and goes stale.
PREFIX = "inspect-pbox/"
IMPORT = 'podman save --quiet "$1" | "$0" image import --json - "$2"'
ERROR_SHOWN = 4000


class ImageError(RuntimeError):
    pass


@dataclass(frozen=True)
class Image:
    digest: str
    entrypoint: list[str]
    command: list[str]


class Images:
    """Each source is resolved once, so all samples of a run have the same image."""

    def __init__(self) -> None:
        self._known: dict[ImageSource, Image] = {}
        self._lock = anyio.Lock()

    async def get(self, source: ImageSource) -> Image:
        if source not in self._known:
            async with self._lock:
                if source not in self._known:
                    entry = await _resolve(source)
                    config = entry["config"]
                    self._known[source] = Image(
                        entry["digest"], config["Entrypoint"], config["Cmd"]
                    )
        return self._known[source]


async def _resolve(source: ImageSource) -> dict[str, Any]:
    if source.name and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+:/@-]*", source.name):
        raise ImageError(f"{source.name!r} is neither a file nor an image's name")
    if source.build:
        name = source.name or "build-" + hashlib.sha256(repr(source).encode()).hexdigest()[:16]
        return await _import(await _build(source.build, source.name or PREFIX + name), name)
    if source.pull != "always" and (entry := _find(await pbox.call("image", "ls"), source.name)):
        return entry
    return await _import(await _fetch(source), source.name)


def _find(entries: list[dict[str, Any]], name: str) -> dict[str, Any] | None:
    """As "pbox create --image" finds it."""
    for prefix in ("", "localhost/", "docker.io/", "docker.io/library/"):
        wanted = prefix + name.removesuffix(":latest")
        for entry in entries:
            if (entry.get("name") or "").removesuffix(":latest") == wanted:
                return entry
    if digits := re.fullmatch(r"(?:sha256:)?([0-9a-f]{12,})", name):
        for entry in entries:
            if any(id.startswith(f"sha256:{digits[1]}") for id in (entry["digest"], *entry["ids"])):
                return entry
    return None


async def _run(doing: str, *words: str) -> str:
    if not shutil.which("podman"):
        raise ImageError(f"cannot {doing}: install Podman, or use 'pbox image import'")
    result = await subprocess(list(words), output_limit=1 << 20, concurrency=False)
    if not result.success:
        output = (result.stdout + result.stderr).strip()[-ERROR_SHOWN:]
        raise ImageError(f"cannot {doing}:\n" + re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "?", output))
    return result.stdout.strip()


async def _podman_id(name: str) -> str:
    return await _run(f"find {name}", "podman", "image", "inspect", "--format={{.Id}}", name)


async def _build(build: Build, tag: str) -> str:
    if not build.dockerfile.is_file():
        raise ImageError(f"there is no file {build.dockerfile}")
    print(f"pbox: building {build.dockerfile}", file=sys.stderr)
    # The OCI format has no SHELL instruction.
    flags = ["--format=docker", f"--tag={tag}", f"--file={build.dockerfile}", *build.options]
    await _run(f"build {build.dockerfile}", "podman", "build", *flags, str(build.context))
    return await _podman_id(tag)


async def _fetch(source: ImageSource) -> str:
    name = source.name
    if source.pull != "always":
        try:
            return await _podman_id(name)
        except ImageError:
            if source.pull == "never":
                raise ImageError(
                    f"neither pbox nor Podman has {name}, and it is not to be pulled; "
                    f"try 'docker save {name} | pbox image import - {name}'"
                ) from None
    # Docker has a default registry, and Podman has none.
    if not re.match(r"(localhost|[^/]*[.:][^/]*)/", name):
        name = f"docker.io/{name}"
    print(f"pbox: pulling {name}", file=sys.stderr)
    await _run(f"pull {name}", "podman", "pull", "--quiet", f"docker://{name}")
    return await _podman_id(name)


async def _import(podman_id: str, name: str) -> dict[str, Any]:
    entry = _find(await pbox.call("image", "ls"), podman_id)
    if not entry:
        words = ("/bin/sh", "-c", IMPORT, pbox.program(), podman_id, PREFIX + name)
        digest = json.loads(await _run(f"import {name}", *words))["digest"]
        entry = _find(await pbox.call("image", "ls"), digest)
    if not entry:
        raise ImageError(f"{name} was removed as soon as it was imported")
    return entry
