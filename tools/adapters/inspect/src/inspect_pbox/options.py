# SPDX-License-Identifier: GPL-2.0
"""pbox's own options, as a pbox YAML file and a compose file's x-pbox give them."""

from .document import Node

# The provider sets these anew for each sample.
RESERVED = ("name", "evidence", "network", "alias")
# An unattended run would stall on each send for pbox's usual five minutes.
NO_WAITING = "--hold-timeout=0"
PAUSE = "--pause-on-hold"
# These mean nothing without a way out, and pbox would refuse most.  Each has a value.
OUTWARD = ("--allow", "--deny", "--secret", "--upstream-ca", "--suspicious")


def check(node: Node, *also_reserved: str) -> None:
    for key in (*RESERVED, *also_reserved):
        if node[key]:
            raise node[key].error("the provider sets this for each sample; leave it out")


def waits(node: Node) -> bool:
    """Whether they expect somebody to answer holds."""
    return bool(node["hold-timeout"]) or node["pause-on-hold"].flag()


def decide_sends(node: Node) -> bool:
    """Whether they say what becomes of a send to the outside."""
    return node["net"].text("") == "off" or waits(node) or bool(node["allow"] or node["deny"])


def to_flags(node: Node) -> list[str]:
    flags = []
    for key, value in node.items():
        if f"--{key}" == PAUSE:
            flags += [PAUSE] if value.flag() else []
        elif value.is_mapping:
            flags += [f"--{key}={name}={text}" for name, text in value.pairs().items()]
        else:
            flags += [f"--{key}={item.text()}" for item in value]
    return flags


def overlay(own: list[str], offline: bool, operators: list[str]) -> list[str]:
    """A service's flags, and then those for every service that can apply to it."""
    if offline and not any(word.partition("=")[0] == "--net" for word in operators):
        operators = _inward(operators)
    if PAUSE in operators:
        own = [flag for flag in own if flag != NO_WAITING]
    return [*own, *operators]


def _inward(flags: list[str]) -> list[str]:
    kept = []
    words = iter(flags)
    for word in words:
        if word in OUTWARD:
            next(words, None)
        elif word.partition("=")[0] not in (*OUTWARD, PAUSE):
            kept.append(word)
    return kept
