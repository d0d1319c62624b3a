# SPDX-License-Identifier: GPL-2.0
"""Runs task families of METR's Task Standard in pbox sandboxes."""

import sys

from .shared import printable


class Error(Exception):
    """Its text says what failed, and what to do."""


def say(text: str) -> None:
    print(f"pbox-metr: {printable(text)}", file=sys.stderr)
