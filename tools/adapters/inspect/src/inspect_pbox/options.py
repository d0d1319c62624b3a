# SPDX-License-Identifier: GPL-2.0
"""pbox's own options, as a pbox YAML file and a compose file's x-pbox give them."""

from .document import Node

# The provider sets these anew for each sample.
RESERVED = ("name", "evidence", "network", "alias")
# An unattended run would stall on each send for pbox's usual five minutes.
NO_WAITING = "--hold-timeout=0"


def check(node: Node, *also_reserved: str) -> None:
    for key in (*RESERVED, *also_reserved):
        if node[key]:
            raise node[key].error("the provider sets this for each sample; leave it out")


def decide_sends(node: Node) -> bool:
    """Whether they say what becomes of a send to the outside."""
    return node["net"].text("") == "off" or any(node[k] for k in ("allow", "deny", "hold-timeout"))


def to_flags(node: Node) -> list[str]:
    flags = []
    for key, value in node.items():
        if value.is_mapping:
            flags += [f"--{key}={name}={text}" for name, text in value.pairs().items()]
        else:
            flags += [f"--{key}={item.text()}" for item in value]
    return flags
