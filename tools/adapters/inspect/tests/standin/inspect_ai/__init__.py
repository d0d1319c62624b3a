# SPDX-License-Identifier: GPL-2.0
"""Stands in for as much of Inspect as the provider uses, in the tests and for mypy."""

__version__ = "0.0"
