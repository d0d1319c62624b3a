# SPDX-License-Identifier: GPL-2.0
"""A compose file's volumes, as shares, copies and plain folders."""

import os
from pathlib import Path
from typing import NamedTuple

from .document import Node
from .plan import Service


class Mount(NamedTuple):
    node: Node
    bind: bool
    source: str
    target: str
    read_only: bool


def add_all(top: Node, services: dict[str, Service]) -> None:
    declared = top["volumes"].named()
    taken: set[str] = set()
    for name, service in services.items():
        mounts = [_parse(item) for item in top["services"][name]["volumes"]]
        for mount in mounts:
            _check_nesting(service, mount, mounts)
            if mount.bind:
                _add_bind(service, mount)
                continue
            # A volume starts with the image's files and ends with the sample, as the root does.
            if mount.read_only:
                raise mount.node.error("pbox cannot honour a read-only volume")
            if mount.source in taken:
                raise mount.node.error("pbox cannot honour a volume that is mounted twice")
            if mount.source:
                if mount.source not in declared:
                    raise mount.node.error(f"the file's volumes do not have {mount.source!r}")
                declared[mount.source].only(())
                taken.add(mount.source)
            service.folders.append(mount.target)


def _parse(node: Node) -> Mount:
    if node.is_mapping:
        node.only({"type", "source", "target", "read_only"})
        bind = node["type"].choice("volume", "bind") == "bind"
        source, target = node["source"].text(None if bind else ""), node["target"].text()
        read_only = node["read_only"].flag()
    else:
        match node.text().split(":"):
            case [target]:
                source, read_only = "", False
            case [source, target] | [source, target, "rw"]:
                read_only = False
            case [source, target, "ro"]:
                read_only = True
            case _:
                raise node.error(f"pbox cannot honour {node.text()!r}, only SOURCE:TARGET[:ro]")
        bind = source.startswith((".", "/", "~"))
    if not target.startswith("/") or ":" in target:
        raise node.error("the target must be an absolute path, with no colon")
    return Mount(node, bind, source, target, read_only)


def _host_path(service: Service, mount: Mount) -> Path:
    return service.folder / os.path.expanduser(mount.source)


def _check_nesting(service: Service, mount: Mount, mounts: list[Mount]) -> None:
    """Only a share hides what is below it.  A copy or a folder would be the host's."""
    if mount.bind and _host_path(service, mount).is_dir():
        return
    above = Path(os.path.normpath(mount.target)).parents
    for outer in mounts:
        if outer.bind and Path(os.path.normpath(outer.target)) in above:
            raise mount.node.error(f"pbox cannot honour this within {outer.target!r}")


def _add_bind(service: Service, mount: Mount) -> None:
    source = _host_path(service, mount)
    if source.is_dir():
        service.options.append(f"--share={source}:{mount.target}{'' if mount.read_only else ':rw'}")
        return
    if not source.is_file():
        raise mount.node.error(f"{source} is neither a folder nor a plain file")
    if not mount.read_only:
        raise mount.node.error("pbox cannot honour writes to a single file; add :ro for a copy")
    service.files[mount.target] = source
