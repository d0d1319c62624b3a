# SPDX-License-Identifier: GPL-2.0
"""Stands between GAIA 2's runner and Podman, so that each scenario is a session."""


class Error(Exception):
    """Its text says what failed, and what to do."""
