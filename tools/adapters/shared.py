# SPDX-License-Identifier: GPL-2.0
"""What the adapters that are programs have in common.  Each package has a link to this file."""

import errno
import functools
import subprocess


def printable(text: str) -> str:
    """One line that a terminal will not obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@functools.cache
def version() -> str:
    """That of pbox, with which they are installed.  A failure is an OSError."""
    words = subprocess.run(["pbox", "--version"], capture_output=True, check=False).stdout.split()
    if len(words) < 2:
        raise OSError(errno.EPROTO, "it does not say its version; install it again", "pbox")
    return words[1].decode(errors="replace")
